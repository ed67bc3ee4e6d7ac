#pragma once

#include "static/ltl/program/compiling/builder.hpp"

namespace chanwatch::data {

void lower_call(Builder& b, ir::ValueId id);           // Of any kind, in any mode.
void lower_communication(Builder& b, ir::ValueId id);  // A send, a receive or a select.

}  // namespace chanwatch::data
