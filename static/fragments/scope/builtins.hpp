#pragma once

#include "static/fragments/scope/calls.hpp"

// The constraints of Go's maps and built-in functions.
namespace chanwatch::fragments {

void constrain_map(const CallResolver& calls, Heap& heap, Spot at);  // It makes, updates, reads or ranges over one.
void constrain_builtin(Heap& heap, Spot at);                         // Any but close.

}  // namespace chanwatch::fragments
