#pragma once

#include "static/ltl/program/compiling/builder.hpp"

// Go does not say what capacity `append` gives, and it differs between releases and between the stack and the heap. So
// such a slice has `open_capacity`, and its array has only the elements that it is known to have. See Op::Reserve.
namespace chanwatch::data {

void lower_slice(Builder& b, ir::ValueId id);
void lower_append(Builder& b, ir::ValueId id);
Range capacity_of(Builder& b, Range slice);

}  // namespace chanwatch::data
