#pragma once

#include "collector/locks/routines.hpp"

namespace chanwatch::locks {

// A call, in the terms of the function that makes it.
struct Call {
  Call(const Routines& routines, const Flow& flow, const Block& block);
  // Of a closure, whose captures may be in the slots at `block`. With no block it is one that exists in memory.
  Call(Routines& routines, const Flow& flow, Value closure, const Block* block);

  Value translate(Terms& terms, Value of_callee) const;  // Unknown, if it is the callee's own.
  Call forward(Routines& routines, const Effect& effect) const;

  const CompiledFunction* callee = nullptr;  // If the binary alone says.
  Value code;
  Arguments arguments;
  const Slots* slots = nullptr;
  Value callee_frame;
  Origin origin;
  Pc after;
};

// Goes through the forwarders that it calls, such as the wrapper of `defer locker.Unlock()`.
Call without_forwarders(Routines& routines, const Flow& flow, Call call);

Value deferred_closure(Routines& routines, const Block& block);  // Of a defer statement's call of the runtime.

// The closures that a frame has made or names, among which are its open-coded defers.
std::vector<Value> closures_in(Routines& routines, const Flow& flow, const Block& block);

}  // namespace chanwatch::locks
