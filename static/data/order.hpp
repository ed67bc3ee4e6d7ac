#pragma once

#include "static/data/uses.hpp"

namespace chanwatch::data {

// A block's needed values, in the order in which Go's compiler evaluates them. Go leaves open when `x + f()` reads x.
// The SSA reads it first, but the compiler makes a statement's calls and receives, and reads the rest as it needs them.
std::vector<ir::ValueId> evaluation_order(const ir::Program& program, const ir::Function& function, const Uses& uses,
                                          const ir::Block& block);

}  // namespace chanwatch::data
