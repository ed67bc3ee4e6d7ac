#pragma once

#include <vector>

#include "collector/snapshot/reach_graph.hpp"

namespace chanwatch::test {

// Adds to `reached` the node and all that it leads to.
inline void spread(const ReachGraph& graph, ReachGraph::Node from, std::vector<bool>& reached) {
  reached.resize(graph.size());
  for (std::vector<ReachGraph::Node> open{from}; !open.empty();) {
    const ReachGraph::Node node = open.back();
    open.pop_back();
    if (reached.at(node)) continue;
    reached[node] = true;
    open.insert(open.end(), graph.from(node).begin(), graph.from(node).end());
  }
}

inline std::vector<bool> reached_from(const ReachGraph& graph, ReachGraph::Node from) {
  std::vector<bool> reached;
  spread(graph, from, reached);
  return reached;
}

}  // namespace chanwatch::test
