#include "static/ltl/program/compiling/lowering.hpp"

#include <algorithm>
#include <ranges>
#include <utility>

#include "static/effects/sequences.hpp"
#include "static/go/control_flow.hpp"
#include "static/ltl/program/compiling/library.hpp"
#include "static/ltl/program/compiling/reordering.hpp"
#include "static/termination/termination.hpp"

namespace chanwatch::data {
namespace {

// When each of a function's values is evaluated. Most stay where the SSA has them. One that may read another value, or
// panic, before or after an event of its statement is offered before each such event, so that every order is taken.
struct Order {
  enum class Action : std::uint8_t {
    Evaluate,
    Open,    // It has not been evaluated yet.
    Offer,   // It may be evaluated now.
    Finish,  // It is evaluated unless it has been.
  };
  struct Step {
    Action action = Action::Evaluate;
    ir::ValueId value = ir::none;
    bool may_change = false;         // Otherwise only a panic is a reason to put it off.
    std::vector<ir::ValueId> needs;  // Those that may not have been evaluated yet.
  };

  Order(Compiler& compiler, const ir::Function& function, const Uses& uses);

  std::map<ir::ValueId, std::vector<Step>> before;  // Each instruction.
  std::vector<bool> is_moved;
};

using Action = Order::Action;

constexpr std::size_t most_offers = 1 << 14;  // In a sequence.

class Planner {
 public:
  Planner(Compiler& compiler, const ir::Function& function, const Uses& uses, const effects::Sequence& items,
          Order& order)
      : compiler_(compiler), function_(function), uses_(uses), items_(items), order_(order), notes_(items.size()) {}

  void plan() {
    for (std::size_t position = 0; position < items_.size(); ++position) {
      if (!items_[position].events.empty()) {
        events_.push_back(position);
      }
    }
    for (std::size_t position = items_.size(); position-- > 0;) {
      judge(position);
    }
    for (std::size_t position = 0; position < items_.size(); ++position) {
      if (items_[position].floats && uses_.is_needed(items_[position].id)) {
        place(position);
      }
    }
  }

 private:
  struct Note {
    bool may_change = false;
    bool is_open = false;     // Its own time matters.
    bool is_wanted = false;   // It is open, or an open one needs it.
    bool is_delayed = false;  // It is sure to have been evaluated only at its deadline.
  };

  std::span<const std::size_t> events_around(const effects::Item& item) const {
    const auto first = std::ranges::lower_bound(events_, item.earliest);
    return {first, std::lower_bound(first, events_.end(), item.deadline)};
  }

  void judge(std::size_t position) {
    const effects::Item& item = items_[position];
    if (!item.floats || !uses_.is_needed(item.id) || events_around(item).empty()) {
      return;
    }
    const ir::Value& value = function_.values[item.id];
    const auto changes_it = [&](std::size_t event) {
      return std::ranges::any_of(items_[event].events, [&](ir::ValueId each) {
        return compiler_.effects.may_change(function_, each, as<ir::Load>(value).address);
      });
    };
    Note& note = notes_[position];
    note.may_change = value.op == ir::Op::Load && uses_.is_shared(as<ir::Load>(value).address) &&
                      std::ranges::any_of(events_around(item), changes_it);
    const bool may_panic = value.op != ir::Op::Store && value.op != ir::Op::MakeClosure && !uses_.is_pure(item.id);
    note.is_open = note.may_change || may_panic;
    note.is_wanted |= note.is_open;
    for (const std::size_t need : item.needs) {
      notes_[need].is_wanted |= note.is_wanted;
    }
  }

  void place(std::size_t position) {
    const effects::Item& item = items_[position];
    Note& note = notes_[position];
    const std::span<const std::size_t> events = note.is_wanted ? events_around(item) : std::span<const std::size_t>();
    note.is_delayed =
        note.is_open || std::ranges::any_of(item.needs, [&](std::size_t need) { return notes_[need].is_delayed; });
    if (!note.is_delayed) {
      if (!events.empty() && events.front() < position) {
        add(items_[events.front()].id, {Action::Evaluate, item.id});
      }
      return;
    }
    if (!events.empty()) {
      add(items_[events.front()].id, {Action::Open, item.id});
    }
    for (const std::size_t event : events) {
      offer(position, event);
    }
    add(items_[item.deadline].id, {events.empty() ? Action::Evaluate : Action::Finish, item.id});
  }

  void offer(std::size_t position, std::size_t event) {
    Order::Step step{Action::Offer, items_[position].id, notes_[position].may_change};
    for (const std::size_t need : items_[position].needs) {
      if (notes_[need].is_delayed && items_[need].deadline > event) {
        step.needs.push_back(items_[need].id);
      }
    }
    offers_ += items_[event].events.size();
    if (offers_ > most_offers) {
      throw Unsupported{"a statement of " + function_.name + " can be evaluated in too many orders"};
    }
    add(items_[event].id, step);
    for (const ir::ValueId inner : items_[event].events) {
      if (inner != items_[event].id) {
        add(inner, step);
      }
    }
  }

  // Values are placed in the order of the SSA, so each comes after what it needs.
  void add(ir::ValueId before, const Order::Step& step) {
    order_.is_moved[step.value] = true;
    order_.before[before].push_back(step);
  }

  Compiler& compiler_;
  const ir::Function& function_;
  const Uses& uses_;
  const effects::Sequence& items_;
  Order& order_;
  std::vector<Note> notes_;
  std::vector<std::size_t> events_;
  std::size_t offers_ = 0;
};

Order::Order(Compiler& compiler, const ir::Function& function, const Uses& uses) : is_moved(function.values.size()) {
  const auto matters = [&](ir::ValueId call) { return uses.is_needed(call) && !uses.is_skipped(call); };
  for (const effects::Sequence& items : effects::sequences_of(compiler.program, function, matters)) {
    Planner(compiler, function, uses, items, *this).plan();
  }
}

// Apart from its calls, which come first.
bool may_panic(const ir::Function& function, const Uses& uses, ir::ValueId id) {
  const ir::Value& value = function.values[id];
  if (id < function.blocks.front().first || id >= function.blocks.back().end || value.is_call() ||
      value.op == ir::Op::Receive || value.op == ir::Op::Alloc) {
    return effects::is_literal(value);
  }
  return !uses.is_pure(id) || std::ranges::any_of(value.uses(), [&](ir::ValueId operand) {
    return operand != ir::none && may_panic(function, uses, operand);
  });
}

// The compiler builds `return T{1, s[i]}` in the result itself, and a recovery shows how far it came.
bool may_leave_half_a_result(const ir::Program& program, const ir::Function& function, const Uses& uses,
                             const ir::Block& recovery) {
  std::set<ir::TypeId> results;
  for (ir::ValueId id = recovery.first; id < recovery.end; ++id) {
    if (const auto load = as_if<ir::Load>(function.values[id])) {
      results.insert(function.values[load->address].type);
    }
  }
  return std::ranges::any_of(function.values, [&](const ir::Value& value) {
    const auto store = as_if<ir::Store>(value);
    const ir::ValueId whole = effects::root_stored_to(program, function, value);
    return store && whole != store->address && function.values[whole].op == ir::Op::Alloc &&
           results.contains(function.values[whole].type) && may_panic(function, uses, store->value);
  });
}

// Their headers. That matters only to a race in a loop that does not synchronise, so no other is judged.
std::set<ir::BlockId> loops_that_may_not_end(Compiler& compiler, ir::FunctionId id) {
  const ir::Program& program = compiler.program;
  const ir::Function& function = program.functions[id];
  effects::Effects& effects = compiler.effects;
  if (!effects.summary_of(program.main).starts_goroutines &&
      !effects.summary_of(program.packages[program.functions[program.main].package].init).starts_goroutines) {
    return {};
  }
  const auto synchronises = [&](ir::BlockId block) {
    return std::ranges::any_of(std::views::iota(function.blocks[block].first, function.blocks[block].end),
                               [&](ir::ValueId value) { return effects.synchronises(function, value); });
  };
  std::set<ir::BlockId> headers;
  const ir::ControlFlow flow(function);
  for (const ir::Loop& loop : flow.loops()) {
    if (std::ranges::any_of(loop.blocks, synchronises) ||
        termination::judge_loop(program, id, loop.header).verdict != termination::Verdict::Terminates) {
      headers.insert(loop.header);
    }
  }
  return headers;
}

// Lays out a function's blocks, with each instruction wherever its Order puts it.
class BodyLowering {
 public:
  explicit BodyLowering(Builder& builder) : b_(builder) {}

  void run(const std::set<ir::BlockId>& endless) {
    const bool defers = ir::has_defers(b_.function);
    if (defers) {
      b_.routine.defers = b_.word(Cell::Boxed).at;
      b_.routine.panic = b_.word(Cell::Boxed).at;
      b_.routine.unwind = 1;
    }
    b_.emit({Op::Loop});
    find_positions();
    Order order(b_.compiler, b_.function, b_.uses);
    for (ir::BlockId block = 0; block < std::ssize(b_.function.blocks); ++block) {
      starts_.push_back(b_.here());
      if (endless.contains(block)) {
        b_.emit(mark(Mark::LoopMayNotEnd));
      }
      lower_block(block, order);
    }
    for (const std::uint32_t jump : jumps_) {
      b_.routine.code[jump].target = starts_[b_.routine.code[jump].target];
    }
    if (defers) {
      add_unwinding();
    }
  }

 private:
  // An instruction with no line has that of the one before it.
  void find_positions() {
    positions_.resize(b_.function.values.size());
    for (ir::ValueId id = b_.function.blocks.front().first; id < b_.function.blocks.back().end; ++id) {
      if (b_.at(id).line != 0) {
        b_.file = b_.at(id).file;
        b_.line = b_.at(id).line;
      }
      positions_[id] = {b_.file, b_.line};
    }
  }

  void lower_block(ir::BlockId block, Order& order) {
    for (ir::ValueId id = b_.function.blocks[block].first; id < b_.function.blocks[block].end; ++id) {
      std::vector<Order::Step> steps = order.before.contains(id) ? order.before[id] : std::vector<Order::Step>();
      if (b_.uses.is_needed(id) && !order.is_moved[id]) {
        steps.push_back({Order::Action::Evaluate, id});
      }
      for (const Order::Step& step : steps) {
        std::tie(b_.file, b_.line) = positions_[step.value];
        take(step, block);
      }
      // One whose result is needed may come before or after the reads of its statement.
      if (b_.uses.is_skipped(id) && !b_.uses.is_needed(id) && is_call(b_.at(id), ir::CallMode::Call)) {
        b_.emit(mark(Mark::CallsRuntime));
      }
    }
  }

  void take(const Order::Step& step, ir::BlockId block) {
    if (step.action == Order::Action::Evaluate) {
      return evaluate(step.value, block);
    }
    const Range done = is_evaluated(step.value);
    if (step.action == Order::Action::Open) {
      b_.emit({Op::Constant, done});
      b_.emit({Op::Constant, b_.place_of(step.value)});  // Or states would differ by what the last round left there.
      return;
    }
    std::vector<std::uint32_t> skips{b_.skip_unless(b_.negate(done))};
    for (const ir::ValueId need : step.needs) {
      skips.push_back(b_.skip_unless(is_evaluated(need)));
    }
    if (step.may_change) {
      skips.push_back(b_.skip_unless(b_.either_way("reads before the next call or receive, as Go may")));
    } else if (step.action == Order::Action::Offer) {
      b_.postponed_panics = &skips;
    }
    evaluate(step.value, block);
    b_.postponed_panics = nullptr;
    b_.emit({Op::Constant, done, {}, 1});
    for (const std::uint32_t skip : skips) {
      b_.set_target(skip);
    }
  }

  // A value whose time Go leaves open has a register that says so.
  Range is_evaluated(ir::ValueId id) {
    if (!evaluated_.contains(id)) {
      evaluated_.emplace(id, b_.word(Cell::Boolean));
    }
    return evaluated_[id];
  }

  void evaluate(ir::ValueId id, ir::BlockId block) try {
    b_.at(id).op == ir::Op::If || b_.at(id).op == ir::Op::Jump ? leave(block) : lower_instruction(b_, id);
  } catch (const Unsupported& lack) {
    b_.emit({.op = Op::Lost, .text = lack.reason});
  }

  void leave(ir::BlockId block) {
    const auto& successors = b_.function.blocks[block].next;
    for (const ir::BlockId next : successors) {
      for (ir::ValueId id = b_.function.blocks[next].first; b_.at(id).op == ir::Op::Phi; ++id) {
        const Range incoming = b_.operand(as<ir::Phi>(b_.at(id)).from(block));
        b_.move(b_.content_of(id), {incoming});
      }
    }
    if (std::ranges::min(successors) <= block) {
      b_.emit({Op::Loop});
    }
    if (const auto test = as_if<ir::If>(ir::terminator(b_.function, block))) {
      b_.emit(
          {.op = Op::Branch, .in = {b_.operand(test->condition)}, .target = static_cast<std::uint32_t>(successors[1])});
      jumps_.push_back(b_.here() - 1);
    }
    jumps_.push_back(b_.here());
    b_.emit({.op = Op::Jump, .target = static_cast<std::uint32_t>(successors[0])});
  }

  void add_unwinding() {
    b_.routine.unwind = b_.here();
    b_.emit({Op::RunDefers});
    // Only a recovered panic leads to the one block that no other does.
    std::vector<bool> is_entered(starts_.size());
    ir::mark_reachable(ir::successors(b_.function), 0, is_entered);
    const std::size_t recovery = std::find(is_entered.begin(), is_entered.end(), false) - is_entered.begin();
    const bool is_followed =
        recovery < starts_.size() &&
        !may_leave_half_a_result(b_.compiler.program, b_.function, b_.uses, b_.function.blocks[recovery]);
    b_.emit({.op = Op::Unwind,
             .in = {{b_.routine.defers, 1}, {b_.routine.panic, 1}},
             .target = is_followed ? starts_[recovery] : b_.here() + 1});
    b_.emit({.op = Op::Lost,
             .text = recovery < starts_.size()
                         ? "a recovered panic may leave a result of this function half assigned, which is not modelled"
                         : "this recovery is not modelled"});
  }

  Builder& b_;
  std::vector<std::pair<std::int32_t, std::uint32_t>> positions_;  // The file and line of each instruction.
  std::vector<std::uint32_t> starts_;                              // By block.
  std::vector<std::uint32_t> jumps_;                               // Their targets are blocks until all is laid out.
  std::map<ir::ValueId, Range> evaluated_;
};

}  // namespace

void lower(Compiler& compiler, ir::FunctionId id, Routine& routine) {
  const ir::Function& function = compiler.program.functions[id];
  routine.name = function.name;
  routine.line = function.line;
  routine.is_wrapper = function.kind == ir::FunctionKind::Wrapper;
  routine.is_users = compiler.program.origin_of(function) != ir::Origin::Standard && !routine.is_wrapper;
  routine.is_of_sync = stdlib::lookup(compiler.program, function).has(stdlib::Synchronises);
  Builder builder(compiler, function, routine);
  try {
    std::vector<Range> parameters;
    for (ir::ValueId value = 0; value < function.params + function.captures; ++value) {
      const Range place = parameters.emplace_back(builder.place_of(value));
      routine.parameters += value < function.params ? place.size : 0;
    }
    if (write_built_in(compiler, function, parameters, builder)) {
      return;
    }
    if (function.blocks.empty()) {
      throw Unsupported{only_formats(compiler.program, function) ? printing_may_matter(function)
                                                                 : function.name + " is not modelled"};
    }
    BodyLowering(builder).run(loops_that_may_not_end(compiler, id));
  } catch (const Unsupported& lack) {
    routine.code.clear();
    routine.unwind = 0;
    builder.emit({.op = Op::Lost, .text = lack.reason});
  }
}

}  // namespace chanwatch::data
