#include "monitor/instances/goroutines.hpp"

#include <algorithm>

namespace chanwatch::instances {
namespace {

using slice::Instruction;
using slice::Op;

constexpr int deepest_wrappers = 4;
constexpr int deepest_loops = 16;
constexpr std::uint64_t largest_defer_record = 96;

bool is_run_defers(const Instruction& at) {
  return at.op == Op::Mark && static_cast<slice::Marker>(at.code) == slice::Marker::RunDefers;
}

bool can_be_under_way(const Instruction& at) {
  return at.op == Op::Call || at.op == Op::Select || at.op == Op::Sync || at.op == Op::Mark;
}

}  // namespace

const Levels& Goroutines::levels(Waiters::HoldingId holding) {
  const auto [known, added] = levels_.try_emplace(holding);
  if (added) {
    const ObjectGraph::Holding& held = engine_.graph.holdings[holding];
    known->second = read_levels(engine_.map, snapshot_, snapshot_.goroutines[held.goroutines.front()], &held);
  }
  return known->second;
}

// The functions of its compiled frame's levels, and those that may be inlined there.
std::vector<slice::FunctionId> Goroutines::neighbours(const Levels& all, const SourceLevel& level) const {
  std::vector<slice::FunctionId> found = level.functions;
  for (const SourceLevel& other : all.levels) {
    if (other.pc == level.pc && &other != &level) {
      found.insert(found.end(), other.functions.begin(), other.functions.end());
    }
  }
  const auto is_inlined = [&](slice::FunctionId callee) {
    return std::ranges::any_of(std::array{level.pc, level.wrapper}, [&](Pc pc) {
      const auto lines = engine_.graph.inlined.find(pc);
      return lines != engine_.graph.inlined.end() && !lines->second.empty() &&
             (code_.functions[callee].has(slice::Function::Wrapper) ||
              std::ranges::binary_search(lines->second, engine_.model.functions[callee].line));
    });
  };
  absl::flat_hash_set<slice::FunctionId> seen(found.begin(), found.end());
  absl::flat_hash_set<ListId> lists;
  for (std::size_t next = 0; next < found.size(); ++next) {
    const slice::Function& function = code_.functions[found[next]];
    engine_.agenda.spend((function.end - function.first) / 16);
    for (const Instruction& at : code_.code_of(function)) {
      if (at.op != Op::Call || !lists.insert(code_.sites[at.x].callees).second) {
        continue;
      }
      const slice::Site& site = code_.sites[at.x];
      for (const slice::FunctionId callee : engine_.model.list(site.callees)) {
        const bool is_stray =
            site.direct == slice::none && code_.functions[callee].has(slice::Function::Wrapper) && level.wrapper == 0;
        if (!is_stray && is_inlined(callee) && seen.insert(callee).second) {
          found.push_back(callee);
        }
      }
    }
  }
  return found;
}

bool Goroutines::recovers(slice::FunctionId function) const {
  return code_.functions[function].recovery != slice::none;
}

void Goroutines::start(Waiters::HoldingId id) {
  const ObjectGraph::Holding& holding = engine_.graph.holdings[id];
  const Levels& all = levels(id);
  has_failed_ = has_failed_ || !all.is_known;
  if (has_failed_) {
    return;
  }
  if (all.start) {
    restart(holding, *all.start);
  }
  const bool may_recover = std::ranges::any_of(all.levels, [&](const SourceLevel& level) {
    return std::ranges::any_of(level.functions, [&](slice::FunctionId function) { return recovers(function); });
  });
  Activations callees;
  const SourceLevel* inner = nullptr;
  for (auto level = all.levels.rbegin(); level != all.levels.rend(); inner = &*level++) {
    const std::vector<slice::FunctionId> around = neighbours(all, *level);
    Seeds& seeds = seeds_.emplace_back(engine_, *level, around);
    Activations own;
    for (const slice::FunctionId function : level->functions) {
      if (code_.functions[function].first < code_.functions[function].end) {
        own.push_back(engine_.machine.add_activation(function));
        start_level({holding, *level, seeds, function, own.back(), statement_at(code_, function, level->line)}, inner,
                    callees, may_recover);
      }
    }
    has_failed_ = has_failed_ || own.empty();
    for (const slice::FunctionId function :
         level->is_loose ? std::span(around).subspan(level->functions.size()) : std::span<const slice::FunctionId>()) {
      const Machine::ActivationId inlined = engine_.machine.add_activation(function);
      go_anywhere(seeds, function, inlined);
      pass_results(inlined, seeds);
    }
    // What a callback gives back to code that has no source.
    for (const Machine::ActivationId callee : level->is_calling ? Activations() : callees) {
      engine_.agenda.add([this, callee] {
        std::ranges::for_each(engine_.machine.watch(callee).results, [&](Value each) { engine_.objects.lose(each); });
      });
    }
    if (inner == nullptr && holding.waits.empty()) {
      fire_unlisted_timers(*level);
    }
    // Such as an entry on its way into or out of a sync.Map, or the rest of one whose Range is under way.
    for (const ObjectGraph::Pointer& pointer : is_in_container(*level) ? level->ranged : ObjectGraph::Pointers()) {
      engine_.objects.lose(pointer.node);
    }
    callees = std::move(own);
  }
}

// The runtime may have put the function in a new timer, which is on no heap yet.
void Goroutines::fire_unlisted_timers(const SourceLevel& level) {
  if (level.functions.empty() || !engine_.model.functions[level.functions[0]].name.starts_with("time.")) {
    return;
  }
  engine_.agenda.add([this, &level] {
    for (const ObjectGraph::Pointer& pointer : level.held) {
      for (const ObjectGraph::Edge& edge : engine_.graph.nodes[pointer.node].edges) {
        engine_.machine.fire(edge.to.node, true);
      }
    }
  });
}

// It has not begun, or runs a function that has no source. So its go statement stands for it.
void Goroutines::restart(const ObjectGraph::Holding& holding, const SourceLevel& start) {
  const std::vector<slice::FunctionId> around = neighbours({}, start);
  Seeds& seeds = seeds_.emplace_back(engine_, start, around, holding.others);
  bool is_found = false;
  for (const slice::FunctionId function : start.functions) {
    for (const slice::Step step : statement_at(code_, function, start.line)) {
      if (const Instruction& at = code_.instructions[step]; at.has(Instruction::Spawned)) {
        // Code with no source, such as what makes a coroutine, has no arguments in the slice.
        is_found = is_found || at.op != Op::Call || (code_.sites[at.x].flags & slice::Site::Blind) == 0;
        engine_.agenda.add(
            [this, &seeds, function, step] { engine_.machine.perform(function, step, seeds.uses_of(function, step)); });
      }
    }
  }
  for (const slice::FunctionId function :
       start.wrapper != 0 ? std::span(around).subspan(start.functions.size()) : std::span<const slice::FunctionId>()) {
    go_anywhere(seeds, function, engine_.machine.add_activation(function));
  }
  // What the runtime starts is the model's background.
  for (const ObjectGraph::Pointer& pointer : is_found ? ObjectGraph::Pointers() : start.held) {
    engine_.objects.lose(pointer.node);
  }
}

bool Goroutines::leads_to(const slice::Site& site, std::span<const slice::FunctionId> functions, int depth) const {
  const std::span<const slice::FunctionId> callees = engine_.model.list(site.callees);
  engine_.agenda.spend(callees.size() / 8);
  return std::ranges::find_first_of(callees, functions) != callees.end() ||
         std::ranges::any_of(callees, [&](slice::FunctionId id) {
           const slice::Function& wrapper = code_.functions[id];
           return wrapper.has(slice::Function::Wrapper) &&
                  (depth == deepest_wrappers || std::ranges::any_of(code_.code_of(wrapper), [&](const Instruction& at) {
                     return at.op == Op::Call && (code_.sites[at.x].direct == slice::none ||
                                                  leads_to(code_.sites[at.x], functions, depth + 1));
                   }));
         });
}

void Goroutines::start_level(const Resumption& frame, const SourceLevel* inner, const Activations& callees,
                             bool may_recover) {
  std::vector<slice::Step> places;
  bool may_be_leaving = false;
  for (const slice::Step step : frame.statement) {
    const Instruction& at = code_.instructions[step];
    may_be_leaving = may_be_leaving || is_run_defers(at);
    if (frame.level.is_calling
            ? at.op == Op::Call && !at.is_postponed() && leads_to(code_.sites[at.x], inner->functions)
            : can_be_under_way(at)) {
      places.push_back(step);
    }
  }
  const slice::Function& function = code_.functions[frame.function];
  // In `return serve()` the callee is not a deferred one, unless the function defers it too.
  if (may_be_leaving && frame.level.is_calling && !places.empty() && function.bodies == 0) {
    may_be_leaving = std::ranges::any_of(code_.code_of(function), [&](const Instruction& at) {
      return at.op == Op::Call && at.has(Instruction::Deferred) && leads_to(code_.sites[at.x], inner->functions);
    });
  }
  const bool is_lost = frame.level.is_loose || (places.empty() && !may_be_leaving);
  // Any frame may panic. Unless one recovers, that ends the program, and so is a shutdown.
  engine_.agenda.add([this, frame, may_recover, is_lost, may_be_leaving] {
    if (may_recover || is_lost || may_be_leaving || engine_.machine.watch(frame.activation).has_returned ||
        engine_.machine.may_skip_to_defers()) {
      run_defers(frame, frame.function, is_lost || may_be_leaving);
    }
    if (recovers(frame.function)) {
      const slice::Step recovery = code_.functions[frame.function].recovery;
      engine_.machine.enter(frame.activation, recovery, frame.seeds.at(frame.function, recovery));
    }
  });
  for (const Machine::ActivationId callee : is_lost ? callees : Activations()) {
    pass_results(callee, frame.seeds);
  }
  if (is_lost) {
    go_anywhere(frame.seeds, frame.function, frame.activation);
  }
  if (may_be_leaving) {
    engine_.agenda.add([this, frame] { engine_.machine.give(frame.activation, frame.seeds.results(frame.function)); });
    // The results are in variables that a deferred call may still change.
    for (const slice::Step step : frame.statement) {
      if (is_run_defers(code_.instructions[step])) {
        go_on_after_call(frame, step, {});
      }
    }
  }
  if (!frame.level.is_calling) {
    return go_on_inside(frame);
  }
  for (const slice::Step call : places) {
    go_on_after_call(frame, call, callees);
  }
}

// It is not known to which call the callee returns, so any may give what it does.
void Goroutines::pass_results(Machine::ActivationId callee, Seeds& seeds) {
  engine_.agenda.add([this, callee, &seeds] {
    const Machine::Activation& activation = engine_.machine.watch(callee);
    const std::span<const slice::TypeId> types = code_.run(code_.functions[activation.function].results);
    for (std::size_t index = 0; index < activation.results.size(); ++index) {
      seeds.add(types[index], activation.results[index]);
    }
  });
}

bool Goroutines::is_in_container(const SourceLevel& level) const {
  return std::ranges::any_of(level.functions, [&](slice::FunctionId function) {
    return std::ranges::any_of(statement_at(code_, function, level.line), [&](slice::Step step) {
      const Instruction& at = code_.instructions[step];
      return (at.op == Op::Load || at.op == Op::Store) &&
             code_.types[code_.cells[at.x].type].kind == slice::Kind::Container;
    });
  });
}

void Goroutines::go_anywhere(Seeds& seeds, slice::FunctionId function, Machine::ActivationId activation) {
  engine_.agenda.add([this, &seeds, function, activation] {
    for (slice::Step step = code_.functions[function].first; step < code_.functions[function].end; ++step) {
      // A path that starts at one of these is covered by that which starts at the next.
      const Op op = code_.instructions[step].op;
      if (op != Op::Move && op != Op::Jump && op != Op::Branch && op != Op::Binary && op != Op::Mark &&
          op != Op::Offset && op != Op::Global) {
        engine_.machine.enter(activation, step, seeds.at(function, step));
      }
    }
  });
}

// Within a statement, the compiler may store later than the source says.
void Goroutines::redo_stores(const Resumption& frame, slice::Step until) {
  for (const slice::Step step : frame.statement) {
    const Op op = code_.instructions[step].op;
    if ((op == Op::Store || op == Op::Overwrite || op == Op::Lose) && step < until) {
      engine_.machine.perform(frame.function, step, frame.seeds.uses_of(frame.function, step));
    }
  }
}

void Goroutines::go_on_after_call(const Resumption& frame, slice::Step call, const Activations& callees) {
  engine_.agenda.add([this, frame, call, callees] {
    const std::span<const slice::Operand> names = code_.results(code_.instructions[call]);
    Values results(names.size(), no_value);
    bool has_returned = callees.empty();
    for (const Machine::ActivationId id : callees) {
      const Machine::Activation& callee = engine_.machine.watch(id);
      has_returned = has_returned || callee.has_returned;
      for (std::size_t index = 0; callee.has_returned && index < names.size(); ++index) {
        engine_.sets.absorb(results[index], index < callee.results.size() ? callee.results[index] : Value{});
      }
    }
    if (!has_returned) {
      return;
    }
    redo_stores(frame, call);
    Registers registers = frame.seeds.at(frame.function, call + 1);
    for (std::size_t index = 0; index < names.size(); ++index) {
      registers.set(names[index], results[index]);
    }
    engine_.machine.run(frame.activation, call + 1, std::move(registers));
  });
}

// Whatever is under way may be yet to happen, or may be over. A blocked goroutine is known not to be past its wait.
void Goroutines::go_on_inside(const Resumption& frame) {
  engine_.agenda.add([this, frame] {
    const Goroutine& goroutine = snapshot_.goroutines[frame.holding.goroutines.front()];
    const bool is_innermost = &frame.level == &levels(&frame.holding - engine_.graph.holdings.data()).levels.back();
    const auto is_its_wait = [&](slice::Step step) {
      const Instruction& at = code_.instructions[step];
      return goroutine.wait == Wait::Cond
                 ? at.op == Op::Sync && static_cast<Action>(at.code) == Action::CondWait && !at.is_postponed()
                 : goroutine.wait != Wait::None && goroutine.wait <= Wait::Select && frame.level.is_in_runtime &&
                       at.op == Op::Select && !at.has(Instruction::Tries);
    };
    const bool is_placed = is_innermost && std::ranges::any_of(frame.statement, is_its_wait);
    for (const slice::Step step : frame.statement) {
      const Instruction& at = code_.instructions[step];
      if (is_placed ? !is_its_wait(step) : !can_be_under_way(at)) {
        continue;
      }
      redo_stores(frame, step);
      Registers registers = frame.seeds.at(frame.function, step);
      if (is_placed && at.op == Op::Select) {
        narrow_channels(frame, at, registers);
      }
      engine_.machine.run(frame.activation, step, std::move(registers));
      if (at.op != Op::Select) {
        engine_.machine.run(frame.activation, step + 1, frame.seeds.at(frame.function, step + 1));
      } else if (!is_placed) {
        go_on_after_select(frame, step);
      }
    }
  });
}

// Each channel of the select in which it is blocked is one that it waits on, or nil.
void Goroutines::narrow_channels(const Resumption& frame, const Instruction& select, Registers& registers) {
  std::span<const slice::Operand> uses = code_.uses(select);
  for (const slice::Case& each : std::span(code_.cases).subspan(select.x, select.y)) {
    if (slice::is_register(uses[0])) {
      References found;
      std::int32_t plain = 0;
      for (const ObjectGraph::Pointer& wait : frame.holding.waits) {
        if (wait.node == ObjectGraph::no_node) {
          plain = Value::any;
        } else {
          engine_.typing.add_leaves(code_.register_of(code_.functions[frame.function], uses[0]).type, wait, false,
                                    found);
        }
      }
      registers.set(uses[0], engine_.sets.of(found, plain));
    }
    uses = uses.subspan(1 + ((each.flags & slice::Case::Sends) != 0 ? code_.run(each.cells).size() : 0));
  }
}

void Goroutines::go_on_after_select(const Resumption& frame, slice::Step step) {
  const Instruction& at = code_.instructions[step];
  Registers registers = frame.seeds.at(frame.function, step + 1);
  for (std::int32_t index = at.has(Instruction::Tries) ? -1 : 0; std::cmp_less(index, at.y); ++index) {
    if (index < 0 || !engine_.waiters.awaits_shutdown(engine_.model.list(code_.cases[at.x + index].objects)) ||
        engine_.waiters.allows_shutdown()) {
      registers.set(code_.results(at)[0], {index});
      engine_.machine.run(frame.activation, step + 1, registers);
    }
  }
}

// What the body of a loop over a function has deferred is in a list of records, to which its frame or goroutine points.
ObjectGraph::Pointers Goroutines::deferred_in_loops(const Resumption& frame) const {
  ObjectGraph::Pointers found = frame.holding.deferred;
  ObjectGraph::Pointers open = frame.level.held;
  for (const ObjectGraph::Pointers* more : {&frame.holding.deferred, &frame.holding.others}) {
    open.insert(open.end(), more->begin(), more->end());
  }
  for (absl::flat_hash_set<NodeId> seen; !open.empty();) {
    const ObjectGraph::Pointer pointer = open.back();
    const ObjectGraph::Node& node = engine_.graph.nodes[pointer.node];
    open.pop_back();
    engine_.agenda.spend();
    if (node.code != 0) {
      found.push_back(pointer);
    } else if (node.size <= largest_defer_record && seen.insert(pointer.node).second) {
      std::ranges::transform(node.edges, std::back_inserter(open), &ObjectGraph::Edge::to);
    }
  }
  return found;
}

void Goroutines::run_defers(const Resumption& frame, slice::FunctionId id, bool all, int depth) {
  const slice::Function& function = code_.functions[id];
  std::vector<bool> is_before(function.end - function.first, all);
  for (const slice::Step step : all ? std::vector<slice::Step>() : frame.statement) {
    const std::vector<bool> more = engine_.machine.flow(id).leading_to(step);
    std::transform(more.begin(), more.end(), is_before.begin(), is_before.begin(), std::logical_or());
  }
  Seeds* seeds = &frame.seeds;
  const bool is_loop_body = depth > 0;
  for (slice::Step step = function.first; step < function.end; ++step) {
    if (code_.instructions[step].has(Instruction::Deferred) && is_before[step - function.first]) {
      if (seeds == &frame.seeds && (is_loop_body || !frame.holding.deferred.empty())) {
        seeds =
            &seeds_.emplace_back(frame.seeds.with(is_loop_body ? deferred_in_loops(frame) : frame.holding.deferred));
      }
      engine_.machine.perform(id, step, seeds->uses_of(id, step));
    }
  }
  for (const slice::FunctionId body : code_.run(function.bodies)) {
    has_failed_ = has_failed_ || depth == deepest_loops || engine_.agenda.spent() > INT32_MAX;
    engine_.agenda.spend(1ULL << (2 * depth));
    if (!has_failed_) {
      run_defers(frame, body, true, depth + 1);
    }
  }
}

slice::Step Goroutines::find_taking(Waiters::HoldingId holding, const Objects::Guard& lock) {
  const Levels& all = levels(holding);
  for (const SourceLevel& level : all.levels) {
    for (const slice::FunctionId id : level.functions) {
      const std::vector<slice::Step> statement = statement_at(code_, id, level.line);
      for (slice::Step step = code_.functions[id].first; step < code_.functions[id].end; ++step) {
        const Instruction& at = code_.instructions[step];
        if (at.op != Op::Sync || !takes_lock(static_cast<Action>(at.code)) || std::ranges::count(statement, step) > 0 ||
            !is_held_until(step, statement)) {
          continue;
        }
        const Value taken =
            seeds_.emplace_back(engine_, level, neighbours(all, level), engine_.graph.holdings[holding].deferred)
                .of(id, code_.uses(at)[0]);
        // A frame that has no more use for the lock has forgotten which it was.
        if (taken.set == 0 ? at.x == code_.instructions[lock.step].x
                           : std::ranges::any_of(engine_.sets.members(taken), [&](const Reference& each) {
                               return each.node == lock.place.node && may_overlap(each, at.y, lock.place, lock.size);
                             })) {
          return step;
        }
      }
    }
  }
  return slice::none;
}

// Some path leads from the lock to the statement with no unlock of what the source calls by the same name.
bool Goroutines::is_held_until(slice::Step lock, std::span<const slice::Step> statement) const {
  absl::flat_hash_set<slice::Step> seen;
  for (std::vector<slice::Step> open{lock}; !open.empty();) {
    const slice::Step step = open.back();
    open.pop_back();
    const Instruction& at = code_.instructions[step];
    const auto action = static_cast<Action>(at.code);
    const bool unlocks = at.op == Op::Sync && (action == Action::Unlock || action == Action::ReadUnlock) &&
                         !at.is_postponed() && at.subject == code_.instructions[lock].subject;
    if (std::ranges::count(statement, step) > 0) {
      return true;
    }
    if (!unlocks && seen.insert(step).second) {
      slice::for_each_next(at, step, [&](slice::Step next) { open.push_back(next); });
    }
  }
  return false;
}

}  // namespace chanwatch::instances
