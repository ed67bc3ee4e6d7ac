#pragma once

#include <optional>
#include <vector>

#include "static/go/ir.hpp"

// The variables that SSA leaves in memory, because a closure captures them.
namespace chanwatch::termination {

// For each value that is the address of a cell, the cell; for others, none. A cell is a variable that nothing writes
// but this function's own Store instructions. The copies that Go makes of a loop variable for each round are one cell.
std::vector<ir::ValueId> find_cells(const ir::Program& program, const ir::Function& function);

struct Captured {
  bool is_fixed = false;                // Nothing assigns it once the closure is made.
  std::optional<std::int64_t> integer;  // If it is fixed at a constant.
};

Captured analyse_capture(const ir::Program& program, ir::FunctionId function, ir::ValueId capture);

}  // namespace chanwatch::termination
