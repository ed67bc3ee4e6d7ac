#pragma once

#include "static/fragments/scope/calls.hpp"

namespace chanwatch::fragments {

// Adds the calls that printing makes of its operands' String and Error methods. Where those are not sure, the operand
// escapes.
void apply_printing(CallResolver& calls, Heap& heap, const Call& call, Target& target);

}  // namespace chanwatch::fragments
