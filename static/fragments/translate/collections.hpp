#pragma once

#include "static/fragments/translate/emitter.hpp"

namespace chanwatch::fragments {

// A slice is a length, and a record of references to its elements. The record has one more field, which says whether
// the place after the last element is taken.
inline constexpr std::int32_t longest_slice = 16;

void write_slice(Emitter& out, Spot at);  // A make, or a slice expression.
void write_append(Emitter& out, Spot at);

// A map is a record with room for a few entries.
void write_map(Emitter& out, Spot at);  // A make, an update, a lookup, a built-in, or the start of a range.
void write_next(Emitter& out, Spot at);

}  // namespace chanwatch::fragments
