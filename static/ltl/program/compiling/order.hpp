#pragma once

#include "static/ltl/program/compiling/uses.hpp"

namespace chanwatch::data {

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

}  // namespace chanwatch::data
