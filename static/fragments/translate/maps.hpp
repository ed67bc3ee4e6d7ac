#pragma once

#include "static/fragments/translate/emitter.hpp"

// A map is a record with room for a few entries.
namespace chanwatch::fragments {

void write_map(Emitter& out, Spot at);  // A make, an update, a lookup, a built-in, or the start of a range.
void write_next(Emitter& out, Spot at);

}  // namespace chanwatch::fragments
