#include "static/termination/plain.hpp"

#include <fmt/format.h>

#include <algorithm>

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
      const ir::Block& next = subject.function.blocks[block.next[way]];
      const bool is_unmatched = subject[next.end - 1].op == Op::Panic && subject[next.end - 1].line == 0;
      if (!subject.loop.contains(block.next[way]) && !is_unmatched) {
        tests.push_back({id, subject[block.end - 1].operands[0], way == 1});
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
    if (subject_.is_builtin(bound, "len")) {
      const Measure length = subject_.measure_of(subject_[bound].operands[1]);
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
    if (value.op == Op::Phi && subject_.nest.block_of(id) == loop_.header) {
      return Offset{id};
    }
    if (value.op == Op::Load && subject_.cell_at(value.operands[0]) != ir::none) {
      return content_of(subject_.cell_at(value.operands[0]), subject_.nest.block_of(id), id);
    }
    if (value.op != Op::BinOp || (value.texts[0] != "+" && value.texts[0] != "-")) {
      return std::nullopt;
    }
    const std::optional<std::int64_t> amount = subject_.integer_of(value.operands[1]);
    std::optional<Offset> offset = offset_of(value.operands[0]);
    if (!offset || !amount || *amount > largest_step || *amount < -largest_step) {
      return std::nullopt;
    }
    offset->by += value.texts[0] == "+" ? *amount : -*amount;
    return offset;
  }

  // It takes for granted what step_of() checks, that only the end of a round writes the cell.
  std::optional<Offset> content_of(ValueId cell, BlockId block, ValueId before) const {
    const ValueId write = subject_.last_write(cell, block, before);
    return write == ir::none                 ? Offset{cell}
           : subject_[write].op == Op::Store ? offset_of(subject_[write].operands[1])
                                             : std::nullopt;
  }

  // What every round adds to a counter.
  std::optional<std::int64_t> step_of(ValueId counter) const {
    std::vector<std::optional<Offset>> ends;
    if (subject_.cell_at(counter) != ir::none) {
      const BlockId latch = loop_.latches[0];
      const auto writes_early = [&](ValueId id) {
        return subject_.cell_written_by(id) == counter && subject_.nest.block_of(id) != latch;
      };
      if (!ends_each_round(latch) || std::ranges::any_of(subject_.instructions(loop_), writes_early)) {
        return std::nullopt;
      }
      ends.push_back(content_of(counter, latch, subject_.function.blocks[latch].end));
    } else {
      for (std::size_t way = 0; way < subject_[counter].operands.size(); ++way) {
        if (loop_.contains(subject_[counter].numbers[way])) {
          ends.push_back(offset_of(subject_[counter].operands[way]));
        }
      }
    }
    const bool agree = ends[0] && ends[0]->counter == counter && std::ranges::count(ends, ends[0]) == std::ssize(ends);
    return agree ? std::optional(ends[0]->by) : std::nullopt;
  }

  bool ends_each_round(BlockId latch) const {
    return loop_.latches.size() == 1 && subject_.nest.innermost(latch) == &loop_;
  }

  const Subject& subject_;
  const Loop& loop_;
};

std::string counted_by(const Subject& subject, const Test& test) {
  const ir::Value& comparison = subject[test.condition];
  if (comparison.op != Op::BinOp || (comparison.texts[0][0] != '<' && comparison.texts[0][0] != '>')) {
    return {};
  }
  const bool strict = (comparison.texts[0].size() == 1) == test.stays_if;
  const int direction = (comparison.texts[0][0] == '<') == test.stays_if ? 1 : -1;
  const Counting counting(subject);
  for (const int side : {0, 1}) {
    const ValueId value = comparison.operands[side];
    const ValueId bound = comparison.operands[1 - side];
    const int towards = side == 0 ? direction : -direction;
    if (counting.reaches(value, bound, towards, strict)) {
      const std::string counter = counting.counter_of(value);
      return fmt::format("{} counts {} to {}", counter.starts_with("range") || counter[0] == '<' ? "it" : counter,
                         towards > 0 ? "up" : "down", subject.name_of(bound));
    }
  }
  return {};
}

std::string ranged_by(const Subject& subject, const Test& test) {
  const ir::Value& more = subject[test.condition];
  if (!test.stays_if || more.op != Op::Extract || more.numbers[0] != 0 || subject[more.operands[0]].op != Op::Next ||
      subject.nest.block_of(more.operands[0]) != subject.loop.header) {
    return {};
  }
  const ValueId entry = more.operands[0];
  const ValueId collection = subject[subject[entry].operands[0]].operands[0];
  // Go may visit an entry that is added on the way.
  const auto adds = [&](ValueId id) {
    if (subject[id].op != Op::MapUpdate) {
      return false;
    }
    const ValueId map = subject[id].operands[0];
    const ir::Value& key = subject[subject[id].operands[1]];
    const bool is_another = map != collection && subject[map].op == Op::MakeMap && subject[collection].op == Op::Param;
    return subject.type_of(map).underlying == subject.type_of(collection).underlying && !is_another &&
           !(key.op == Op::Extract && key.operands[0] == entry && key.numbers[0] == 1);
  };
  return std::ranges::any_of(subject.instructions(subject.loop), adds)
             ? ""
             : "it ranges over " + subject.name_of(collection);
}

bool may_crash(const Subject& subject, ValueId id) {
  const ir::Value& value = subject[id];
  const bool indexes = value.op == Op::Index || value.op == Op::IndexAddr || value.op == Op::Slice;
  const bool varies =
      std::ranges::any_of(value.operands.begin() + (indexes ? 1 : 0), value.operands.end(),
                          [&](ValueId each) { return each != ir::none && subject[each].op != Op::Const; });
  return (indexes && (varies || subject.measure_of(value.operands[0]).kind == Measure::Kind::Length)) ||
         subject.returns(id) != Returns::Always;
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
      if (subject.cell_at(value.operands[0]) != ir::none) {
        return {};
      }
      [[fallthrough]];
    case Op::Lookup:
      return fmt::format("its end depends on {}, which may change in memory", subject.name_of(id));
    default:
      break;
  }
  for (const ValueId operand : value.operands) {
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
