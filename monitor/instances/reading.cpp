#include <absl/container/flat_hash_set.h>

#include <algorithm>

#include "monitor/instances/objects.hpp"

// What the graph says that a cell holds now. This is where the layouts of Go's maps, channels and interfaces count.
namespace chanwatch::instances {
namespace {

constexpr std::uint32_t pointer_size = 8;
constexpr std::uint64_t largest_table = 48;
constexpr std::uint32_t largest_in_slot = 128;  // A map keeps a larger key or element behind a pointer.
constexpr std::uint32_t bucket_slots = 8;

Reference word_of(NodeId node, const ObjectGraph::Edge& edge) { return {node, edge.offset, edge.stride}; }

}  // namespace

Value Objects::read_word(const Reference& place, const slice::Cell& cell) {
  const ObjectGraph::Node& node = graph_.nodes[place.node];
  const bool is_interface = typing_.type(cell.type).kind == slice::Kind::Interface;
  const Reference word = place.moved(is_interface ? pointer_size : 0, 0);
  References found;
  bool is_certain = place.stride == 0 && (node.members == 1 || node.uniform);
  bool is_seen = false;
  agenda_.spend(node.edges.size() / 8);
  for (const ObjectGraph::Edge& edge : node.edges) {
    if (!may_overlap(word, 1, word_of(place.node, edge), 1)) {
      continue;
    }
    const std::size_t before = found.size();
    const bool is_exact = place.stride == 0 && edge.stride == 0;
    typing_.add_leaves(cell.type, place.node, edge, found);
    // The model does not have the type that the interface says it holds.
    if (is_interface && is_exact && edge.type != 0 && !edge.doubtful && !typing_.knows(edge.type) &&
        node.members == 1) {
      lose(edge.to.node);
    }
    is_seen = true;
    is_certain = is_certain && is_exact && found.size() > before;
  }
  if (is_seen && is_certain) {
    return sets_.of(found);
  }
  const std::optional<bool> is_nil =
      place.stride == 0 ? node.contents.is_zero(place.offset, pointer_size) : std::nullopt;
  return sets_.of(found, !is_nil ? Value::any : *is_nil ? 0 : Value::non_zero);
}

std::vector<NodeId> Objects::storage_of(NodeId map, slice::TypeId type) const {
  std::vector<NodeId> storage;
  absl::flat_hash_set<NodeId> seen;
  const auto add = [&](NodeId node) {
    if (seen.insert(node).second) {
      storage.push_back(node);
    }
  };
  const auto slot = [&](slice::TypeId part) {
    return typing_.type(part).size > largest_in_slot ? pointer_size : typing_.type(part).size;
  };
  const slice::Type& whole = typing_.type(type);
  const std::uint32_t bucket = bucket_slots * (1 + slot(whole.key) + slot(whole.element)) + pointer_size;
  // A frame with no map has both the header and the storage of a small map.
  if (typing_.has_no_layout(map)) {
    add(map);
  }
  for (const ObjectGraph::Edge& first : graph_.nodes[map].edges) {
    add(first.to.node);
    if (graph_.swiss_maps) {
      // That was a group, or else a directory of tables of groups.
      for (const ObjectGraph::Edge& table : graph_.nodes[first.to.node].edges) {
        for (const ObjectGraph::Edge& groups : graph_.nodes[table.to.node].edges) {
          if (graph_.nodes[table.to.node].size <= largest_table) {
            add(groups.to.node);
          }
        }
      }
      continue;
    }
    // A bucket ends with a pointer to the next.
    absl::flat_hash_set<Reference> chained;
    for (References open{reference_to(first.to)}; !open.empty();) {
      const Reference start = open.back();
      open.pop_back();
      for (const ObjectGraph::Edge& edge : graph_.nodes[start.node].edges) {
        if (may_overlap(start.moved(bucket - pointer_size, bucket), 1, word_of(start.node, edge), 1) &&
            chained.insert(reference_to(edge.to)).second) {
          add(edge.to.node);
          open.push_back(reference_to(edge.to));
        }
      }
    }
  }
  if (std::max(typing_.type(whole.key).size, typing_.type(whole.element).size) > largest_in_slot) {
    for (const NodeId node : std::vector(storage)) {
      for (const ObjectGraph::Edge& edge : graph_.nodes[node].edges) {
        add(edge.to.node);
      }
    }
  }
  return storage;
}

// A sync.Pool or a sync.Map has nothing but interfaces in it, and plain pointers on the way to them.
void Objects::add_kept(const Reference& place, std::uint32_t size, References& found) {
  absl::flat_hash_set<NodeId> seen;
  std::vector<NodeId> open;
  const auto take = [&](const ObjectGraph::Edge& edge) {
    agenda_.spend();
    if (edge.type != 0) {
      typing_.add_leaves(0, place.node, edge, found);
    }
    if ((edge.type == 0 || edge.doubtful) && graph_.nodes[edge.to.node].code == 0 && seen.insert(edge.to.node).second) {
      open.push_back(edge.to.node);
    }
  };
  for (const ObjectGraph::Edge& edge : graph_.nodes[place.node].edges) {
    if (may_overlap(place, size, word_of(place.node, edge), 1)) {
      take(edge);
    }
  }
  while (!open.empty()) {
    const NodeId node = open.back();
    open.pop_back();
    std::ranges::for_each(graph_.nodes[node].edges, take);
  }
}

Value Objects::read_behind(const Reference& place, const slice::Cell& cell) {
  References found;
  if ((cell.flags & slice::Cell::InMap) != 0) {
    for (const NodeId node : storage_of(place.node, cell.whole)) {
      for (const ObjectGraph::Edge& edge : graph_.nodes[node].edges) {
        agenda_.spend();
        typing_.add_leaves(cell.type, node, edge, found);
      }
    }
  } else if ((cell.flags & slice::Cell::InChannel) != 0) {
    for (const ObjectGraph::Edge& edge : graph_.nodes[place.node].edges) {
      if (may_overlap({place.node, graph_.channel.buffer}, 1, word_of(place.node, edge), 1)) {
        const Value buffered = read_word(reference_to(edge.to).moved(cell.offset, cell.stride), cell);
        std::ranges::copy(sets_.members(buffered), std::back_inserter(found));
      }
    }
  } else {
    add_kept(place, typing_.type(cell.type).size, found);
  }
  return sets_.of(found, Value::any);
}

}  // namespace chanwatch::instances
