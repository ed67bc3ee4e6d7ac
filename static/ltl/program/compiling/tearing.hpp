#pragma once

#include "static/ltl/program/compiling/builder.hpp"

// A struct, an array or a run of elements is read or written in one step, which is true enough until another goroutine
// stands at an access that races with it. The search may then go to the request's `target`, which does it part by part.
// That finds violations, but Go has still more orders, so the parts are Unordered.
namespace chanwatch::data {

void load_or_store(Builder& b, Instruction whole);
void copy_elements(Builder& b, Range to, Range from, Range count, ir::TypeId element);

}  // namespace chanwatch::data
