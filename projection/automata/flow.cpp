#include "projection/automata/flow.hpp"

#include <algorithm>

#include "base/graph_search.hpp"

namespace chanwatch {
namespace {

constexpr std::size_t most_explored = 2'000;
constexpr std::size_t most_shown = 40;
constexpr std::size_t most_transitions = 120;

class Explorer {
 public:
  explicit Explorer(const std::vector<FlowNode>& nodes) : nodes_(nodes) {}

  Chart explore(std::uint32_t entry) {
    chart_.start = state_before({entry});
    expand();
    // It may lie beyond the limit, or on a path that only a panic takes.
    for (std::uint32_t id = 0; id < nodes_.size() && !has_awaited(); ++id) {
      if (nodes_[id].awaited) {
        add_transitions(state_before({id}));
      }
    }
    return std::move(chart_);
  }

 private:
  using Actions = std::pair<std::vector<std::uint32_t>, bool>;  // And whether it may end.

  bool has_awaited() const { return std::ranges::any_of(chart_.transitions, &Chart::Transition::awaited); }

  std::uint32_t state_before(std::vector<std::uint32_t> first) {
    Actions actions;
    reachable_from(std::move(first), [&](std::uint32_t id, auto& open) {
      if (id >= nodes_.size()) {
        return;
      }
      actions.second = actions.second || nodes_[id].ends;
      if (nodes_[id].label.empty()) {
        open.insert(open.end(), nodes_[id].next.begin(), nodes_[id].next.end());
      } else {
        actions.first.push_back(id);
      }
    });
    std::ranges::sort(actions.first);
    const std::uint32_t state = states_.number_of(actions);
    chart_.may_end.resize(states_.size(), actions.second);
    return state;
  }

  void add_transitions(std::uint32_t from) {
    for (const std::uint32_t id : states_[from].first) {
      const FlowNode& node = nodes_[id];
      chart_.transitions.push_back({from, state_before(node.next), node.label, node.line, node.awaited});
    }
  }

  void expand() {
    for (std::uint32_t from = 0; from < states_.size() && chart_.transitions.size() < most_explored; ++from) {
      add_transitions(from);
    }
    chart_.truncated = chart_.transitions.size() >= most_explored;
  }

  const std::vector<FlowNode>& nodes_;
  Numbering<Actions> states_;
  Chart chart_;
};

Chart nearest_part(const Chart& whole) {
  std::set<std::uint32_t> kept;
  std::set<std::size_t> shown;
  const auto show = [&](std::size_t index) {
    const Chart::Transition& transition = whole.transitions[index];
    const std::size_t added = (kept.contains(transition.from) ? 0 : 1) + (kept.contains(transition.to) ? 0 : 1);
    if (kept.size() + added <= most_shown && shown.size() < most_transitions && shown.insert(index).second) {
      kept.insert({transition.from, transition.to});
    }
  };
  for (std::size_t before = SIZE_MAX; before != shown.size();) {
    before = shown.size();
    const std::set<std::uint32_t> reached(kept.begin(), kept.end());  // `show` adds to it.
    for (std::size_t index = 0; index < whole.transitions.size(); ++index) {
      const Chart::Transition& transition = whole.transitions[index];
      if (transition.awaited || reached.contains(transition.from) || reached.contains(transition.to)) {
        show(index);
      }
    }
  }
  const auto number = [&](std::uint32_t state) {
    return static_cast<std::uint32_t>(std::distance(kept.begin(), kept.find(state)));
  };
  Chart part{.truncated = whole.truncated || shown.size() < whole.transitions.size()};
  for (const std::uint32_t state : kept) {
    part.may_end.push_back(whole.may_end[state]);
  }
  if (kept.contains(*whole.start)) {
    part.start = number(*whole.start);
  }
  for (const std::size_t index : shown) {
    Chart::Transition& transition = part.transitions.emplace_back(whole.transitions[index]);
    transition.from = number(transition.from);
    transition.to = number(transition.to);
  }
  return part;
}

}  // namespace

std::optional<Chart> chart_of(const std::vector<FlowNode>& nodes, std::uint32_t entry, Position position) {
  Chart chart = nearest_part(Explorer(nodes).explore(entry));
  chart.position = std::move(position);
  return chart.transitions.empty() ? std::nullopt : std::optional(std::move(chart));
}

}  // namespace chanwatch
