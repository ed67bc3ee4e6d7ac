#pragma once

#include "static/fragments/translate/emitter.hpp"

namespace chanwatch::fragments {

void write_communication(Emitter& out, Spot at);  // A make, a send or a receive.
void write_select(Emitter& out, Spot at);

// Whether an operation on this has to be in the model: it may be one of the scope's own primitives, or is surely nil.
bool matters(Emitter& out, NodeId primitive, bool waits);

// Before Go 1.23, a tick that is in a timer's buffer outlives Stop and Reset. AfterFunc's timers have no buffer.
bool may_be_stale(Emitter& out, NodeId timer);

}  // namespace chanwatch::fragments
