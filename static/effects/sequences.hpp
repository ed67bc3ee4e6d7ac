#pragma once

#include <functional>

#include "static/go/ir.hpp"

// Go orders a statement's calls, receives and logical operators. The rest, such as reading a variable or indexing, may
// come at any time after its operands and before its use. The SSA shows only one of those orders.
namespace chanwatch::effects {

// One instruction of a sequence. Positions index that sequence.
struct Item {
  ir::ValueId id = ir::none;
  std::vector<ir::ValueId> events;  // The call or receive that it is, or those in the && or || that it begins.

  // If it floats, it may come before any event from `earliest` on, and must come before `deadline`.
  bool floats = false;
  std::size_t earliest = 0;
  std::size_t deadline = 0;
  std::vector<std::size_t> needs;
};

// A block, and those that carry on its last statement after a && or a ||.
using Sequence = std::vector<Item>;

// `matters` says whether a call can have any effect.
std::vector<Sequence> sequences_of(const ir::Program& program, const ir::Function& function,
                                   const std::function<bool(ir::ValueId)>& matters);

// Whether some statement is on both lines.
bool share_a_statement(const ir::Function& function, std::uint32_t line, std::uint32_t other);

}  // namespace chanwatch::effects
