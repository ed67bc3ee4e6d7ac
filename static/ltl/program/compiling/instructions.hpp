#pragma once

#include "static/ltl/program/compiling/builder.hpp"

namespace chanwatch::data {

// Any instruction but an If or a Jump. Throws Unsupported if the model lacks it.
void lower_instruction(Builder& b, ir::ValueId id);

}  // namespace chanwatch::data
