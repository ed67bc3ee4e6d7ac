#pragma once

#include <span>

#include "static/data/code.hpp"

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
  void move(Range to, std::vector<Range> from) { emit({Op::Move, to, std::move(from)}); }

  void require(Range truth, const char* complaint, bool fatal = false) {
    emit({.op = Op::Require, .in = {truth}, .number = fatal ? 1 : 0, .text = complaint});
  }
  void require_not_nil(Range pointer) { require(pointer.part(0), "nil pointer dereference"); }
  void require_not_negative(Range value, const char* complaint, bool fatal = false) {
    require(compute(Operator::AtMost, constant(0), value), complaint, fatal);
  }

  Routine& routine;
  std::int32_t file;
  std::uint32_t line;
};

}  // namespace chanwatch::data
