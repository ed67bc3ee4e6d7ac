#pragma once

#include <string>
#include <vector>

#include "static/go/ir.hpp"

namespace chanwatch::ir {

// Each way in which the program breaks what the analyses assume of the IR. A fault in code names its function and
// value, and the function's listing follows the last one.
std::vector<std::string> check_sanity(const Program& program);

std::string listing(const Program& program, const Function& function);

}  // namespace chanwatch::ir
