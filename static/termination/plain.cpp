#include <fmt/format.h>

#include <algorithm>
#include <tuple>

#include "static/go/data_flow.hpp"
#include "static/termination/subject.hpp"

namespace chanwatch::termination {
namespace {

using ir::Op;
using ir::ValueId;

constexpr std::int64_t largest_step = 1 << 30;

// A branch that can leave the loop.
struct Test {
  BlockId block;
  ValueId condition;
  bool stays_if;
};

std::vector<Test> tests_of(const Subject& subject) {
  std::vector<Test> tests;
  for (const BlockId id : subject.loop.blocks) {
    const ir::Block& block = subject.function.blocks[id];
    for (std::size_t way = 0; way < block.next.size(); ++way) {
      // After its last case a select has a panic with no line, which cannot happen.
      const ir::Value& last = ir::terminator(subject.function, block.next[way]);
      const bool is_unmatched = last.op == Op::Panic && last.line == 0;
      if (!subject.loop.contains(block.next[way]) && !is_unmatched) {
        tests.push_back({id, as<ir::If>(subject[block.end - 1]).condition, way == 1});
      }
    }
  }
  return tests;
}

// A header's phi or a cell, as it was when the round began, plus a constant.
struct Offset {
  ValueId counter;
  std::int64_t by = 0;

  bool operator==(const Offset&) const = default;
};

class Counting {
 public:
  explicit Counting(const Subject& subject) : subject_(subject), loop_(subject.loop) {}

  // Whether staying in the loop needs `value` below `bound`, or with `direction` -1 above it, and it is bound to get
  // there.
  bool reaches(ValueId value, ValueId bound, int direction, bool strict) const {
    const std::optional<Offset> tested = offset_of(value);
    const std::optional<std::int64_t> step = tested ? step_of(tested->counter) : std::nullopt;
    if (!step || *step * direction <= 0 || (tested->by != 0 && tested->by != *step) || !subject_.is_invariant(bound)) {
      return false;
    }
    const std::int64_t overshoot = *step * direction - (strict ? 1 : 0);
    const Measure measure = subject_.measure_of(value);
    if (overshoot == 0 || (subject_.options.unbounded && measure.is_wide_signed())) {
      return true;
    }
    if (const ValueId measured = subject_.measured_by(bound); measured != ir::none) {
      const Measure length = subject_.measure_of(measured);
      return direction < 0 || (length.kind == Measure::Kind::Length && length.bits < measure.bits);
    }
    const std::optional<std::int64_t> limit = subject_.integer_of(bound);
    const auto most = static_cast<std::int64_t>((std::uint64_t{1} << std::min(measure.bits, 63)) - 1);
    const std::int64_t least = measure.is_signed ? -most - 1 : 0;
    return limit && (direction > 0 ? *limit <= most - overshoot : *limit >= least + overshoot);
  }

  std::string counter_of(ValueId value) const { return subject_.name_of(offset_of(value)->counter); }

 private:
  std::optional<Offset> offset_of(ValueId id) const {
    const ir::Value& value = subject_[id];
    if (!subject_.is_inside(id) || subject_.measure_of(id).kind != Measure::Kind::Integer) {
      return std::nullopt;
    }
    if (value.op == Op::Phi && subject_.block_of(id) == loop_.header) {
      return Offset{id};
    }
    if (const ValueId cell = subject_.cell_read_by(id); cell != ir::none) {
      return content_of(cell, subject_.block_of(id), id);
    }
    const auto sum = as_if<ir::BinOp>(value);
    if (!sum || (sum->op != ir::Operator::Add && sum->op != ir::Operator::Subtract)) {
      return std::nullopt;
    }
    const std::optional<std::int64_t> amount = subject_.integer_of(sum->y);
    std::optional<Offset> offset = offset_of(sum->x);
    if (!offset || !amount || *amount > largest_step || *amount < -largest_step) {
      return std::nullopt;
    }
    offset->by += sum->op == ir::Operator::Add ? *amount : -*amount;
    return offset;
  }

  // It takes for granted what step_of() checks, that only the end of a round writes the cell.
  std::optional<Offset> content_of(ValueId cell, BlockId block, ValueId before) const {
    const ValueId write = subject_.last_write(cell, block, before);
    return write == ir::none                 ? Offset{cell}
           : subject_[write].op == Op::Store ? offset_of(as<ir::Store>(subject_[write]).value)
                                             : std::nullopt;
  }

  // What every round adds to a counter.
  std::optional<std::int64_t> step_of(ValueId counter) const {
    std::vector<std::optional<Offset>> ends;
    if (subject_.cell_at(counter) != ir::none) {
      const BlockId latch = loop_.latches[0];
      const auto writes_early = [&](ValueId id) {
        return subject_.cell_written_by(id) == counter && subject_.block_of(id) != latch;
      };
      if (!ends_each_round(latch) || std::ranges::any_of(subject_.instructions(loop_), writes_early)) {
        return std::nullopt;
      }
      ends.push_back(content_of(counter, latch, subject_.function.blocks[latch].end));
    } else {
      for (const BlockId latch : loop_.latches) {
        ends.push_back(offset_of(as<ir::Phi>(subject_[counter]).from(latch)));
      }
    }
    const bool agree = ends[0] && ends[0]->counter == counter && std::ranges::count(ends, ends[0]) == std::ssize(ends);
    return agree ? std::optional(ends[0]->by) : std::nullopt;
  }

  bool ends_each_round(BlockId latch) const {
    return loop_.latches.size() == 1 && subject_.flow.innermost(latch) == &loop_;
  }

  const Subject& subject_;
  const Loop& loop_;
};

std::string counted_by(const Subject& subject, const Test& test) {
  using enum ir::Operator;
  const auto comparison = as_if<ir::BinOp>(subject[test.condition]);
  if (!comparison || !ir::is_comparison(comparison->op) || comparison->op == Equal || comparison->op == NotEqual) {
    return {};
  }
  const ir::Operator stays = test.stays_if ? comparison->op : ir::negated(comparison->op);
  const bool strict = stays == Less || stays == Greater;
  const int direction = stays == Less || stays == LessEqual ? 1 : -1;
  const Counting counting(subject);
  for (const auto& [value, bound, towards] :
       {std::tuple(comparison->x, comparison->y, direction), std::tuple(comparison->y, comparison->x, -direction)}) {
    if (counting.reaches(value, bound, towards, strict)) {
      const std::string counter = counting.counter_of(value);
      return fmt::format("{} counts {} to {}", counter.starts_with("range") || counter[0] == '<' ? "it" : counter,
                         towards > 0 ? "up" : "down", subject.name_of(bound));
    }
  }
  return {};
}

std::string ranged_by(const Subject& subject, const Test& test) {
  const auto more = as_if<ir::Extract>(subject[test.condition]);
  if (!test.stays_if || !more || more->index != 0 || subject[more->tuple].op != Op::Next ||
      subject.block_of(more->tuple) != subject.loop.header) {
    return {};
  }
  const ValueId collection = as<ir::Range>(subject[as<ir::Next>(subject[more->tuple]).range]).collection;
  // Go may visit an entry that is added on the way.
  const auto adds = [&](ValueId id) {
    if (subject[id].op != Op::MapUpdate) {
      return false;
    }
    const ValueId map = as<ir::MapUpdate>(subject[id]).map;
    const auto key = as_if<ir::Extract>(subject[as<ir::MapUpdate>(subject[id]).key]);
    const bool is_another = map != collection && subject[map].op == Op::MakeMap && subject[collection].op == Op::Param;
    return subject.type_of(map).underlying == subject.type_of(collection).underlying && !is_another &&
           !(key && key->tuple == more->tuple && key->index == 1);
  };
  return std::ranges::any_of(subject.instructions(subject.loop), adds)
             ? ""
             : "it ranges over " + subject.name_of(collection);
}

bool may_crash(const Subject& subject, ValueId id) {
  const ir::Value& value = subject[id];
  if (value.op != Op::Index && value.op != Op::IndexAddr && value.op != Op::Slice) {
    return subject.returns(id) != Returns::Always;
  }
  return std::ranges::any_of(ir::uses_in(value), [&](const ir::Use& use) {
    return use.usage == ir::Usage::Base ? subject.measure_of(use.value).kind == Measure::Kind::Length
                                        : subject[use.value].op != Op::Const;
  });
}

std::string obstacle_behind(const Subject& subject, ValueId id, std::set<ValueId>& seen) {
  if (subject.is_invariant(id) || !seen.insert(id).second) {
    return {};
  }
  const ir::Value& value = subject[id];
  switch (value.op) {
    case Op::Receive:
    case Op::Select:
      return "its end depends on a channel";
    case Op::Next:
      return "it may add to the map that it ranges over";
    case Op::Call:
    case Op::Invoke:
      return fmt::format("its end depends on the call on line {}", value.line);
    case Op::Load:
      if (subject.cell_read_by(id) != ir::none) {
        return {};
      }
      [[fallthrough]];
    case Op::Lookup:
      return fmt::format("its end depends on {}, which may change in memory", subject.name_of(id));
    default:
      break;
  }
  for (const ValueId operand : value.uses()) {
    if (std::string obstacle = obstacle_behind(subject, operand, seen); !obstacle.empty()) {
      return obstacle;
    }
  }
  return {};
}

}  // namespace

std::optional<Judgement> judge_plain_loop(const Subject& subject) {
  const Loop& loop = subject.loop;
  const std::vector<Test> tests = tests_of(subject);
  if (tests.empty() &&
      std::ranges::none_of(subject.instructions(loop), [&](ValueId id) { return may_crash(subject, id); })) {
    return Judgement{.verdict = Verdict::Diverges, .reason = "it has no way out"};
  }
  for (const Test& test : tests) {
    if (test.block == loop.header || loop.latches == std::vector{test.block}) {
      if (std::string reason = counted_by(subject, test) + ranged_by(subject, test); !reason.empty()) {
        return Judgement{.verdict = Verdict::Terminates, .reason = std::move(reason)};
      }
    }
  }
  return std::nullopt;
}

std::string obstacle_in(const Subject& subject) {
  std::set<ValueId> seen;
  for (const Test& test : tests_of(subject)) {
    if (std::string obstacle = obstacle_behind(subject, test.condition, seen); !obstacle.empty()) {
      return obstacle;
    }
  }
  return {};
}

}  // namespace chanwatch::termination
