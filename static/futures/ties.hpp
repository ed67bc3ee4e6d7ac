#pragma once

#include <map>

#include "report/finding.hpp"
#include "static/futures/spec.hpp"
#include "static/go/ir.hpp"

namespace chanwatch::futures {

// Where a parameter of a future gets its value.
struct Argument {
  ir::ValueId root = ir::none;  // A parameter or a captured variable. With none it is the constant.
  std::int64_t constant = 0;
  std::vector<std::string> fields;
  bool is_length = false;
};

// What a `//chanwatch:future` comment says.
struct Tie {
  ir::FunctionId function = ir::none;
  FutureId future = 0;
  std::vector<Argument> arguments;
  Position position;  // Of the function.
  std::string text;
};

using Ties = std::map<ir::FunctionId, Tie>;

// Reads the comments of the main module. Throws an Error that names the place of one that is wrong.
Ties find_ties(const ir::Program& program, const Spec& spec);

}  // namespace chanwatch::futures
