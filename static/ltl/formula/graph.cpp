#include "static/ltl/formula/graph.hpp"

#include <algorithm>
#include <bit>

#include "base/components.hpp"

namespace chanwatch::ltl {

WideMarks packed(WideMarks marks, WideMarks chosen, std::uint32_t sets) {
  WideMarks result = first_marks(sets) & ~first_marks(std::popcount(chosen));
  for (int place = 0; chosen != 0; ++place, chosen &= chosen - 1) {
    result |= (marks >> std::countr_zero(chosen) & 1) << place;
  }
  return result;
}

std::size_t Graph::arc_count() const {
  std::size_t count = 0;
  for (const std::vector<Arc>& leaving : arcs) {
    count += leaving.size();
  }
  return count;
}

Components::Components(const Graph& graph, WideMarks avoided) : of(graph.arcs.size()) {
  std::vector<std::vector<std::uint32_t>> targets(graph.arcs.size());
  for (std::size_t state = 0; state < targets.size(); ++state) {
    for (const Arc& arc : graph.arcs[state]) {
      if ((arc.marks & avoided) == 0) {
        targets[state].push_back(arc.target);
      }
    }
  }
  for_each_component(
      targets.size(), [&](std::uint32_t state) -> const auto& { return targets[state]; },
      [&](std::span<const std::uint32_t> states) {
        for (const std::uint32_t state : states) {
          of[state] = all.size();
        }
        all.push_back({{states.begin(), states.end()}});
      });
  for (std::size_t state = 0; state < targets.size(); ++state) {
    for (const Arc& arc : graph.arcs[state]) {
      if ((arc.marks & avoided) == 0 && of[arc.target] == of[state]) {
        all[of[state]].has_cycle = true;
        all[of[state]].marks |= arc.marks;
      }
    }
  }
}

void join_parallel(std::vector<Arc>& arcs, Guards& guards) {
  const auto effect = [](const Arc& arc) { return std::pair(arc.target, arc.marks); };
  std::ranges::sort(arcs, {}, effect);
  for (std::size_t index = 1; index < arcs.size(); ++index) {
    if (effect(arcs[index - 1]) == effect(arcs[index])) {
      arcs[index].guard = guards.either(arcs[index].guard, std::exchange(arcs[index - 1].guard, no_letter));
    }
  }
  std::erase_if(arcs, [](const Arc& arc) { return arc.guard == no_letter; });
}

void redirect(Graph& graph, const std::vector<std::uint32_t>& replacements, Guards& guards) {
  for (std::vector<Arc>& arcs : graph.arcs) {
    for (Arc& arc : arcs) {
      arc.target = replacements[arc.target];
    }
    join_parallel(arcs, guards);
  }
  for (std::uint32_t& state : graph.initial) {
    state = replacements[state];
  }
  std::ranges::sort(graph.initial);
  graph.initial.erase(std::ranges::unique(graph.initial).begin(), graph.initial.end());
}

}  // namespace chanwatch::ltl
