#pragma once

#include <iosfwd>

#include "static/checker/checker.hpp"
#include "static/ltl/program/running/stepper.hpp"

namespace chanwatch::data {

// What atoms can name in the main module, then the functions that are black boxes.
void list_variables(std::ostream& out, const Model& model);

// The state space, for Graphviz. Throws Error if it has more states than the limit, or by default 500.
void write_dot(std::ostream& out, const Model& model, Reduction reduction, checker::Options options);

}  // namespace chanwatch::data
