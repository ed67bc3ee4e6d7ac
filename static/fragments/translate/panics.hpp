#pragma once

#include "static/fragments/translate/emitter.hpp"

// What a recover may meet.
namespace chanwatch::fragments {

// Whether a panic here would be recovered by an instance that has something to do with primitives.
bool panics_matter(const Emitter& out);

void write_possible_panic(Emitter& out, Spot at);  // The panic that the instruction may raise.
void start_panic(Emitter& out, Spot at);
void write_panic(Emitter& out, Spot at);  // One that has started, here or in a callee.

}  // namespace chanwatch::fragments
