#pragma once

#include "collector/heap/copy.hpp"
#include "collector/heap/stack_maps.hpp"

namespace chanwatch {

// The runtime's own goroutines may be woken in ways that no address shows.
inline bool is_root(const Goroutine& goroutine) { return goroutine.wait == Wait::None || goroutine.system; }

// Fills in the snapshot's reach graph and the nodes of its goroutines, or else its reach_defect. It uses up the copy,
// and reads of the target only what the copy left to be scanned.
void walk_heap(HeapCopy& copy, StackMaps& maps, Snapshot& snapshot);

}  // namespace chanwatch
