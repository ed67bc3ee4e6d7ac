#pragma once

#include "static/fragments/translate/emitter.hpp"

// A slice is a length, and a record of references to its elements. The record has one more field, which says whether
// the place after the last element is taken.
namespace chanwatch::fragments {

inline constexpr std::int32_t longest_slice = 16;

void write_slice(Emitter& out, Spot at);  // A make, or a slice expression.
void write_append(Emitter& out, Spot at);

}  // namespace chanwatch::fragments
