#pragma once

#include "static/ltl/program/compiling/builder.hpp"

// The instructions on variables and their parts.
namespace chanwatch::data {

void lower_alloc(Builder& b, ir::ValueId id);
void lower_load(Builder& b, ir::ValueId id);
void lower_store(Builder& b, ir::ValueId address, Range value);
Range address_of_field(Builder& b, ir::ValueId id);
Range address_of_element(Builder& b, ir::ValueId id);
void lower_index(Builder& b, ir::ValueId id);

}  // namespace chanwatch::data
