#pragma once

#include <algorithm>
#include <cstdint>
#include <functional>
#include <span>
#include <vector>

namespace chanwatch {

// Tarjan's strongly connected components of the nodes [0, count), each after all that it leads to. It keeps its own
// stack, as these graphs are deep.
template <typename Successors, typename Visit>
void for_each_component(std::size_t count, Successors successors_of, Visit visit) {
  constexpr std::uint32_t unseen = 0;
  constexpr std::uint32_t done = ~std::uint32_t{0};
  struct Frame {
    std::uint32_t node;
    std::uint32_t depth;  // Its place in `open`, from one.
    std::uint32_t next;
  };
  std::vector<std::uint32_t> low(count, unseen);
  std::vector<std::uint32_t> open;
  std::vector<Frame> path;
  const auto enter = [&](std::uint32_t node) {
    open.push_back(node);
    low[node] = static_cast<std::uint32_t>(open.size());
    path.push_back({node, low[node], 0});
  };
  for (std::uint32_t root = 0; root < count; ++root) {
    if (low[root] == unseen) {
      enter(root);
    }
    while (!path.empty()) {
      Frame& frame = path.back();
      const auto& successors = successors_of(frame.node);
      if (frame.next < successors.size()) {
        const std::uint32_t successor = successors[frame.next];
        if (low[successor] == unseen) {
          enter(successor);
        } else {
          low[frame.node] = std::min(low[frame.node], low[successor]);
          ++frame.next;
        }
        continue;
      }
      if (low[frame.node] == frame.depth) {
        const auto component = std::span<const std::uint32_t>(open).subspan(frame.depth - 1);
        visit(component);
        for (const std::uint32_t member : component) {
          low[member] = done;
        }
        open.resize(frame.depth - 1);
      }
      path.pop_back();
    }
  }
}

// Numbers the strongly connected components from one, given each node's successors. A node on no cycle gets zero.
template <typename Successors>
std::vector<std::uint32_t> number_cycles(const std::vector<Successors>& successors) {
  std::vector<std::uint32_t> cycle(successors.size());
  std::uint32_t count = 0;
  for_each_component(
      successors.size(), [&](std::uint32_t node) -> const auto& { return successors[node]; },
      [&](std::span<const std::uint32_t> members) {
        const auto is_first = [&](std::uint32_t node) { return node == members[0]; };
        if (members.size() > 1 || std::ranges::any_of(successors[members[0]], is_first)) {
          ++count;
          for (const std::uint32_t member : members) {
            cycle[member] = count;
          }
        }
      });
  return cycle;
}

// Marks the nodes in `open`, and all that they lead to.
template <typename Node, typename Id, typename SuccessorsOf = std::identity>
std::vector<bool> reached_from(const std::vector<Node>& nodes, std::vector<Id> open, SuccessorsOf successors_of = {}) {
  std::vector<bool> reached(nodes.size());
  while (!open.empty()) {
    const Id id = open.back();
    open.pop_back();
    if (!reached[id]) {
      reached[id] = true;
      const auto& successors = std::invoke(successors_of, nodes[id]);
      open.insert(open.end(), successors.begin(), successors.end());
    }
  }
  return reached;
}

}  // namespace chanwatch
