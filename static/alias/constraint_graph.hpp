#pragma once

#include <absl/container/flat_hash_set.h>

#include <deque>
#include <functional>
#include <queue>
#include <vector>

#include "static/alias/sparse_set.hpp"

namespace chanwatch::alias {

using NodeId = std::uint32_t;
using Location = std::uint32_t;
inline constexpr NodeId no_node = 0;  // Stands for a value that holds nothing of interest.

// Solves Andersen's inclusion constraints. A node is a set of locations, and each location has a node for its content.
// A value of several cells is a run of consecutive nodes, and an object is a run of consecutive locations.
//
// Only differences are propagated, in topological order, and cycles are collapsed whenever the work done since the
// last collapse outweighs the size of the graph. Constraints may be added at any time, from watchers too.
class ConstraintGraph {
 public:
  using Watcher = std::function<void(Location)>;

  ConstraintGraph();

  NodeId add_nodes(std::uint32_t count);  // no_node for a count of zero.
  Location add_locations(std::uint32_t count);
  NodeId content(Location location) const { return contents_[location]; }
  std::size_t node_count() const { return nodes_.size(); }

  void insert(NodeId node, Location location);
  void copy(NodeId to, NodeId from, std::uint32_t width = 1);
  void load(NodeId to, NodeId pointer, std::uint32_t offset, std::uint32_t width);
  void store(NodeId pointer, std::uint32_t offset, NodeId from, std::uint32_t width);
  void shift(NodeId to, NodeId pointer, std::uint32_t offset);
  // The watcher sees every member at least once, and only from within solve().
  void watch(NodeId node, Watcher watcher);

  void solve();
  const SparseSet& members(NodeId node) const { return nodes_[representative(node)].members; }
  NodeId representative(NodeId node) const;

 private:
  struct Rule {
    enum Kind : std::uint8_t { Load, Store, Shift, Watch } kind;
    std::uint32_t other;  // A node, or a watcher.
    std::uint32_t offset;
    std::uint32_t width;
  };
  struct Node {
    SparseSet members;
    SparseSet fresh;  // The members that its successors and rules have not seen.
    std::vector<NodeId> successors;
    std::vector<Rule> rules;
  };
  // A rule that must see members which its node passed on before it had the rule.
  struct Backlog {
    Rule rule;
    SparseSet members;
  };

  void add_rule(NodeId node, Rule rule);
  void add_edge(NodeId to, NodeId from);
  void absorb(NodeId node, const SparseSet& members);
  void apply(Rule rule, const SparseSet& members);
  void propagate(NodeId node);
  void collapse_cycles();
  void merge(std::vector<NodeId>::const_iterator first, std::vector<NodeId>::const_iterator end);

  std::deque<Node> nodes_;
  mutable std::vector<NodeId> parents_;
  std::vector<std::uint32_t> ranks_;
  std::vector<NodeId> contents_;
  std::deque<Watcher> watchers_;
  absl::flat_hash_set<std::uint64_t> edges_;
  std::vector<Backlog> backlog_;
  std::vector<NodeId> pending_;
  std::size_t work_ = 0;
};

}  // namespace chanwatch::alias
