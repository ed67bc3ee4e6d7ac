#pragma once

#include <span>
#include <vector>

#include "collector/heap/image.hpp"
#include "collector/snapshot/reach_graph.hpp"

namespace chanwatch {

// A blocked goroutine.
struct Holder {
  Words references;  // They include what it waits on.
  std::span<const WaitedObject> waits;
  std::uint64_t bytes = 0;  // Of its own, outside the heap's objects.
};

struct HeapGraph {
  ReachGraph reach;                      // Holder i is node i + 1.
  std::vector<ReachGraph::Node> waited;  // For each wait of each holder.
};

// All that the roots reach becomes node 0. Of the rest, an object gets a node of its own if it is waited on, or if two
// nodes lead to it. Any other is counted into a node that leads to it, so a large private heap stays one node. No
// object is scanned more than three times.
//
// A heap that is shared throughout would need a node for every object. So after `max_splits` have been taken out of
// other nodes, further sharing goes through a hub, which leads to every node that is shared. That adds paths, but none
// that lets a goroutine be released which otherwise could not be: those that can are explored first, and have a hub of
// their own.
HeapGraph build_graph(const HeapImage& image, std::span<const Words> roots, std::span<const Holder> holders,
                      std::size_t max_splits);

}  // namespace chanwatch
