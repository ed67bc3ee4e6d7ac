#pragma once

#include <algorithm>
#include <cstdint>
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

}  // namespace chanwatch
