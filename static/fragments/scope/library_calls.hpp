#pragma once

#include "static/fragments/scope/calls.hpp"

namespace chanwatch::fragments {

// Says what a call of an intrinsic acts on and returns, and adds the calls that it makes.
void apply_intrinsic(CallResolver& calls, Heap& heap, Call& call, Target& target);

}  // namespace chanwatch::fragments
