#include "monitor/instances/machine.hpp"

#include <algorithm>

namespace chanwatch::instances {
namespace {

using slice::Instruction;
using slice::Op;

// Past these, paths stay together. That costs precision, and never soundness.
constexpr std::size_t most_chosen = 3;
constexpr std::size_t most_ways = 64;
constexpr std::uint32_t most_states_at_a_step = 128;
constexpr std::uint64_t most_cost_of_a_step = 20'000;

}  // namespace

Value Registers::get(slice::Operand operand) const {
  if (!slice::is_register(operand)) {
    return {operand == slice::unknown    ? Value::any
            : operand == slice::non_zero ? Value::non_zero
                                         : slice::value_of(operand)};
  }
  const auto found = std::ranges::lower_bound(bindings, operand, {}, &Binding::name);
  return found != bindings.end() && found->name == operand ? found->value : Value{};
}

bool Registers::is_chosen(slice::Operand name) const {
  const auto found = std::ranges::lower_bound(bindings, name, {}, &Binding::name);
  return found != bindings.end() && found->name == name && found->is_chosen;
}

void Registers::set(slice::Operand name, Value value, bool is_chosen) {
  const auto found = std::ranges::lower_bound(bindings, name, {}, &Binding::name);
  if (found != bindings.end() && found->name == name) {
    *found = {name, value, is_chosen};
  } else if (slice::is_register(name) && value != Value{}) {
    bindings.insert(found, {name, value, is_chosen});
  }
}

Machine::Machine(const CodeMap& code, const ObjectGraph& graph, Typing& typing, Sets& sets, Objects& objects,
                 Waiters& waiters, Evaluator& evaluator, Agenda& agenda)
    : map_(code),
      model_(*code.subject().model),
      code_(model_.slice),
      graph_(graph),
      typing_(typing),
      sets_(sets),
      objects_(objects),
      waiters_(waiters),
      evaluator_(evaluator),
      agenda_(agenda),
      flows_(code_.functions.size()),
      activation_counts_(code_.functions.size()),
      most_general_(code_.functions.size(), slice::none),
      step_costs_(code_.instructions.size()) {
  has_goexit_ = std::ranges::any_of(
      code_.functions, [&](const slice::Function& function) { return function.has(slice::Function::CallsGoexit); });
}

Flow& Machine::flow(slice::FunctionId function) {
  if (flows_[function] == nullptr) {
    flows_[function] = std::make_unique<Flow>(code_, code_.functions[function], agenda_);
  }
  return *flows_[function];
}

Machine::ActivationId Machine::add_activation(slice::FunctionId function) {
  for (const slice::FunctionId each : code_.run(function == slice::none ? 0 : code_.functions[function].captured)) {
    evaluator_.note_existing(each);
  }
  activations_.emplace_back().function = function;
  return activations_.size() - 1;
}

const Machine::Activation& Machine::watch(ActivationId id) {
  agenda_.watch(activations_[id].watchers);
  return activations_[id];
}

void Machine::give(ActivationId id, std::span<const Value> given) {
  Activation& activation = activations_[id];
  Values results(given.begin(), given.end());
  if (activation.function != slice::none) {
    const slice::Function& function = code_.functions[activation.function];
    results.resize(code_.run(function.results).size());
    if (function.has(slice::Function::Accepts) && !results.empty() && !may_fail_to_accept()) {
      results.back() = {0};
    }
  }
  Outcome outcome{activation.has_returned, activation.results};
  absorb(outcome, results);
  if (!std::exchange(activation.has_returned, true) || outcome.results != activation.results) {
    activation.results = std::move(outcome.results);
    agenda_.wake(activation.watchers);
  }
}

std::uint32_t Machine::number(const Choices& choices) {
  return choices.empty() ? 0 : choice_numbers_.try_emplace(choices, choice_numbers_.size() + 1).first->second;
}

bool Machine::enter(ActivationId activation, slice::Step step, Registers registers) {
  agenda_.spend(2);
  Choices choices;
  auto& bindings = registers.bindings;
  auto kept = bindings.begin();
  for (Registers::Binding each : bindings) {
    each.value = objects_.followed(each.value);
    each.is_chosen = each.is_chosen && each.value.set != 0;
    if (each.value != Value{} && flow(activations_[activation].function).is_live(each.name, step)) {
      *kept++ = each;
      if (each.is_chosen) {
        choices.emplace_back(each.name, each.value.set);
      }
    }
  }
  bindings.erase(kept, bindings.end());
  auto key = std::tuple(activation, step, number(choices));
  if (!choices.empty() && !state_numbers_.contains(key) &&
      ++split_states_[{activation, step}] > most_states_at_a_step) {
    std::get<2>(key) = slice::none;
    std::ranges::for_each(bindings, [](Registers::Binding& each) { each.is_chosen = false; });
  }
  const auto [known, added] = state_numbers_.try_emplace(key, states_.size());
  if (added) {
    states_.push_back({activation, step, agenda_.add(known->second), std::move(registers)});
    return states_.back().registers.bindings.empty();
  }
  State& state = states_[known->second];
  bool grew = false;
  for (Registers::Binding& each : state.registers.bindings) {
    grew = sets_.absorb(each.value, registers.get(each.name)) || grew;
  }
  for (const Registers::Binding& each : bindings) {
    if (const Value before = state.registers.get(each.name); before == Value{} && each.value.set != 0) {
      state.registers.set(each.name, sets_.join(before, each.value));
      grew = true;
    }
  }
  if (grew) {
    agenda_.schedule(state.task);
  }
  return std::ranges::all_of(state.registers.bindings, [](const auto& each) { return each.value == Value{}; });
}

void Machine::resume(std::uint32_t state) {
  const ActivationId activation = states_[state].activation;
  const std::uint64_t before = agenda_.spent();
  may_split_ = step_costs_[states_[state].step] < most_cost_of_a_step;
  follow(activation, {states_[state].step, states_[state].registers}, true);
  while (!paths_.empty()) {
    Path path = std::move(paths_.back());
    paths_.pop_back();
    const bool is_split = path.step == slice::none;
    path.step = is_split ? states_[state].step : path.step;
    follow(activation, std::move(path), is_split);
  }
  step_costs_[states_[state].step] += agenda_.spent() - before;
  may_split_ = true;
}

void Machine::run(ActivationId activation, slice::Step step, Registers registers) {
  for (paths_.push_back({step, std::move(registers)}); !paths_.empty();) {
    Path path = std::move(paths_.back());
    paths_.pop_back();
    follow(activation, std::move(path), false);
  }
}

// Leaves a path for each reference that the register may hold. False if nothing else is left for this one.
bool Machine::split(ActivationId activation, Path& path, slice::Operand name) {
  const Value value = objects_.followed(path.registers.get(name));
  if (value.set == 0 || !may_split_ || path.registers.is_chosen(name) || sets_.members(value).size() > most_ways) {
    return true;
  }
  const slice::FunctionId function = activations_[activation].function;
  if ((code_.register_of(code_.functions[function], name).flags & slice::Register::Several) != 0) {
    return true;
  }
  Flow& steps = flow(function);
  const std::size_t chosen = std::ranges::count_if(path.registers.bindings, [&](const Registers::Binding& each) {
    return each.is_chosen && steps.is_live(each.name, path.step);
  });
  if (chosen >= most_chosen) {
    return true;
  }
  if (value.plain == Value::nothing && sets_.members(value).size() == 1) {
    path.registers.set(name, value, true);
    return true;
  }
  for (const Reference& each : sets_.members(value)) {
    paths_.push_back(path);
    paths_.back().registers.set(name, sets_.of(each), true);
  }
  path.registers.set(name, {value.plain});
  return value.plain != Value::nothing;
}

void Machine::follow(ActivationId activation, Path path, bool is_at_state) {
  const slice::FunctionId id = activations_[activation].function;
  const slice::Function& function = code_.functions[id];
  const Flow& steps = flow(id);
  for (Values uses;; is_at_state = false) {
    agenda_.spend();
    const Instruction& at = code_.instructions[path.step];
    if (!is_at_state && (at.op == Op::Call || steps.is_join(path.step))) {
      enter(activation, path.step, std::move(path.registers));
      return;
    }
    const std::span<const slice::Operand> names = code_.uses(at);
    const bool has_address =
        (at.op >= Op::Offset && at.op <= Op::Overwrite) || at.op == Op::Assert || at.op == Op::Sync;
    const std::size_t earlier = paths_.size();
    bool goes_on = true;
    for (const slice::Operand name : names.first(at.op == Op::Call ? names.size() : has_address ? 1 : 0)) {
      goes_on = goes_on && split(activation, path, name);
    }
    for (Path& other : std::span(paths_).subspan(earlier)) {
      other.step = is_at_state ? slice::none : other.step;
    }
    if (!goes_on) {
      return;
    }
    uses.clear();
    for (const slice::Operand name : names) {
      uses.push_back(objects_.followed(path.registers.get(name)));
    }
    Values results;
    if (Evaluator::handles(at.op)) {
      results = evaluator_.apply(function, path.step, uses);
    } else if (at.op == Op::Branch) {
      if (uses[0].may_be_zero() && uses[0].may_be_non_zero()) {
        paths_.push_back({at.y, path.registers});
      }
      path.step = uses[0].may_be_non_zero() ? at.x : at.y;
      continue;
    } else if (at.op == Op::Jump) {
      path.step = at.x;
      continue;
    } else if (at.op == Op::Return) {
      return give(activation, uses);
    } else if (at.op == Op::Select) {
      return select(id, path, uses);
    } else if (at.op == Op::Call) {
      Outcome outcome = dispatch(function, at, uses);
      if (!outcome.has_returned && !at.is_postponed()) {
        return;
      }
      results = std::move(outcome.results);
      results.resize(at.result_count);
    } else if (at.op == Op::Stop || !synchronise(at, path.step, uses, results)) {
      return;
    }
    if (std::ranges::any_of(results, &Value::is_empty)) {
      return;
    }
    for (std::size_t index = 0; const slice::Operand name : code_.results(at)) {
      path.registers.set(name, results[index++]);
    }
    ++path.step;
  }
}

void Machine::perform(slice::FunctionId function, slice::Step step, std::span<const Value> uses) {
  const Instruction& at = code_.instructions[step];
  Values results;
  if (Evaluator::handles(at.op)) {
    evaluator_.apply(code_.functions[function], step, uses);
  } else if (at.op == Op::Call) {
    dispatch(code_.functions[function], at, uses);
  } else {
    synchronise(at, step, uses, results);
  }
}

bool Machine::synchronise(const Instruction& at, slice::Step step, std::span<const Value> uses, Values& results) {
  if (at.op == Op::Rearm) {
    for (const Reference& timer : sets_.members(uses[0])) {
      for (const ObjectGraph::Edge& edge : objects_.exists(timer.node) ? std::span(graph_.nodes[timer.node].edges)
                                                                       : std::span<const ObjectGraph::Edge>()) {
        fire(edge.to.node, true);
        if (graph_.nodes[edge.to.node].element_size && edge.to.node != timer.node) {
          waiters_.perform({.action = Action::Send, .is_placed = true}, sets_.of({edge.to.node}));
        }
      }
    }
  }
  if (at.op != Op::Sync) {
    return true;
  }
  Waiters::Operation operation{static_cast<Action>(at.code), at.y, at.x, at.has(Instruction::Placed)};
  operation.action == Action::GroupAdd ? waiters_.add_to_group(operation, uses[0], uses[1])
                                       : waiters_.perform(operation, uses[0]);
  const bool passes = at.is_postponed() || waiters_.passes(operation, uses[0], step);
  results = {passes ? Value{} : Value{0}};
  // A failed attempt on a lock with readers gives back the writers' lock, which it had taken.
  if (at.has(Instruction::Tries) && operation.action == Action::Lock && at.y > sizeof(std::uint64_t)) {
    operation.action = Action::Unlock;
    waiters_.perform(operation, uses[0]);
  }
  return passes || at.has(Instruction::Tries);
}

void Machine::select(slice::FunctionId function, const Path& path, std::span<const Value> uses) {
  const Instruction& at = code_.instructions[path.step];
  const std::span<const slice::Operand> names = code_.results(at);
  const bool is_shared = at.has(Instruction::Shared);
  const auto go_on = [&](std::int32_t index, Value ok) -> Registers& {
    paths_.push_back({path.step + 1, path.registers});
    Registers& registers = paths_.back().registers;
    std::ranges::for_each(names, [&](slice::Operand name) { registers.set(name, {}); });
    registers.set(names[0], {index});
    registers.set(names[1], ok);
    return registers;
  };
  bool is_ready = false;
  std::span<const slice::Operand> received = names.subspan(2);
  for (std::int32_t index = 0; const slice::Case& each : std::span(code_.cases).subspan(at.x, at.y)) {
    const std::int32_t number = index++;
    const std::span<const slice::CellId> cells = code_.run(each.cells);
    const bool sends = (each.flags & slice::Case::Sends) != 0;
    const Value channel = uses[0];
    const Waiters::Operation operation{sends ? Action::Send : Action::Receive, 1, each.objects, false,
                                       code_.functions[function].has(slice::Function::DeliversSignals)};
    waiters_.perform(operation, channel);
    if (sends) {
      for (std::size_t leaf = 0; leaf < cells.size(); ++leaf) {
        objects_.store(channel, code_.cells[cells[leaf]], uses[1 + leaf], is_shared);
      }
      uses = uses.subspan(1 + cells.size());
      if (waiters_.passes(operation, channel, path.step)) {
        go_on(number, {});
      }
      continue;
    }
    uses = uses.subspan(1);
    const std::span<const slice::Operand> leaves = std::exchange(received, received.subspan(cells.size()));
    is_ready = is_ready || (at.has(Instruction::Tries) && waiters_.is_closed(channel));
    const bool may_be_timer = (typing_.type(each.element).flags & slice::Type::Time) != 0 && channel.may_be_non_zero();
    const Value ok = may_be_timer ? Value{} : waiters_.receives(channel);
    if (ok.is_empty() || (waiters_.awaits_shutdown(model_.list(each.objects)) && !waiters_.allows_shutdown())) {
      continue;
    }
    Registers& registers = go_on(number, ok);
    for (std::size_t leaf = 0; leaf < cells.size(); ++leaf) {
      registers.set(leaves[leaf], objects_.load(channel, code_.cells[cells[leaf]]));
    }
  }
  if (at.has(Instruction::Tries) && !is_ready) {
    go_on(-1, {});
  }
}

bool Machine::may_fail_to_accept() {
  agenda_.watch(ending_watchers_);
  return may_end_listening_ || waiters_.allows_shutdown();
}

// Even a Goexit that only a deferred call can reach counts, as it would end a panic and not the program.
bool Machine::may_skip_to_defers() { return has_goexit_ || waiters_.allows_shutdown(); }

}  // namespace chanwatch::instances
