#include "static/slicing/habits.hpp"

#include <csignal>

#include "base/components.hpp"
#include "static/go/control_flow.hpp"

namespace chanwatch::slicing {
namespace {

// It goes through a collection, or up to a bound.
bool is_counted(const ir::Function& function, const ir::Loop& loop) {
  return std::ranges::any_of(loop.exits, [&](ir::BlockId exit) {
    const auto test = ir::as_if<ir::If>(ir::terminator(function, exit));
    if (!test) {
      return false;
    }
    const ir::Value& condition = function.values[test->condition];
    if (const auto part = ir::as_if<ir::Extract>(condition)) {
      return function.values[part->tuple].op == ir::Op::Next;
    }
    const auto bound = ir::as_if<ir::BinOp>(condition);
    if (!bound || bound->op < ir::Operator::Less) {
      return false;
    }
    const auto step = ir::as_if<ir::BinOp>(function.values[bound->x]);
    return function.values[step ? step->x : bound->x].op == ir::Op::Phi;
  });
}

bool waits_for_message(const ir::Value& value) {
  return value.op == ir::Op::Receive || (value.op == ir::Op::Select && ir::as<ir::Select>(value).blocks);
}

bool sends(const ir::Value& value) {
  const auto select = ir::as_if<ir::Select>(value);
  return select ? select->blocks && std::ranges::any_of(select->cases, &ir::SelectCase::sends)
                : value.op == ir::Op::Send;
}

// A send that does not wait only nudges a worker.
bool starts(const ir::Value& value) {
  if (const auto select = ir::as_if<ir::Select>(value)) {
    return !select->blocks && std::ranges::any_of(select->cases, &ir::SelectCase::sends);
  }
  return ir::is_call(value, ir::CallMode::Go) ||
         (ir::is_builtin(value, ir::BuiltinName::Close) && !ir::is_call(value, ir::CallMode::Defer));
}

// With `whole` unset, the verb may be only the start of the name.
bool is_named_like_close(std::string_view function, bool whole) {
  std::string name(function.substr(function.rfind('.') + 1));
  name[0] = static_cast<char>(std::toupper(name[0]));
  constexpr std::array verbs{"Close", "Stop",       "Shutdown", "Release", "Cancel", "Terminate",
                             "Quit",  "Disconnect", "Destroy",  "Dispose", "Kill"};
  return std::ranges::any_of(verbs, [&](const char* verb) { return whole ? name == verb : name.starts_with(verb); });
}

}  // namespace

Habits::Habits(const Context& context)
    : context_(context),
      sends_(callers_of(sends)),
      starts_(callers_of(starts)),
      has_other_use_(context.model.objects.size()) {
  absl::flat_hash_set<ListId> lists;
  for (const Point& point : context.model.points) {
    if ((point.action == Action::Send || point.action == Action::Close) && !point.indirect &&
        !is_part_of_stop(context.model.routines[point.routine].function) && lists.insert(point.targets).second) {
      std::ranges::for_each(context.model.list(point.targets), [&](ObjectId id) { has_other_use_[id] = true; });
    }
  }
}

std::vector<bool> Habits::callers_of(bool (*does)(const ir::Value&)) const {
  std::vector<std::vector<ir::FunctionId>> callers(program_.functions.size());
  std::vector<ir::FunctionId> found;
  for (ir::FunctionId id = 0; id < std::ssize(program_.functions); ++id) {
    const ir::Function& function = program_.functions[id];
    for (const ir::Value& value : function.values) {
      if (program_.origin_of(function) == ir::Origin::Standard) {
        break;
      }
      if (does(value)) {
        found.push_back(id);
      } else if (const ir::FunctionId callee = ir::static_callee(function, value);
                 callee != ir::none && ir::is_call(value, ir::CallMode::Call)) {
        callers[callee].push_back(id);
      }
    }
  }
  return reached_from(callers, std::move(found));
}

bool Habits::is_part_of_stop(std::uint32_t function) const {
  for (ir::FunctionId id = function < program_.functions.size() ? static_cast<ir::FunctionId>(function) : ir::none;
       id != ir::none; id = program_.functions[id].parent) {
    const stdlib::Function& known = context_.analysis.known(id);
    if (known.package == stdlib::Package::Context || known.has(stdlib::DeliversSignals) ||
        is_named_like_close(program_.functions[id].name, false)) {
      return true;
    }
  }
  return false;
}

bool Habits::only_stop(ListId channels) const {
  return std::ranges::none_of(context_.model.list(channels), [&](ObjectId id) { return has_other_use_[id]; });
}

bool Habits::fetches(ir::FunctionId id) const {
  const ir::TypeId signature = program_.functions[id].signature;
  return signature != ir::none && std::ranges::any_of(program_.types[signature].results, [&](ir::TypeId result) {
           const std::string& name = program_.types[result].name;
           return name != "error" && name != "bool" && name != "int64";
         });
}

bool Habits::is_bare(const ir::Function& function, const ir::Loop& loop) const {
  const auto works = [&](const ir::Value& value) {
    return sends(value) || value.op == ir::Op::Invoke ||
           (value.op == ir::Op::Call && !stdlib::synchronises(stdlib::callee(program_, function, value).package));
  };
  return program_.origin_of(function) == ir::Origin::Standard ||
         std::ranges::none_of(loop.blocks, [&](ir::BlockId block) {
           return std::ranges::any_of(
               std::span(function.values).first(function.blocks[block].end).subspan(function.blocks[block].first),
               works);
         });
}

std::vector<std::uint16_t> Habits::flags_of(ir::FunctionId id) const {
  const ir::Function& function = program_.functions[id];
  const ir::ControlFlow flow(function);
  const std::vector<ir::BlockId> above = ir::dominators(flow.next(), flow.previous(), 0);
  const auto is_operation = [&](ir::ValueId at, stdlib::Operation operation) {
    const ir::FunctionId callee = ir::static_callee(function, function.values[at]);
    return callee != ir::none && context_.analysis.known(callee).is(operation);
  };
  const auto unlocks = [&](ir::BlockId block) {
    bool found = false;
    for (ir::ValueId at = function.blocks[block].first; at < function.blocks[block].end; ++at) {
      found = found || is_operation(at, stdlib::Operation::Unlock);
    }
    return found;
  };
  // The nearest blocks that have done these things by then.
  struct Past {
    ir::BlockId operation = ir::none;
    ir::BlockId send = ir::none;
    ir::BlockId start = ir::none;
  };
  std::vector<Past> pasts(function.blocks.size());
  std::vector<std::uint16_t> flags(function.values.size());
  for (const ir::BlockId block : flow.order()) {
    Past& past = pasts[block] = pasts[above[block]];
    for (ir::ValueId at = function.blocks[block].first; at < function.blocks[block].end; ++at) {
      const ir::Value& value = function.values[at];
      if (!value.is_call() && value.op != ir::Op::Send && value.op != ir::Op::Receive && value.op != ir::Op::Select) {
        continue;
      }
      // The loop that only tests a Cond's condition is part of the wait.
      bool skips = is_operation(at, stdlib::Operation::CondWait);
      const auto loop = std::find_if(flow.loops().rbegin(), flow.loops().rend(), [&](const ir::Loop& each) {
        return each.contains(block) && !(std::exchange(skips, false) && std::ranges::none_of(each.blocks, unlocks));
      });
      const bool heads = loop != flow.loops().rend() && !is_counted(function, *loop) &&
                         !loop->contains(past.operation) &&
                         (value.op == ir::Op::Select || (!loop->contains(past.send) && !loop->contains(past.start)));
      flags[at] = (heads ? slice::Instruction::HeadsLoop : 0) |
                  (heads && is_bare(function, *loop) ? slice::Instruction::InBareLoop : 0) |
                  (past.send != ir::none && !(heads && loop->contains(past.send)) ? slice::Instruction::Requests : 0) |
                  (past.start != ir::none ? slice::Instruction::Starts : 0);
      const ir::FunctionId callee =
          ir::is_call(value, ir::CallMode::Call) ? ir::static_callee(function, value) : ir::none;
      past.send = sends(value) || (callee != ir::none && sends_[callee]) ? block : past.send;
      past.start = starts(value) || (callee != ir::none && starts_[callee]) ? block : past.start;
      const bool operates = sends(value) || waits_for_message(value) || (starts(value) && value.op != ir::Op::Select);
      past.operation = operates ? block : past.operation;
    }
  }
  return flags;
}

void Habits::add_closings() {
  for (ir::FunctionId id = 0; id < std::ssize(program_.functions); ++id) {
    const ir::Function& function = program_.functions[id];
    if (function.kind == ir::FunctionKind::Source && function.params > 0 && function.parent == ir::none &&
        program_.types[function.values[0].type].kind == ir::TypeKind::Pointer &&
        is_named_like_close(function.name, true)) {
      add_closings_in(id, program_.types[function.values[0].type].elem, 0);
    }
  }
}

void Habits::add_closings_in(ir::FunctionId id, ir::TypeId owner, int depth) {
  const ir::Function& function = program_.functions[id];
  const auto add = [&](ir::ValueId address, ir::ValueId stored) {
    const ir::Value& place = function.values[address];
    if (place.op != ir::Op::FieldAddr ||
        program_.types[function.values[ir::as<ir::FieldAccess>(place).base].type].elem != owner) {
      return;
    }
    const auto given = stored == ir::none ? std::nullopt : ir::as_if<ir::Const>(function.values[stored]);
    const std::int64_t value = !given ? 0 : given->boolean() == true ? 1 : given->integer().value_or(0);
    ir::TypeId type = program_.types[place.type].elem;
    if (stdlib::is_atomic(stdlib::type_of(program_, type))) {
      type = program_.types[type].fields.back().type;
    }
    const slice::Kind kind = context_.types.kind(type);
    if (stored == ir::none || (kind == slice::Kind::Scalar && value > 0 && value <= INT8_MAX)) {
      const std::uint32_t offset = context_.types.bytes().offset(owner, ir::as<ir::FieldAccess>(place).field);
      context_.model.slice.closings.push_back({TypeTable::id(owner),
                                               context_.types.add(context_.types.cell_at(type, 0, offset)),
                                               static_cast<std::int32_t>(value)});
    }
  };
  for (const ir::Value& value : function.values) {
    if (const auto store = ir::as_if<ir::Store>(value)) {
      add(store->address, store->value);
    } else if (ir::is_builtin(value, ir::BuiltinName::Close)) {
      if (const auto load = ir::as_if<ir::Load>(function.values[ir::as<ir::Builtin>(value).arguments[0]])) {
        add(load->address, ir::none);
      }
    } else if (stdlib::callee(program_, function, value)
                   .is(stdlib::Operation::AtomicStore, stdlib::Operation::AtomicSwap,
                       stdlib::Operation::AtomicCompareAndSwap)) {
      add(ir::as<ir::Call>(value).arguments.front(), ir::as<ir::Call>(value).arguments.back());
    } else if (const auto named = ir::as_if<ir::FunctionValue>(value);
               named && depth < 2 && program_.functions[named->function].package == function.package) {
      add_closings_in(named->function, owner, depth + 1);
    }
  }
}

bool Habits::asks_only_for_ending(const ir::Function& function, ir::ValueId signals) const {
  const auto list = ir::as_if<ir::Slice>(function.values[signals]);
  return list && function.values[list->base].op == ir::Op::Alloc &&
         std::ranges::all_of(function.values, [&](const ir::Value& value) {
           const auto store = ir::as_if<ir::Store>(value);
           if (!store || root_of(function, store->address) != list->base) {
             return true;
           }
           const ir::Value& signal = function.values[store->value];
           if (const auto load = ir::as_if<ir::Load>(signal)) {
             const auto named = ir::as_if<ir::GlobalAddress>(function.values[load->address]);
             return named && stdlib::variable_of(program_, program_.globals[named->global]) == stdlib::Variable::Ending;
           }
           const std::int64_t number =
               signal.op != ir::Op::MakeInterface
                   ? 0
                   : ir::integer_constant(function.values[ir::as<ir::Conversion>(signal).x]).value_or(0);
           return number == SIGINT || number == SIGQUIT || number == SIGKILL || number == SIGTERM;
         });
}

ListId Habits::signalled_channels() {
  const Model& model = context_.model;
  std::vector<std::pair<ListId, bool>> requests;  // The channels of each, and whether it asks only for the end.
  std::vector<ListId> of_contexts;
  bool contexts_end = true;
  for (ir::FunctionId id = 0; id < std::ssize(program_.functions); ++id) {
    const ir::Function& function = program_.functions[id];
    for (const ir::Value& value : function.values) {
      const auto named = ir::as_if<ir::FunctionValue>(value);
      if (!named || !context_.analysis.known(named->function).has(stdlib::TakesSignals) ||
          !context_.sites.is_reached(id)) {
        continue;
      }
      for (const ir::ValueId user : ir::users_of(function, &value - function.values.data())) {
        if (ir::static_callee(function, function.values[user]) != named->function) {
          return 0;  // Its callers are not in sight.
        }
        const std::span<const ir::ValueId> arguments = ir::as<ir::Call>(function.values[user]).arguments;
        const bool ends = asks_only_for_ending(function, arguments.back());
        if (program_.types[function.values[arguments[0]].type].kind != ir::TypeKind::Chan) {
          contexts_end = contexts_end && ends;
        } else if (context_.analysis.known(id).has(stdlib::TakesSignals)) {
          of_contexts.push_back(context_.sites.objects(id, arguments[0]));
        } else {
          requests.emplace_back(context_.sites.objects(id, arguments[0]), ends);
        }
      }
    }
  }
  for (const ListId list : of_contexts) {
    requests.emplace_back(list, contexts_end);
  }
  absl::flat_hash_set<ListId> others;
  std::vector<ObjectId> found;
  for (const auto& [list, ends] : requests) {
    found.insert(found.end(), model.list(list).begin(), model.list(list).end());
    if (!ends) {
      others.insert(list);
    }
  }
  for (const Point& point : model.points) {
    const std::uint32_t function = model.routines[point.routine].function;
    if ((point.action == Action::Send || point.action == Action::Close) &&
        (function >= program_.functions.size() || !context_.analysis.known(function).has(stdlib::DeliversSignals))) {
      others.insert(point.targets);
    }
  }
  std::erase_if(found, [&](ObjectId object) {
    return std::ranges::any_of(others,
                               [&](ListId list) { return std::ranges::binary_search(model.list(list), object); });
  });
  return context_.tables.shared_list(std::move(found));
}

}  // namespace chanwatch::slicing
