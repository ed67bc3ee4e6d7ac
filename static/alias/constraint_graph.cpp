#include "static/alias/constraint_graph.hpp"

#include <algorithm>
#include <utility>

#include "base/components.hpp"

namespace chanwatch::alias {

ConstraintGraph::ConstraintGraph() { add_nodes(1); }

NodeId ConstraintGraph::add_nodes(std::uint32_t count) {
  const auto first = static_cast<NodeId>(nodes_.size());
  for (NodeId node = first; node < first + count; ++node) {
    nodes_.emplace_back();
    parents_.push_back(node);
    ranks_.push_back(node);
  }
  return count == 0 ? no_node : first;
}

Location ConstraintGraph::add_locations(std::uint32_t count) {
  const auto first = static_cast<Location>(contents_.size());
  const NodeId nodes = add_nodes(count);
  for (std::uint32_t cell = 0; cell < count; ++cell) {
    contents_.push_back(nodes + cell);
  }
  return first;
}

NodeId ConstraintGraph::representative(NodeId node) const {
  while (parents_[node] != node) {
    node = parents_[node] = parents_[parents_[node]];
  }
  return node;
}

void ConstraintGraph::insert(NodeId node, Location location) {
  if (node != no_node && !members(node).contains(location)) {
    absorb(representative(node), SparseSet(location));
  }
}

void ConstraintGraph::copy(NodeId to, NodeId from, std::uint32_t width) {
  if (to == no_node || from == no_node) {
    return;
  }
  for (std::uint32_t cell = 0; cell < width; ++cell) {
    add_edge(representative(to + cell), representative(from + cell));
  }
}

void ConstraintGraph::load(NodeId to, NodeId pointer, std::uint32_t offset, std::uint32_t width) {
  if (to != no_node && width > 0) {
    add_rule(pointer, {Rule::Load, to, offset, width});
  }
}

void ConstraintGraph::store(NodeId pointer, std::uint32_t offset, NodeId from, std::uint32_t width) {
  if (from != no_node && width > 0) {
    add_rule(pointer, {Rule::Store, from, offset, width});
  }
}

void ConstraintGraph::shift(NodeId to, NodeId pointer, std::uint32_t offset) {
  if (offset == 0) {
    copy(to, pointer);
  } else if (to != no_node) {
    add_rule(pointer, {Rule::Shift, to, offset, 0});
  }
}

void ConstraintGraph::watch(NodeId node, Watcher watcher) {
  watchers_.push_back(std::move(watcher));
  add_rule(node, {Rule::Watch, static_cast<std::uint32_t>(watchers_.size() - 1), 0, 0});
}

void ConstraintGraph::add_rule(NodeId node, Rule rule) {
  if (node == no_node) {
    return;
  }
  Node& target = nodes_[representative(node)];
  target.rules.push_back(rule);
  if (SparseSet missed = target.members.without(target.fresh); !missed.empty()) {
    backlog_.push_back({rule, std::move(missed)});
  }
}

void ConstraintGraph::add_edge(NodeId to, NodeId from) {
  ++work_;
  if (to != from && edges_.insert(std::uint64_t{from} << 32 | to).second) {
    nodes_[from].successors.push_back(to);
    absorb(to, nodes_[from].members);
  }
}

void ConstraintGraph::absorb(NodeId node, const SparseSet& members) {
  work_ += 1 + members.words() / 8;
  Node& target = nodes_[node];
  const SparseSet added = members.without(target.members);
  if (added.empty()) {
    return;
  }
  if (target.fresh.empty()) {
    pending_.push_back(node);
  }
  target.members.unite(added);
  target.fresh.unite(added);
}

void ConstraintGraph::apply(Rule rule, const SparseSet& members) {
  members.for_each([&](Location location) {
    switch (rule.kind) {
      case Rule::Load:
        return copy(rule.other, contents_[location + rule.offset], rule.width);
      case Rule::Store:
        return copy(contents_[location + rule.offset], rule.other, rule.width);
      case Rule::Shift:
        return insert(rule.other, location + rule.offset);
      case Rule::Watch:
        return watchers_[rule.other](location);
    }
  });
}

void ConstraintGraph::propagate(NodeId node) {
  Node& source = nodes_[node];
  const SparseSet fresh = std::exchange(source.fresh, {});
  if (fresh.empty()) {
    return;
  }
  for (const NodeId successor : source.successors) {
    absorb(successor, fresh);
  }
  // Rules that are added meanwhile get these members through the backlog.
  for (std::size_t index = 0, count = source.rules.size(); index < count; ++index) {
    apply(source.rules[index], fresh);
  }
}

// Each sweep visits the changed nodes in topological order. A node that changes behind the sweep waits for the next.
void ConstraintGraph::solve() {
  using Ranked = std::pair<std::uint32_t, NodeId>;
  std::priority_queue<Ranked, std::vector<Ranked>, std::greater<>> sweep;
  std::vector<NodeId> behind;
  while (!pending_.empty() || !backlog_.empty()) {
    while (!backlog_.empty()) {
      for (const Backlog& missed : std::exchange(backlog_, {})) {
        apply(missed.rule, missed.members);
      }
    }
    if (work_ > 2 * (nodes_.size() + edges_.size())) {
      collapse_cycles();
    }
    for (std::uint32_t position = 0;;) {
      for (const NodeId node : pending_) {
        if (ranks_[node] >= position) {
          sweep.emplace(ranks_[node], node);
        } else {
          behind.push_back(node);
        }
      }
      pending_.clear();
      if (sweep.empty()) {
        break;
      }
      const auto [rank, node] = sweep.top();
      sweep.pop();
      position = rank + 1;
      propagate(node);
    }
    pending_.swap(behind);
  }
}

void ConstraintGraph::collapse_cycles() {
  auto rank = static_cast<std::uint32_t>(nodes_.size());
  std::vector<std::vector<NodeId>> cycles;
  for_each_component(
      nodes_.size(), [&](NodeId node) -> const std::vector<NodeId>& { return nodes_[node].successors; },
      [&](std::span<const NodeId> component) {
        ranks_[component.front()] = --rank;
        if (component.size() > 1) {
          cycles.emplace_back(component.begin(), component.end());
        }
      });
  for (const std::vector<NodeId>& cycle : cycles) {
    merge(cycle.begin(), cycle.end());
  }
  pending_.clear();
  edges_.clear();
  for (NodeId id = 0; id < nodes_.size(); ++id) {
    Node& node = nodes_[id];
    for (NodeId& successor : node.successors) {
      successor = representative(successor);
    }
    std::erase_if(node.successors,
                  [&](NodeId to) { return to == id || !edges_.insert(std::uint64_t{id} << 32 | to).second; });
    if (!node.fresh.empty()) {
      pending_.push_back(id);
    }
  }
  work_ = 0;
}

// The merged node takes as fresh whatever any of its parts had not passed on.
void ConstraintGraph::merge(std::vector<NodeId>::const_iterator first, std::vector<NodeId>::const_iterator end) {
  Node merged;
  std::for_each(first, end, [&](NodeId part) { merged.members.unite(nodes_[part].members); });
  std::for_each(first, end, [&](NodeId part) {
    const Node old = std::exchange(nodes_[part], {});
    merged.fresh.unite(old.fresh);
    merged.fresh.unite(merged.members.without(old.members));
    merged.successors.insert(merged.successors.end(), old.successors.begin(), old.successors.end());
    merged.rules.insert(merged.rules.end(), old.rules.begin(), old.rules.end());
    parents_[part] = *first;
  });
  nodes_[*first] = std::move(merged);
}

}  // namespace chanwatch::alias
