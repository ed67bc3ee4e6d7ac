#include <algorithm>

#include "monitor/instances/machine.hpp"

namespace chanwatch::instances {
namespace {

using slice::Site;

constexpr std::size_t most_choices_in_a_call = 4;
constexpr std::size_t callees_in_a_task = 4;     // All of them are gone through again when one returns.
constexpr std::uint32_t most_activations = 256;  // Of one function. The rest share one more.

bool is_followed(Value value) { return value.set != 0; }

}  // namespace

void Machine::absorb(Outcome& outcome, std::span<const Value> results) {
  if (!std::exchange(outcome.has_returned, true)) {
    outcome.results.assign(results.begin(), results.end());
    return;
  }
  outcome.results.resize(std::max(outcome.results.size(), results.size()));
  for (std::size_t index = 0; index < outcome.results.size(); ++index) {
    sets_.absorb(outcome.results[index], index < results.size() ? results[index] : Value{});
  }
}

void Machine::await(Outcome& outcome, ActivationId callee) {
  const Activation& activation = watch(callee);
  if (!outcome.escapes) {
    return activation.has_returned ? absorb(outcome, activation.results) : void();
  }
  for (std::size_t index = 0; activation.function != slice::none && index < activation.results.size(); ++index) {
    evaluator_.escape(activation.results[index], code_.run(code_.functions[activation.function].results)[index]);
  }
}

// The arguments are the last parameters, as a receiver may have any number of leaves.
Machine::ActivationId Machine::call(slice::FunctionId id, std::span<const Value> arguments,
                                    std::span<const Value> captures) {
  const slice::Function& function = code_.functions[id];
  agenda_.spend();
  const bool is_plain = std::ranges::none_of(arguments, is_followed) && std::ranges::none_of(captures, is_followed);
  if (is_plain && most_general_[id] != slice::none) {
    return most_general_[id];
  }
  Registers registers;
  Choices choices;
  const auto bind = [&](std::uint32_t index, Value given) {
    const Value value = objects_.followed(given);
    const bool is_one =
        value.plain == Value::nothing && sets_.members(value).size() == 1 && choices.size() < most_choices_in_a_call;
    registers.set(slice::first_register + index, value, is_one);
    if (is_followed(value) && choices.size() < most_choices_in_a_call) {
      choices.emplace_back(index, is_one ? value.set : 0);
    }
  };
  const std::span<const Value> taken = arguments.last(std::min<std::size_t>(arguments.size(), function.parameters));
  for (std::uint32_t index = 0; index < taken.size(); ++index) {
    bind(function.parameters - taken.size() + index, taken[index]);
  }
  for (std::uint32_t index = 0; index < std::min<std::size_t>(captures.size(), function.captures); ++index) {
    bind(function.parameters + index, captures[index]);
  }
  auto key = std::pair(id, number(choices));
  if (key.second != 0 && !activation_numbers_.contains(key) && ++activation_counts_[id] > most_activations) {
    key.second = slice::none;
    std::ranges::for_each(registers.bindings, [](Registers::Binding& each) { each.is_chosen = false; });
  }
  const auto [known, added] = activation_numbers_.try_emplace(key, activations_.size());
  const ActivationId activation = known->second;
  if (added) {
    add_activation(id);
  }
  if (function.has(slice::Function::EndsListening) && !std::exchange(may_end_listening_, true)) {
    agenda_.wake(ending_watchers_);
  }
  // The alias analysis found no way to a function that has no code.
  const bool knows_nothing = function.first == function.end || enter(activation, function.first, std::move(registers));
  if (is_plain && knows_nothing) {
    most_general_[id] = activation;
  }
  return activation;
}

bool Machine::may_call(const Site& site, slice::FunctionId function) const {
  return (site.flags & Site::Open) != 0 || std::ranges::binary_search(model_.list(site.callees), function);
}

Machine::Outcome Machine::dispatch(const slice::Function& caller, const slice::Instruction& at,
                                   std::span<const Value> uses) {
  const Site& site = code_.sites[at.x];
  const std::span<const Value> arguments = uses.subspan(1);
  Outcome outcome;
  for (auto effects = code_.run(site.effects); !effects.empty(); effects = effects.subspan(2)) {
    waiters_.perform({static_cast<Action>(effects[0]), 1, effects[1]}, {});
  }
  const bool is_direct = site.direct != slice::none && uses[0].set == 0;
  const bool is_blind = (site.flags & Site::Blind) != 0;
  outcome.escapes = is_blind && at.is_postponed();
  if (is_direct) {
    await(outcome, call(site.direct, arguments, {}));
  }
  // A direct callee that has no source may call others in turn.
  if (is_direct ? is_blind : uses[0].may_be_other()) {
    call_others(site, is_direct ? std::span<const Value>() : arguments, outcome);
  }
  for (const Reference& each : sets_.members(uses[0])) {
    site.selector == slice::none ? call_value(site, each.node, arguments, outcome)
                                 : call_method(site, each, arguments, outcome);
  }
  for (std::size_t index = 1; outcome.is_opaque && !is_direct && index < uses.size(); ++index) {
    if (const slice::Operand name = code_.uses(at)[index]; slice::is_register(name)) {
      evaluator_.escape(uses[index], code_.register_of(caller, name).type);
    }
  }
  return outcome;
}

// Thousands of calls share a few long lists of callees, so those that pass nothing of interest share the work too.
void Machine::call_others(const Site& site, std::span<const Value> arguments, Outcome& outcome) {
  outcome.is_opaque = outcome.is_opaque || (site.flags & Site::Opaque) != 0;
  const std::span<const slice::FunctionId> callees = model_.list(site.callees);
  if (callees.size() < 4 || std::ranges::any_of(arguments, is_followed)) {
    call_none(site, outcome);
    return call_each(site, callees, arguments, outcome);
  }
  const auto [known, added] =
      choices_of_callee_.try_emplace({site.callees, site.selector, site.flags, outcome.escapes}, activations_.size());
  const ActivationId choice = known->second;
  if (added) {
    add_activation(slice::none);
    const auto add_task = [&](auto calls) {
      agenda_.add([this, calls, choice, escapes = outcome.escapes] {
        Outcome all{.escapes = escapes};
        calls(all);
        if (all.has_returned) {
          give(choice, all.results);
        }
      });
    };
    add_task([this, &site](Outcome& all) { call_none(site, all); });
    for (auto rest = callees; !rest.empty();) {
      const auto some = rest.first(std::min(rest.size(), callees_in_a_task));
      add_task([this, &site, some](Outcome& all) { call_each(site, some, {}, all); });
      rest = rest.subspan(some.size());
    }
  }
  await(outcome, choice);
}

// A listener that reflection has made fails no sooner than the others.
void Machine::call_none(const Site& site, Outcome& outcome) {
  const auto accepts = [&](slice::FunctionId id) { return code_.functions[id].has(slice::Function::Accepts); };
  if ((site.flags & Site::Optional) != 0 &&
      (std::ranges::none_of(model_.list(site.callees), accepts) || may_fail_to_accept())) {
    absorb(outcome, {});
  }
}

void Machine::call_each(const Site& site, std::span<const slice::FunctionId> callees, std::span<const Value> arguments,
                        Outcome& outcome) {
  for (const slice::FunctionId id : callees) {
    const slice::Function& function = code_.functions[id];
    const bool needs_value =
        function.has(slice::Function::Literal) || (site.selector == slice::none && (site.flags & Site::Blind) == 0);
    if (needs_value && !evaluator_.exists(id)) {
      continue;
    }
    Values all = site.selector == slice::none ? Values() : evaluator_.unbox_other(function.receiver);
    if (std::ranges::none_of(all, is_followed)) {
      await(outcome, call(id, arguments, {}));
      continue;
    }
    all.insert(all.end(), arguments.begin(), arguments.end());
    all.resize(function.parameters);
    await(outcome, call(id, all, {}));
  }
}

void Machine::call_method(const Site& site, const Reference& box, std::span<const Value> arguments, Outcome& outcome) {
  if (box.type == 0) {
    if ((typing_.type(0).flags & slice::Type::Boxed) != 0) {
      objects_.lose(box.node);
      call_others(site, arguments, outcome);
    }
    return;
  }
  if (const slice::FunctionId method = typing_.method(box.type, site.selector);
      method != slice::none && may_call(site, method)) {
    Values all = evaluator_.unbox(box);
    all.insert(all.end(), arguments.begin(), arguments.end());
    if (std::ranges::none_of(all, &Value::is_empty)) {
      await(outcome, call(method, all, {}));
    }
  }
}

std::vector<slice::FunctionId> Machine::functions_at(Pc entry) const {
  const auto [known, added] = functions_at_.try_emplace(entry);
  const std::vector<SourceFrame> frames = added ? map_.frames_of(StackFrame{entry, true}) : std::vector<SourceFrame>();
  if (frames.empty()) {
    return known->second;
  }
  constexpr std::string_view method_value = "-fm";
  const SourceFrame& frame = frames.back();
  if (!frame.function.ends_with(method_value)) {
    // A closure that the compiler has made up has the line of some other function.
    if (!frame.wrapper) {
      std::ranges::copy(map_.functions(frame), std::back_inserter(known->second));
    }
    return known->second;
  }
  std::string_view method = frame.function.substr(0, frame.function.size() - method_value.size());
  const std::string name = std::string(method.substr(method.rfind('.') + 1)) + "$bound";
  for (slice::FunctionId id = 0; id < code_.functions.size(); ++id) {
    const std::string_view own = model_.functions[id].name;
    if (code_.functions[id].has(slice::Function::Wrapper) && own.substr(own.rfind('.') + 1) == name) {
      known->second.push_back(id);
    }
  }
  return known->second;
}

// The compiler orders a closure's captures as it likes, and copies the variables that do not change.
Values Machine::captures_in(NodeId closure, slice::FunctionId id) {
  const slice::Function& function = code_.functions[id];
  Values captures;
  for (std::uint32_t index = 0; index < function.captures; ++index) {
    if (objects_.function_of(closure) != slice::none) {
      captures.push_back(objects_.capture(closure, index));
      continue;
    }
    const slice::Register& capture = code_.registers[function.registers + function.parameters + index];
    const NodeId frame = objects_.is_frame(closure) ? closure : frame_of_closure(closure);
    captures.push_back(objects_.leaf_in_frame(frame, capture.type));
    if ((capture.flags & slice::Register::Large) != 0) {
      sets_.absorb(captures.back(), objects_.inside_frame(frame, capture.type));
    }
    // A closure that the compiler has inlined into this one has left its own captures here.
    if ((capture.flags & slice::Register::Variable) != 0 ||
        (function.captured != 0 && typing_.type(capture.type).kind == slice::Kind::Function)) {
      sets_.absorb(captures.back(), sets_.of({frame}));
    }
  }
  return captures;
}

NodeId Machine::frame_of_closure(NodeId closure) {
  const auto [known, added] = closure_frames_.try_emplace(closure);
  if (added) {
    ObjectGraph::Pointers held;
    std::ranges::transform(graph_.nodes[closure].edges, std::back_inserter(held), &ObjectGraph::Edge::to);
    const auto leaves = [this, closure,
                         by_type = absl::flat_hash_map<slice::TypeId, Value>()](slice::TypeId type) mutable {
      if (const auto earlier = by_type.find(type); earlier != by_type.end()) {
        return objects_.followed(earlier->second);
      }
      References found;
      for (const ObjectGraph::Edge& edge : graph_.nodes[closure].edges) {
        typing_.add_leaves(type, closure, edge, found);
        for (const ObjectGraph::Edge& inner : typing_.variable_behind(edge.to)) {
          typing_.add_leaves(type, edge.to.node, inner, found);
        }
      }
      return objects_.followed(by_type[type] = sets_.of(found, Value::any));
    };
    known->second = objects_.add_frame(leaves, std::move(held), std::nullopt);
  }
  return known->second;
}

void Machine::call_value(const Site& site, NodeId closure, std::span<const Value> arguments, Outcome& outcome) {
  std::vector<slice::FunctionId> functions{objects_.function_of(closure)};
  if (objects_.exists(closure)) {
    functions = functions_at(graph_.nodes[closure].code);
  }
  if (objects_.is_frame(closure) || (objects_.exists(closure) && typing_.has_no_layout(closure))) {
    functions.clear();
    std::ranges::copy_if(model_.list(site.callees), std::back_inserter(functions), [&](slice::FunctionId id) {
      return code_.functions[id].captures > 0 &&
             (objects_.exists(closure) || code_.functions[id].has(slice::Function::Small) ||
              objects_.may_inline(closure, model_.functions[id].line));
    });
    call_others(site, arguments, outcome);
  } else if (functions.empty()) {
    objects_.lose(closure);
    call_others(site, arguments, outcome);
  }
  for (const slice::FunctionId id : functions) {
    if (id != slice::none && may_call(site, id)) {
      await(outcome, call(id, arguments, captures_in(closure, id)));
    }
  }
}

// Package time starts the function with a go statement of its own.
void Machine::fire(NodeId argument, bool is_certain) {
  const Pc entry = graph_.nodes[argument].code;
  const auto calls_in = [&](slice::FunctionId id) {
    std::vector<const Site*> sites;
    for (slice::Step step = code_.functions[id].first; step < code_.functions[id].end; ++step) {
      if (code_.instructions[step].op == slice::Op::Call) {
        sites.push_back(&code_.sites[code_.instructions[step].x]);
      }
    }
    return sites;
  };
  if (entry == 0 || (!is_certain && functions_at(entry).empty())) {
    return;
  }
  for (const Site* root : calls_in(code_.timers)) {
    for (const slice::FunctionId starter : model_.list(root->callees)) {
      for (Outcome outcome; const Site* site : calls_in(starter)) {
        call_value(*site, argument, {}, outcome);
      }
    }
  }
}

}  // namespace chanwatch::instances
