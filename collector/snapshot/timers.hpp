#pragma once

#include <absl/container/flat_hash_set.h>

#include "collector/runtime/runtime_layout.hpp"
#include "collector/snapshot/memory.hpp"

namespace chanwatch {

// The timers in the heaps of all processors.
struct Timers {
  bool armed = false;   // One that is not the runtime's own.
  bool moving = false;  // One may be outside every heap for now: firing, or on its way to another heap.
  bool locked = false;  // A heap is being changed, perhaps by a goroutine.
  absl::flat_hash_set<Address> arguments;  // Of the armed ones. A timer that sends has its channel here.
};

Timers read_timers(const GoBinary& binary, const RuntimeLayout& layout, Memory& memory);

}  // namespace chanwatch
