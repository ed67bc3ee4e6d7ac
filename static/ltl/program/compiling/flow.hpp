#pragma once

#include <map>
#include <set>

#include "static/ltl/program/code.hpp"

namespace chanwatch::data {

// The routines that a call of each selector may enter.
using Methods = std::map<ir::SelectorId, std::set<std::uint32_t>>;

// Completes the code with what follows from all of it: which routines are black boxes, which registers are live, and
// what may still be touched from each instruction on.
void analyse_flow(Code& code, const Methods& methods, bool black_boxes);

}  // namespace chanwatch::data
