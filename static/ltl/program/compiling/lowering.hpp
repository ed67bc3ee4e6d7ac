#pragma once

#include "static/ltl/program/compiling/builder.hpp"

namespace chanwatch::data {

// Compiles one function. What the model lacks becomes an Op::Lost in its place.
void lower(Compiler& compiler, ir::FunctionId id, Routine& routine);

// Any instruction but an If or a Jump. Throws Unsupported if the model lacks it.
void lower_instruction(Builder& b, ir::ValueId id);

void lower_call(Builder& b, ir::ValueId id);           // Of any kind, in any mode.
void lower_communication(Builder& b, ir::ValueId id);  // A send, a receive or a select.

}  // namespace chanwatch::data
