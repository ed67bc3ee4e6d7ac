#pragma once

#include <span>
#include <vector>

#include "collector/heap/image.hpp"
#include "collector/reach_graph.hpp"

namespace chanwatch {

// A blocked goroutine.
struct Holder {
  Words references;
  std::uint64_t bytes = 0;  // Of its own, outside the heap's objects.
};

struct HeapGraph {
  ReachGraph reach;                      // Holder i is node i + 1.
  std::vector<ReachGraph::Node> waited;  // For each waited-on address.
};

// Takes every word that falls within an object for a pointer to it. No object is scanned more than a few times.
//
// All that the roots reach becomes node 0. Of the rest, an object gets a node of its own if it is waited on, or if two
// nodes lead to it. Any other is counted into the one node that does, so a large private heap stays one node.
HeapGraph build_graph(const HeapImage& image, std::span<const Words> roots, std::span<const Holder> holders,
                      Words waited);

}  // namespace chanwatch
