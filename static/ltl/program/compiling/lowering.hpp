#pragma once

#include "static/ltl/program/compiling/compiler.hpp"

namespace chanwatch::data {

// Compiles one function. What the model lacks becomes an Op::Lost in its place.
void lower(Compiler& compiler, ir::FunctionId id, Routine& routine);

}  // namespace chanwatch::data
