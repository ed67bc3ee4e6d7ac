#pragma once

#include "static/fragments/translate/emitter.hpp"

namespace chanwatch::fragments {

void write_call(Emitter& out, const Call& call);                      // Of each of its targets, in any mode.
std::vector<NodeId> inputs_of(const Emitter& out, const Call& call);  // What a go or defer statement evaluates at once.

}  // namespace chanwatch::fragments
