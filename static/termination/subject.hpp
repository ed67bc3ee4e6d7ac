#pragma once

#include <optional>
#include <set>

#include "static/go/control_flow.hpp"
#include "static/go/instructions.hpp"
#include "static/termination/termination.hpp"

namespace chanwatch::termination {

using ir::BlockId;
using ir::Loop;

// The number that stands for a value: an integer's own, 0 or 1 for a bool, and a slice's or a string's length.
struct Measure {
  enum class Kind : std::uint8_t { None, Integer, Flag, Length };

  Kind kind = Kind::None;
  int bits = 0;  // Without the sign.
  bool is_signed = false;

  bool is_wide_signed() const { return is_signed && bits == 63; }
};

enum class Returns : std::uint8_t { Always, Maybe, Never };

// One loop, and what can be told of the values around it without arithmetic.
class Subject {
 public:
  Subject(const ir::Program& whole, ir::FunctionId id, const ir::ControlFlow& control, const Loop& judged,
          const Options& given);

  const ir::Value& operator[](ir::ValueId id) const { return function.values[id]; }
  const ir::Type& type_of(ir::ValueId id) const { return program.types[function.values[id].type]; }
  Measure measure_of(ir::ValueId id) const;
  Measure measure_at(ir::ValueId address) const;
  ir::ValueId measured_by(ir::ValueId id) const;                 // The x of len(x), or none.
  std::optional<std::int64_t> integer_of(ir::ValueId id) const;  // If it is known.

  std::vector<ir::ValueId> instructions(const Loop& of) const;
  BlockId block_of(ir::ValueId id) const { return ir::block_of(function, id); }
  std::vector<BlockId> entries(BlockId block) const;  // Its predecessors, but no latch.
  bool is_inside(ir::ValueId id) const { return loop.contains(block_of(id)); }
  bool is_invariant(ir::ValueId id) const;     // The same in every round.
  std::string spelling(ir::ValueId id) const;  // Two invariant values that are spelt alike are equal.

  // See find_cells().
  ir::ValueId cell_at(ir::ValueId address) const { return cells_[address]; }
  ir::ValueId cell_read_by(ir::ValueId id) const;
  ir::ValueId cell_written_by(ir::ValueId id) const;  // A Store, or the Alloc that zeroes it.
  bool writes(const Loop& in, ir::ValueId cell) const;
  ir::ValueId last_write(ir::ValueId cell, BlockId block, ir::ValueId before) const;

  Returns returns(ir::ValueId id) const;  // Always, unless it is a call that may end the goroutine or the process.
  std::string name_of(ir::ValueId id, int depth = 0) const;

  const ir::Program& program;
  const ir::Function& function;
  const ir::ControlFlow& flow;
  const Loop& loop;
  const Options& options;

 private:
  Measure measure(ir::TypeId id) const;
  bool is_invariant_load(ir::ValueId load) const;
  Returns returns(const ir::Function& caller, const ir::Value& call, std::set<ir::FunctionId>& seen) const;

  ir::FunctionId id_;
  std::vector<ir::ValueId> cells_;
  mutable std::map<ir::ValueId, bool> invariant_;
};

// Judges the loops whose form settles it: counted loops, range loops, and those with no way out.
std::optional<Judgement> judge_plain_loop(const Subject& subject);

// What a loop's end depends on that arithmetic cannot follow, as a clause. Empty if there is no such thing.
std::string obstacle_in(const Subject& subject);

// Judges a loop with Z3. It never throws, and its effort is bounded by counts, so the answer does not depend on load.
// An unknown verdict has no reason if neither a ranking function nor an endless run was found.
Judgement prove(const Subject& subject);

}  // namespace chanwatch::termination
