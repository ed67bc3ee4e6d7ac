#pragma once

#include <span>

#include "collector/runtime/runtime_layout.hpp"
#include "collector/snapshot/memory.hpp"

namespace chanwatch {

// Fills in pprof labels, given where each goroutine has them. A set of labels never changes, and lasts as long as its
// goroutine stays parked, so this needs no pause. A set that cannot be read is left out.
void read_labels(const RuntimeLayout& layout, Memory& memory, std::span<const Address> sets, Snapshot& snapshot);

}  // namespace chanwatch
