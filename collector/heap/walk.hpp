#pragma once

#include "collector/heap/copy.hpp"
#include "collector/heap/plain_memory.hpp"
#include "collector/heap/stack_maps.hpp"

namespace chanwatch {

// The runtime's own goroutines may be woken in ways that no address shows.
inline bool is_root(const Goroutine& goroutine) { return goroutine.wait == Wait::None || goroutine.system; }

// For another reader of the copy, who needs what a walk does not keep.
struct WalkHooks {
  PlainReader on_plain_memory;
  std::function<void()> before_blanking;  // Of the g's and the records that queue them.
};

// Fills in the snapshot's reach graph and the nodes of its goroutines, or else its reach_defect. It uses up the copy,
// and reads of the target only what the copy left to be scanned.
void walk_heap(HeapCopy& copy, StackMaps& maps, Snapshot& snapshot, const WalkHooks& hooks = {});

}  // namespace chanwatch
