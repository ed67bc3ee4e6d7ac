#pragma once

#include <cstdint>
#include <span>
#include <vector>

namespace chanwatch {

// Who can reach the objects that goroutines wait on. It over-approximates: a missing path is a fact, a path is not.
//
// Node 0 stands for all that the runtime's roots and the goroutines that are not blocked can reach. The other nodes
// are the blocked goroutines, and the memory that only they reach. A waited-on object has no edge to its waiters.
struct ReachGraph {
  using Node = std::uint32_t;
  static constexpr Node roots = 0;

  std::vector<std::uint32_t> edge_starts;  // Node n leads to edges[edge_starts[n] .. edge_starts[n + 1]).
  std::vector<Node> edges;
  std::vector<std::uint64_t> bytes;  // By node: the stack or heap memory that it stands for.

  bool empty() const { return bytes.empty(); }  // The heap was not walked.
  std::size_t size() const { return bytes.size(); }
  std::span<const Node> from(Node node) const {
    return {edges.data() + edge_starts[node], edges.data() + edge_starts[node + 1]};
  }
};

}  // namespace chanwatch
