#include "static/ltl/program/compiling/flow.hpp"

#include <algorithm>
#include <boost/dynamic_bitset.hpp>

#include "static/ltl/program/compiling/reordering.hpp"

namespace chanwatch::data {
namespace {

bool has_callee(Op op) { return op == Op::Call || op == Op::Defer || op == Op::Spawn; }
bool has_target(const Instruction& each) {
  return each.op == Op::Jump || each.op == Op::Branch || each.op == Op::Unwind || each.can_tear();
}

template <typename Visit>
void for_each_successor(const Routine& routine, std::uint32_t pc, Visit visit) {
  const Op op = routine.code[pc].op;
  if (has_target(routine.code[pc])) {
    visit(routine.code[pc].target);
  }
  if (op != Op::Jump && op != Op::Unwind && op != Op::Return && op != Op::Panic && op != Op::Exit && op != Op::Lost &&
      pc + 1 < routine.code.size()) {
    visit(pc + 1);
  }
}

// Whether it surely takes a locked instruction, which empties the store buffer.
bool is_fence(const Instruction& each) {
  switch (each.op) {
    case Op::Store:
      return each.access == Access::Synchronised && each.text.empty();
    case Op::Communicate:
      return each.number == 0;
    default:
      return each.op == Op::Update || each.op == Op::Swap || each.op == Op::Lock || each.op == Op::Close ||
             each.op == Op::Spawn || (each.op == Op::CompareSwap && each.text.empty()) ||
             (each.op == Op::ReadLock && each.number == 0);
  }
}

// Returns whether that changed anything.
bool add(const BufferedWrites& more, BufferedWrites& to) {
  bool changed = more.has_callers && !std::exchange(to.has_callers, true);
  for (const auto& [variable, classes] : more.writes) {
    changed |= (classes & ~to.writes[variable]) != 0;
    to.writes[variable] |= classes;
  }
  return changed;
}

class Flow {
 public:
  Flow(Code& code, const Methods& methods) : code_(code), methods_(methods) {
    for (std::uint32_t id = 0; id < code.routines.size(); ++id) {
      if (code.routines[id].is_value) {
        values_[code.routines[id].parameters].insert(id);
      }
    }
  }

  void classify_accesses() {
    std::set<std::pair<ir::TypeId, bool>> polled;
    for_each_instruction([&](Routine&, Instruction& each) {
      for (const Case& way : each.cases) {
        if (each.number != 0) {
          polled.emplace(way.element, !way.sends);
        }
      }
    });
    for_each_instruction([&](Routine&, Instruction& each) {
      if (each.global != 0 && !kind_of(each.global).escapes) {
        const std::uint64_t own = Footprint::of_global(each.global);
        each.footprint = {own, each.op == Op::Load ? 0 : own};
      }
      each.is_polled = each.number == 0 && std::ranges::any_of(each.cases, [&](const Case& way) {
                         return polled.contains({way.element, way.sends});
                       });
      for (const Case& way : each.cases) {
        each.footprint.reads |= each.is_polled ? Footprint::of_channel(way.element) : 0;
      }
    });
  }

  // A black box neither synchronises, chooses nor assigns to what the formula names, and calls only others.
  void find_black_boxes() {
    for (Routine& routine : code_.routines) {
      routine.is_black_box = true;
    }
    for (bool changed = true; std::exchange(changed, false);) {
      for_each_instruction([&](Routine& routine, const Instruction& each) {
        if (routine.is_black_box && !is_invisible(routine, each)) {
          routine.is_black_box = false;
          changed = true;
        }
      });
    }
  }

  void find_footprints() {
    std::vector<Footprint> totals(code_.routines.size());
    for (bool changed = true; std::exchange(changed, false);) {
      for (std::size_t id = totals.size(); id-- > 0;) {
        const Footprint before = totals[id];
        for (Instruction& each : code_.routines[id].code) {
          for_each_callee(each, [&](std::uint32_t callee) { each.footprint |= totals[callee]; });
          totals[id] |= each.footprint;
        }
        changed |= totals[id] != before;
      }
    }
  }

  // Which plain writes may still be in the processor's store buffer at each instruction.
  void find_buffered_writes() {
    std::vector<BufferedWrites> at_exit(code_.routines.size());
    for (bool changed = true; std::exchange(changed, false);) {
      for (std::size_t id = at_exit.size(); id-- > 0;) {
        Routine& routine = code_.routines[id];
        routine.code[0].buffered.has_callers = true;
        for (std::uint32_t pc = 0; pc < routine.code.size(); ++pc) {
          const Instruction& each = routine.code[pc];
          const BufferedWrites after = buffered_after(routine, each, at_exit);
          for_each_successor(routine, pc, [&](std::uint32_t next) {
            changed |= add(after, routine.code[next].buffered) && next <= pc;
          });
          if (each.op == Op::RunDefers) {  // One deferred call may follow another.
            changed |= add(after, routine.code[pc].buffered);
          }
          if (routine.unwind != 0) {
            add(after, routine.code[routine.unwind].buffered);
          }
          if (each.op == Op::Return || each.op == Op::Panic || each.op == Op::Unwind) {
            changed |= add(after, at_exit[id]);
          }
        }
      }
    }
  }

  // A panic is a call of the runtime, so where it leads is left out.
  std::vector<ControlNode> control_graph() {
    std::vector<ControlNode> nodes;
    std::vector<std::uint32_t> starts;
    for (Routine& routine : code_.routines) {
      starts.push_back(nodes.size());
      for (Instruction& each : routine.code) {
        nodes.push_back({&each});
      }
    }
    std::vector<std::vector<std::uint32_t>> resumptions(starts.size());
    for (std::size_t id = 0; id < starts.size(); ++id) {
      const Routine& routine = code_.routines[id];
      for (std::uint32_t pc = 0; pc < routine.code.size(); ++pc) {
        const Op op = routine.code[pc].op;
        const std::uint32_t node = starts[id] + pc;
        const auto enter = [&](std::uint32_t callee) {
          nodes[node].next.push_back(starts[callee]);
          resumptions[callee].push_back(op == Op::Call ? node + 1 : node);
        };
        if (op == Op::Call) {
          for_each_callee(routine.code[pc], enter);
        }
        if (op != Op::Call || routine.code[pc].callee == Callee::Method) {  // An opaque error's Error has no routine.
          for_each_successor(routine, pc, [&](std::uint32_t next) { nodes[node].next.push_back(starts[id] + next); });
        }
        for (std::size_t at = 0; op == Op::RunDefers && at < routine.code.size(); ++at) {
          if (routine.code[at].op == Op::Defer) {
            for_each_callee(routine.code[at], enter);
          }
        }
      }
    }
    for (std::size_t id = 0; id < starts.size(); ++id) {
      for (std::uint32_t pc = 0; pc < code_.routines[id].code.size(); ++pc) {
        if (code_.routines[id].code[pc].op == Op::Return) {
          nodes[starts[id] + pc].next = resumptions[id];
        }
      }
    }
    return nodes;
  }

 private:
  BufferedWrites buffered_after(const Routine& routine, const Instruction& each,
                                const std::vector<BufferedWrites>& at_exit) {
    if (is_fence(each)) {
      return {};
    }
    BufferedWrites after = each.op == Op::Call ? BufferedWrites{} : each.buffered;
    if (is_plain(each.access) && each.op != Op::Load) {
      after.writes[each.variable] |= each.footprint.writes;
    }
    const auto add_callee = [&](std::uint32_t callee) {
      add({at_exit[callee].writes}, after);
      if (at_exit[callee].has_callers) {
        add(each.buffered, after);
      }
    };
    if (each.op == Op::Call) {
      for_each_callee(each, add_callee);
    }
    for (std::size_t pc = 0; each.op == Op::RunDefers && pc < routine.code.size(); ++pc) {
      if (routine.code[pc].op == Op::Defer) {
        for_each_callee(routine.code[pc], add_callee);
      }
    }
    return after;
  }

  const ObjectKind& kind_of(ObjectId global) const { return code_.kinds[code_.globals[global - 1]]; }

  template <typename Visit>
  void for_each_instruction(Visit visit) {
    for (Routine& routine : code_.routines) {
      for (Instruction& each : routine.code) {
        visit(routine, each);
      }
    }
  }

  template <typename Visit>
  void for_each_callee(const Instruction& call, Visit visit) {
    if (!has_callee(call.op)) {
      return;
    }
    if (call.callee == Callee::Static) {
      visit(call.target);
    } else if (call.callee == Callee::Closure) {
      std::uint32_t words = 0;
      for (const Range& range : call.in) {
        words += range.size;
      }
      std::ranges::for_each(values_[words - 1], visit);
    } else if (const auto found = methods_.find(call.target); found != methods_.end()) {
      std::ranges::for_each(found->second, visit);
    }
  }

  bool is_invisible(const Routine& routine, const Instruction& each) {
    if (each.op == Op::Allocate) {
      return !code_.kinds[each.target].is_watched;
    }
    if (each.op == Op::Load || each.op == Op::Store || each.op == Op::Copy) {
      return !routine.is_of_sync && (each.op == Op::Load || each.global == 0 || !kind_of(each.global).is_watched);
    }
    const bool is_left_open =
        each.op == Op::Reserve || each.op == Op::FixCapacity || (each.op == Op::Choose && !each.text.empty());
    bool invisible = !is_request(each.op) || is_left_open || (each.op == Op::Lost && each.number != 0);
    for_each_callee(each, [&](std::uint32_t callee) { invisible &= code_.routines[callee].is_black_box; });
    return invisible;
  }

  Code& code_;
  const Methods& methods_;
  std::map<std::uint32_t, std::set<std::uint32_t>> values_;  // By the words of their parameters.
};

bool has_goroutines(const Code& code) {
  return std::ranges::any_of(code.routines, [](const Routine& routine) {
    return std::ranges::count(routine.code, Op::Spawn, &Instruction::op) != 0;
  });
}

// Makes a step of each assignment, test and return.
void split_into_steps(Routine& routine) {
  std::vector<Instruction> code;
  std::vector<std::uint32_t> moved;
  moved.reserve(routine.code.size());
  for (Instruction& each : routine.code) {
    moved.push_back(code.size());
    if (each.assigns || each.op == Op::Store || each.op == Op::Branch || each.op == Op::Return) {
      code.push_back({.op = Op::Yield, .file = each.file, .line = each.line});
    }
    code.push_back(std::move(each));
  }
  for (Instruction& each : code) {
    each.target = has_target(each) ? moved[each.target] : each.target;
  }
  routine.unwind = moved[routine.unwind];
  routine.code = std::move(code);
}

void find_what_is_ahead(Routine& routine) {
  Footprint deferred;
  for (const Instruction& each : routine.code) {
    deferred |= each.op == Op::Defer ? each.footprint : Footprint{};
  }
  for (bool changed = true; std::exchange(changed, false);) {
    for (std::uint32_t pc = routine.code.size(); pc-- > 0;) {
      Footprint ahead = deferred;
      for_each_successor(routine, pc, [&](std::uint32_t next) {
        ahead |= routine.code[next].footprint;
        ahead |= routine.code[next].ahead;
      });
      changed |= std::exchange(routine.code[pc].ahead, ahead) != ahead;
    }
  }
}

void find_live_registers(Routine& routine) {
  using Registers = boost::dynamic_bitset<>;
  // Only where a jump lands is a set stored, as a frame may be large.
  std::map<std::uint32_t, Registers> at_target{{routine.unwind, Registers(routine.cells.size())}};
  for (const Instruction& each : routine.code) {
    if (has_target(each)) {
      at_target[each.target].resize(routine.cells.size());
    }
  }
  for (bool changed = true; std::exchange(changed, false);) {
    Registers live(routine.cells.size());
    for (std::uint32_t pc = routine.code.size(); pc-- > 0;) {
      Instruction& each = routine.code[pc];
      bool goes_on = false;
      for_each_successor(routine, pc, [&](std::uint32_t next) { goes_on |= next == pc + 1; });
      if (!goes_on) {
        live.reset();
      }
      if (has_target(each)) {
        live |= at_target[each.target];
      }
      if (each.out.size != 0) {
        live.reset(each.out.at, each.out.size);
      }
      if (routine.unwind != 0) {
        live |= at_target[routine.unwind];  // Almost anything may panic.
      }
      if (is_request(each.op) || each.op == Op::Call || each.op == Op::RunDefers || each.op == Op::Loop) {
        each.kept.clear();
        for (std::size_t bit = live.find_first(); bit != Registers::npos; bit = live.find_next(bit)) {
          each.kept.push_back(bit);
        }
      }
      for (const Range& range : each.in) {
        if (range.size != 0) {
          live.set(range.at, range.size, true);
        }
      }
      if (const auto stored = at_target.find(pc); stored != at_target.end() && stored->second != live) {
        stored->second = live;
        changed = true;
      }
    }
  }
}

}  // namespace

void analyse_flow(Code& code, const Methods& methods, bool black_boxes) {
  Flow flow(code, methods);
  flow.classify_accesses();
  flow.find_black_boxes();
  flow.find_footprints();
  if (has_goroutines(code)) {
    flow.find_buffered_writes();
    find_unordered_accesses(flow.control_graph());
  }
  for (Routine& routine : code.routines) {
    if (!black_boxes && routine.is_black_box && routine.is_users) {
      split_into_steps(routine);
    }
    find_what_is_ahead(routine);
    find_live_registers(routine);
  }
}

}  // namespace chanwatch::data
