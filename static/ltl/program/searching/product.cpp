// The product of a space and an automaton is numbered breadth first, which gives short prefixes, and Tarjan's algorithm
// then finds its components. One is accepting if its edges have every mark.
//
// Under weak fairness, a goroutine that never moves in a component must be unable to in one of its states, and no two
// such goroutines may be ready to meet. A cycle through all of a component is as fair as any within it, so no component
// has to be taken apart.
#include "static/ltl/program/searching/product.hpp"

#include <algorithm>

#include "base/components.hpp"
#include "base/graph_search.hpp"
#include "static/ltl/formula/graph.hpp"

namespace chanwatch::data {
namespace {

using NodeId = std::uint32_t;
constexpr NodeId no_node = ~NodeId{0};
constexpr std::uint32_t no_component = ~std::uint32_t{0};
constexpr std::size_t nodes_between_looks = 1 << 14;
constexpr std::size_t bytes_to_judge_a_node = 28;

// For each state of the automaton, its component if that can accept a run of these letters.
std::vector<std::uint32_t> accepting_components(const ltl::Automaton& automaton, std::span<const ltl::Letter> letters) {
  ltl::Graph graph;
  graph.arcs.resize(automaton.edges.size());
  reachable_from(automaton.initial, [&](std::uint32_t state, auto& work) {
    for (const ltl::Edge& edge : automaton.edges[state]) {
      if (std::ranges::any_of(letters, [&](ltl::Letter letter) { return edge.allows(letter); })) {
        graph.arcs[state].push_back({ltl::any_letter, edge.target, edge.marks});
        work.push_back(edge.target);
      }
    }
  });
  ltl::Components components(graph);
  for (std::uint32_t& id : components.of) {
    id = components.all[id].has_cycle && components.all[id].marks == automaton.all_marks() ? id : no_component;
  }
  return std::move(components.of);
}

class Product {
 public:
  Product(Space& space, const ltl::Automaton& automaton, bool fair)
      : space_(space),
        automaton_(automaton),
        fair_(fair),
        automaton_components_(accepting_components(automaton, space.letters)),
        ids_(automaton.edges.size()) {}

  Judgement judge() {
    number_nodes();
    if (!result_.accepted && result_.limit == checker::Limit::None) {
      find_accepting_component();
    }
    return std::move(result_);
  }

 private:
  // The automaton is about to read the state's letter.
  struct Node {
    StateId state;
    std::uint32_t phase;
    NodeId parent;
  };
  struct Edge {
    NodeId from = no_node;
    NodeId to = no_node;
    std::uint32_t successor = 0;
    ltl::Marks marks = 0;
  };

  bool has_letter(StateId state) const {
    return state < space_.expanded() && space_.letter_ids[state] != Space::no_letter;
  }
  ltl::Letter letter_of(StateId state) const { return space_.letters[space_.letter_ids[state]]; }

  checker::LargeVector<NodeId>& ids_in(std::uint32_t phase) {
    if (ids_[phase].empty()) {
      ids_[phase].assign(space_.graph.size(), no_node);
      table_bytes_ += ids_[phase].size() * sizeof(NodeId);
    }
    return ids_[phase];
  }

  NodeId reach(checker::LargeVector<NodeId>& ids, Node node) {
    if (ids[node.state] == no_node) {
      ids[node.state] = nodes_.size();
      nodes_.push_back(node);
    }
    return ids[node.state];
  }

  void number_nodes() {
    for (const std::uint32_t phase : automaton_.initial) {
      for (StateId state = 0; state < space_.initial; ++state) {
        reach(ids_in(phase), {state, phase, no_node});
      }
    }
    std::vector<bool> settles(automaton_.edges.size());
    for (std::uint32_t phase = 0; phase < settles.size(); ++phase) {
      settles[phase] = automaton_.accepts_everything(phase);
    }
    // What the search has been allowed, its judging is allowed again, so that a stopped search still gets a verdict.
    const bool was_stopped = space_.limit != checker::Limit::None;
    for (NodeId id = 0; id < nodes_.size() && !result_.accepted; ++id) {
      first_inner_.push_back(inner_.size());
      follow(id, settles);
      if (id % nodes_between_looks == 0) {
        const std::size_t bytes =
            table_bytes_ + nodes_.size() * (sizeof(Node) + bytes_to_judge_a_node) + inner_.size() * sizeof(NodeId);
        result_.limit = !was_stopped                    ? space_.limit_with(bytes)
                        : bytes > space_.memory_limit() ? checker::Limit::Memory
                                                        : checker::Limit::None;
        if (result_.limit != checker::Limit::None) {
          return;
        }
      }
    }
    first_inner_.push_back(inner_.size());
  }

  void follow(NodeId id, const std::vector<bool>& settles) {
    const auto [state, phase, parent] = nodes_[id];
    bool goes_on = !has_letter(state) && !automaton_.edges[phase].empty();
    for (const ltl::Edge& edge : automaton_.edges[phase]) {
      if (!has_letter(state) || !edge.allows(letter_of(state))) {
        continue;
      }
      if (settles[edge.target]) {
        result_.accepted = path_to(id);
        return;
      }
      goes_on = true;
      const bool is_inner = automaton_components_[phase] != no_component &&
                            automaton_components_[phase] == automaton_components_[edge.target];
      checker::LargeVector<NodeId>& ids = ids_in(edge.target);
      for (const StateId successor : space_.graph.successors(state)) {
        const NodeId next = reach(ids, {successor, edge.target, id});
        if (is_inner) {
          inner_.push_back(next);
        }
      }
    }
    result_.reaches_frontier |= goes_on && state >= space_.expanded();
    if (goes_on && result_.loss == nullptr && !space_.losses.empty() && space_.losses.contains(state)) {
      result_.loss = &space_.losses.at(state);
    }
  }

  Path path_to(NodeId last) const {
    Path path;
    for (; nodes_[last].parent != no_node; last = nodes_[last].parent) {
      const auto successors = space_.graph.successors(nodes_[nodes_[last].parent].state);
      path.edges.push_back(std::ranges::find(successors, nodes_[last].state) - successors.begin());
    }
    path.start = nodes_[last].state;
    std::ranges::reverse(path.edges);
    return path;
  }

  std::span<const NodeId> inner_of(NodeId id) const {
    return std::span(inner_).subspan(first_inner_[id], first_inner_[id + 1] - first_inner_[id]);
  }

  // Visits the edges that stay in the node's component, each with the goroutines that move. Returns those that cannot.
  template <typename Visit>
  Slots for_each_edge(NodeId id, Visit visit) {
    const Node& node = nodes_[id];
    const auto successors = space_.graph.successors(node.state);
    const Stepper* stepper = fair_ ? &space_.open(node.state) : nullptr;
    for (const ltl::Edge& edge : automaton_.edges[node.phase]) {
      for (std::uint32_t i = 0; edge.allows(letter_of(node.state)) && i < successors.size(); ++i) {
        if (const NodeId next = ids_[edge.target][successors[i]]; component_[next] == component_[id]) {
          visit(Edge{id, next, i, edge.marks}, fair_ && !stepper->moves.empty() ? stepper->moves[i].movers() : 0);
        }
      }
    }
    return fair_ ? ~stepper->able : ~Slots{0};
  }

  // The goroutines that move in it, if it is accepting.
  std::optional<Slots> examine(std::span<const NodeId> members) {
    ltl::Marks marks = 0;
    Slots movers = 0;
    Slots idle = 0;
    for (const NodeId member : members) {
      idle |= for_each_edge(member, [&](const Edge& edge, Slots moved) {
        marks |= edge.marks;
        movers |= moved;
      });
    }
    const auto is_starved = [&](const Move& move) { return move.needs_both() && (move.movers() & movers) == 0; };
    const bool is_fair = !fair_ || ((movers | idle) == ~Slots{0} &&
                                    std::ranges::none_of(space_.open(nodes_[members[0]].state).moves, is_starved));
    return marks == automaton_.all_marks() && is_fair ? std::optional(movers) : std::nullopt;
  }

  void find_accepting_component() {
    if (inner_.empty()) {
      return;
    }
    component_.assign(nodes_.size(), no_component);
    NodeId entry = no_node;
    Slots movers = 0;
    for_each_component(
        nodes_.size(), [&](NodeId id) { return inner_of(id); },
        [&](std::span<const NodeId> members) {
          const NodeId first = std::ranges::min(members);
          if (first > entry || (members.size() == 1 && std::ranges::count(inner_of(first), first) == 0)) {
            return;
          }
          for (const NodeId member : members) {
            component_[member] = first;
          }
          if (const std::optional<Slots> moving = examine(members)) {
            entry = first;
            movers = *moving;
          }
        });
    if (entry != no_node) {
      close_lasso(entry, movers);
    }
  }

  // Extends the path by a shortest walk that ends with an edge that `wanted` takes.
  template <typename Wanted>
  NodeId walk(NodeId from, Path& path, Wanted wanted) {
    absl::flat_hash_map<NodeId, Edge> reached_by{{from, {}}};
    std::optional<Edge> last;
    for (std::deque<NodeId> queue{from}; !last; queue.pop_front()) {
      std::vector<std::pair<Edge, Slots>> edges;
      const Slots idle =
          for_each_edge(queue.front(), [&](const Edge& edge, Slots moved) { edges.emplace_back(edge, moved); });
      for (const auto& [edge, moved] : edges) {
        if (!last && wanted(edge, moved, idle)) {
          last = edge;
        } else if (reached_by.try_emplace(edge.to, edge).second) {
          queue.push_back(edge.to);
        }
      }
    }
    const std::size_t before = path.edges.size();
    for (Edge edge = *last; edge.from != no_node; edge = reached_by[edge.from]) {
      path.edges.push_back(edge.successor);
    }
    std::reverse(path.edges.begin() + before, path.edges.end());
    return last->to;
  }

  void close_lasso(NodeId entry, const Slots movers) {
    Path path = path_to(entry);
    path.cycle_from = path.edges.size();
    ltl::Marks marks = automaton_.all_marks();
    Slots unserved = fair_ ? ~Slots{0} : 0;
    NodeId at = entry;
    while (marks != 0 || unserved != 0) {
      at = walk(at, path, [&](const Edge& edge, Slots moved, Slots idle) {
        const Slots served = (moved | (idle & ~movers)) & unserved;
        const bool helps = (edge.marks & marks) != 0 || served != 0;
        marks &= ~edge.marks;
        unserved &= ~served;
        return helps;
      });
    }
    if (at != entry || path.edges.size() == *path.cycle_from) {
      walk(at, path, [&](const Edge& edge, Slots, Slots) { return edge.to == entry; });
    }
    result_.accepted = std::move(path);
  }

  Space& space_;
  const ltl::Automaton& automaton_;
  const bool fair_;
  const std::vector<std::uint32_t> automaton_components_;
  std::vector<checker::LargeVector<NodeId>> ids_;  // By phase, then state.
  std::size_t table_bytes_ = 0;
  checker::LargeVector<Node> nodes_;
  checker::LargeVector<NodeId> inner_;  // The edges within an accepting component of the automaton.
  checker::LargeVector<std::size_t> first_inner_;
  checker::LargeVector<std::uint32_t> component_;
  Judgement result_;
};

}  // namespace

Judgement judge(Space& space, const ltl::Automaton& automaton, bool fair) {
  return Product(space, automaton, fair).judge();
}

bool may_accept(const Space& space, const ltl::Automaton& automaton) {
  return std::ranges::any_of(accepting_components(automaton, space.letters),
                             [](std::uint32_t component) { return component != no_component; });
}

}  // namespace chanwatch::data
