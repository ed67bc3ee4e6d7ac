#pragma once

#include <span>

#include "static/ltl/program/code.hpp"

namespace chanwatch::data {

// Appends instructions and registers to a routine.
class Assembler {
 public:
  Assembler(Routine& target, std::int32_t first_file, std::uint32_t first_line)
      : routine(target), file(first_file), line(first_line) {}

  Range registers(std::span<const Cell> cells) {
    routine.cells.insert(routine.cells.end(), cells.begin(), cells.end());
    return {static_cast<std::uint32_t>(routine.cells.size() - cells.size()), static_cast<std::uint32_t>(cells.size())};
  }
  Range word(Cell cell = Cell::Wide) { return registers({&cell, 1}); }

  std::uint32_t here() const { return routine.code.size(); }

  // The reference lasts until the next instruction.
  Instruction& emit(Instruction instruction) {
    instruction.file = file;
    instruction.line = line;
    return routine.code.emplace_back(std::move(instruction));
  }

  // A request on memory that holds these cells.
  Instruction& access(Instruction instruction, std::span<const Cell> cells) {
    const bool writes = instruction.op != Op::Load && instruction.op != Op::AwaitZero && instruction.op != Op::Sleep;
    for (const Cell cell : cells) {
      instruction.footprint |= {Footprint::of(cell), writes ? Footprint::of(cell) : 0};
    }
    return emit(std::move(instruction));
  }

  Range constant(Word value, Cell cell = Cell::Wide) { return emit({Op::Constant, word(cell), {}, value}).out; }
  Range compute(Operator op, Range left, Range right, Integer type = {}) {
    return emit({.op = Op::Arithmetic, .out = word(), .in = {left, right}, .arithmetic = op, .integer = type}).out;
  }
  Range negate(Range truth) { return compute(Operator::Xor, truth, constant(1)); }
  Range offset(Range base, Range index, Word stride) {
    return emit({Op::Offset, word(routine.cells[base.at]), {base, index}, stride}).out;
  }
  Range choose(std::pair<Word, Word> bounds, ir::TypeId type) {
    return emit(
               {.op = Op::Choose, .out = word(), .in = {constant(bounds.first), constant(bounds.second)}, .type = type})
        .out;
  }
  Range either_way(const char* meaning) {
    return emit({.op = Op::Choose, .out = word(), .in = {constant(0), constant(1)}, .text = meaning}).out;
  }
  void move(Range to, std::vector<Range> from) { emit({Op::Move, to, std::move(from)}); }

  // Returns a jump, which set_target later aims at the instruction that comes next.
  std::uint32_t skip_unless(Range truth) {
    emit({Op::Branch, {}, {truth}});
    return here() - 1;
  }
  void set_target(std::uint32_t jump) { routine.code[jump].target = here(); }

  // Of two values of one type.
  Range equal(Range left, Range right, std::vector<std::uint32_t> empty_pointers, bool may_be_open) {
    const Range result =
        emit({.op = Op::Equal, .out = word(), .in = {left, right}, .empty_pointers = std::move(empty_pointers)}).out;
    if (may_be_open) {
      const std::uint32_t is_known = skip_unless(compute(Operator::AtMost, constant(either), result));
      move(result, {either_way("finds two pointers to values of no size equal, as Go may")});
      set_target(is_known);
    }
    return result;
  }

  void require(Range truth, const char* complaint, bool fatal = false) {
    if (postponed_panics != nullptr) {
      const std::uint32_t is_true = skip_unless(compute(Operator::AtMost, truth, constant(0), unsigned_word));
      postponed_panics->push_back(skip_unless(either_way("panics before the next call or receive, as Go may")));
      set_target(is_true);
    }
    emit({.op = Op::Require, .in = {truth}, .number = fatal ? 1 : 0, .text = complaint});
  }
  void require_not_nil(Range pointer) { require(pointer.part(0), "nil pointer dereference"); }
  void require_not_negative(Range value, const char* complaint, bool fatal = false) {
    require(compute(Operator::AtMost, constant(0), value), complaint, fatal);
  }

  Routine& routine;
  std::int32_t file;
  std::uint32_t line;
  std::vector<std::uint32_t>* postponed_panics =
      nullptr;  // If set, it gets the jumps that may be taken instead of one.
};

}  // namespace chanwatch::data
