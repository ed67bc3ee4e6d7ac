#pragma once

#include <z3++.h>

#include <deque>

#include "static/termination/subject.hpp"

namespace chanwatch::termination {

inline z3::expr magnitude(const z3::expr& value) { return z3::ite(value >= 0, value, -value); }

// What becomes of a signed 64-bit result that does not fit. Other integers always wrap.
enum class Overflow : std::uint8_t {
  Wraps,
  NotByCounting,  // Adding a small constant never gets there in a lifetime. Anything else wraps.
  Never,
};

// A number that a loop changes.
struct Variable {
  const Loop* loop;
  ir::ValueId source;  // A phi of the header, or a cell.
  std::string name;
  Measure measure;
  z3::expr now;    // As a round begins,
  z3::expr first;  // as the first did,
  z3::expr next;   // and as the next will.
};

// One that it reads and never changes.
struct Input {
  std::string name;
  Measure measure;
  z3::expr value;
};

// One round of a loop in linear integer arithmetic, with the way to it from the function's entry.
//
// Cutting each loop's back edges leaves no cycle. A header's variables are then free, and stand for any of its rounds.
// So is whatever the formulas cannot say, which makes them allow more than the program does, and never less.
class Round {
 public:
  Round(z3::context& context, const Subject& subject, Overflow overflow);

  z3::expr entered(const Loop& loop);  // The run gets to it.
  z3::expr running(const Loop& loop);  // Its variables mean something. Invariants are assumed only under this.
  z3::expr repeats(const Loop& loop);  // This round leads to another.
  z3::expr greatest(Measure measure) const;

  z3::expr_vector facts;  // The ranges of the free values.
  z3::expr leaves;        // This round leaves the subject's loop, if only by a panic.
  // Of the subject's loop and those inside it, as far as any branch depends on them.
  std::deque<Variable> variables;
  std::vector<Input> inputs;
  std::set<std::int64_t> bounds;  // The constants that the loop compares with,
  std::set<std::int64_t> steps;   // and those that it adds.

 private:
  z3::expr power(int bits) const;
  z3::expr least(Measure measure) const;
  z3::expr any(Measure measure);
  z3::expr wrap(const z3::expr& exact, Measure measure, bool counts = false) const;

  z3::expr reach(BlockId block);
  z3::expr completes(BlockId block);
  z3::expr completes_instruction(ir::ValueId id);
  z3::expr edge(BlockId from, BlockId to);
  z3::expr merge(const std::vector<BlockId>& from, BlockId to, ir::ValueId source);
  z3::expr at_start(BlockId block, ir::ValueId source);
  z3::expr content(ir::ValueId cell, BlockId block, ir::ValueId before);

  z3::expr number(ir::ValueId id);
  z3::expr read(ir::ValueId user, ir::ValueId id);
  z3::expr compute(ir::ValueId id);
  z3::expr constant(ir::ValueId id);
  z3::expr compare(ir::ValueId id);
  z3::expr arithmetic(ir::ValueId id);
  z3::expr divide(ir::ValueId id, const z3::expr& left, const z3::expr& right);
  z3::expr built_in(ir::ValueId id);
  z3::expr unknown(ir::ValueId id);

  z3::context& context_;
  const Subject& subject_;
  Overflow overflow_;
  int fresh_ = 0;
  std::map<ir::ValueId, z3::expr> numbers_;
  std::map<std::string, z3::expr> invariants_;
  std::map<BlockId, z3::expr> reached_;
  std::map<BlockId, z3::expr> completed_;
  std::map<std::pair<BlockId, ir::ValueId>, z3::expr> starts_;
};

}  // namespace chanwatch::termination
