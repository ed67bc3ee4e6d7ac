// Makes an automaton small. Each step keeps the language of every state that it leaves.
#include <algorithm>
#include <bit>
#include <map>
#include <numeric>

#include "static/ltl/formula/graph.hpp"

namespace chanwatch::ltl {
namespace {

constexpr int most_rounds = 5;

// Keeps the states that lie on an accepted run, numbered from the start outwards.
void trim(Graph& graph) {
  const Components components(graph);
  std::vector<bool> useful(components.all.size());
  const auto is_useful = [&](std::uint32_t state) -> bool { return useful[components.of[state]]; };
  for (std::size_t index = 0; index < useful.size(); ++index) {
    const Components::Component& component = components.all[index];
    useful[index] =
        component.can_repeat(graph.all_marks()) || std::ranges::any_of(component.states, [&](std::uint32_t state) {
          return std::ranges::any_of(graph.arcs[state], is_useful, &Arc::target);
        });
  }

  constexpr std::uint32_t unseen = ~std::uint32_t{0};
  std::vector<std::uint32_t> numbers(graph.arcs.size(), unseen);
  std::vector<std::uint32_t> order;
  const auto number = [&](std::uint32_t state) {
    if (numbers[state] == unseen) {
      numbers[state] = order.size();
      order.push_back(state);
    }
    return numbers[state];
  };
  Graph trimmed{.sets = graph.sets};
  for (const std::uint32_t state : graph.initial) {
    if (is_useful(state) && numbers[state] == unseen) {
      trimmed.initial.push_back(number(state));
    }
  }
  while (trimmed.arcs.size() < order.size()) {
    const std::uint32_t state = order[trimmed.arcs.size()];
    std::vector<Arc>& arcs = trimmed.arcs.emplace_back();
    for (const Arc& arc : graph.arcs[state]) {
      if (is_useful(arc.target)) {
        arcs.push_back({arc.guard, number(arc.target), arc.marks});
      }
    }
  }
  graph = order.empty() ? Graph{{0}, 0, {{}}} : std::move(trimmed);
}

// For each component, the sets without which it would accept more. A set is needless if no cycle has all the others
// and misses it.
std::vector<WideMarks> needed_sets(const Graph& graph, const Components& components) {
  std::vector<WideMarks> needed(components.all.size(), graph.all_marks());
  for (std::uint32_t set = 0; set < graph.sets; ++set) {
    const WideMarks mark = WideMarks{1} << set;
    for (WideMarks& sets : needed) {
      sets &= ~mark;
    }
    for (const Components::Component& part : Components(graph, mark).all) {
      WideMarks& sets = needed[components.of[part.states.front()]];
      sets |= part.can_repeat(sets & ~mark) ? mark : 0;
    }
  }
  return needed;
}

// A run ends in one component, so each may use the sets in its own way. It takes an arc between two of them once at
// most, so those may have any marks.
void simplify_marks(Graph& graph, bool mark_exits, Guards& guards) {
  const Components components(graph);
  const std::vector<WideMarks> needed = needed_sets(graph, components);
  int sets = 0;
  for (std::size_t index = 0; index < needed.size(); ++index) {
    const Components::Component& component = components.all[index];
    if (component.has_cycle) {
      sets = std::max(sets, component.can_repeat(graph.all_marks()) ? std::popcount(needed[index]) : 1);
    }
  }
  for (std::size_t state = 0; state < graph.arcs.size(); ++state) {
    const std::uint32_t home = components.of[state];
    for (Arc& arc : graph.arcs[state]) {
      if (components.of[arc.target] != home) {
        arc.marks = mark_exits ? first_marks(sets) : 0;
      } else {
        arc.marks = components.all[home].can_repeat(graph.all_marks()) ? packed(arc.marks, needed[home], sets) : 0;
      }
    }
    join_parallel(graph.arcs[state], guards);
  }
  graph.sets = sets;
}

// The states that can answer every letter for ever, with all marks on each arc that could come round again.
std::vector<bool> states_accepting_everything(const Graph& graph, Guards& guards, Budget& budget) {
  const Components components(graph);
  std::vector<bool> accepting(graph.arcs.size(), true);
  const auto answers_everything = [&](std::uint32_t state) {
    budget.spend(graph.arcs[state].size());
    Guard answered = no_letter;
    for (const Arc& arc : graph.arcs[state]) {
      if (accepting[arc.target] &&
          (arc.marks == graph.all_marks() || components.of[arc.target] != components.of[state])) {
        answered = guards.either(answered, arc.guard);
      }
    }
    return answered == any_letter;
  };
  for (const Components::Component& component : components.all) {
    for (bool changed = true; changed;) {
      changed = false;
      for (auto state = component.states.rbegin(); state != component.states.rend(); ++state) {
        if (accepting[*state] && !answers_everything(*state)) {
          accepting[*state] = false;
          changed = true;
        }
      }
    }
  }
  return accepting;
}

// Replaces those states by one that only loops, and takes no other arc on a letter that leads there.
void settle_early(Graph& graph, Guards& guards, Budget& budget) {
  const std::vector<bool> accepting = states_accepting_everything(graph, guards, budget);
  const auto sink = static_cast<std::uint32_t>(std::find(accepting.begin(), accepting.end(), true) - accepting.begin());
  if (sink == accepting.size()) {
    return;
  }
  graph.arcs[sink] = {{any_letter, sink, graph.all_marks()}};
  std::vector<std::uint32_t> replacements(accepting.size());
  for (std::uint32_t state = 0; state < accepting.size(); ++state) {
    replacements[state] = accepting[state] ? sink : state;
    Guard settled = no_letter;
    for (const Arc& arc : graph.arcs[state]) {
      settled = accepting[arc.target] ? guards.either(settled, arc.guard) : settled;
    }
    for (Arc& arc : graph.arcs[state]) {
      arc.guard = accepting[arc.target] ? arc.guard : guards.without(arc.guard, settled);
    }
  }
  redirect(graph, replacements, guards);
}

// A state on no cycle gives way to any with the same arcs, whatever their marks.
void merge_passing_states(Graph& graph, Guards& guards) {
  std::vector<std::uint32_t> replacements(graph.arcs.size());
  std::iota(replacements.begin(), replacements.end(), 0);
  std::map<std::vector<Arc>, std::uint32_t> firsts;
  for (const Components::Component& component : Components(graph).all) {
    for (const std::uint32_t state : component.states) {
      std::vector<Arc> arcs = graph.arcs[state];
      for (Arc& arc : arcs) {
        arc = {arc.guard, replacements[arc.target], 0};
      }
      join_parallel(arcs, guards);
      const std::uint32_t first = firsts.try_emplace(std::move(arcs), state).first->second;
      replacements[state] = component.has_cycle ? state : first;
    }
  }
  redirect(graph, replacements, guards);
}

void merge_states(Graph& graph, Guards& guards, Budget& budget) {
  merge_bisimilar(graph, guards, budget);
  trim(graph);
  reduce_by_simulation(graph, guards, budget);
  trim(graph);
}

void reduce(Graph& graph, Guards& guards, Budget& budget) {
  const auto size = [&] { return std::tuple(graph.arcs.size(), graph.arc_count(), graph.sets); };
  trim(graph);
  // The first marks mean the same in every component, which lets states of different ones be compared.
  merge_states(graph, guards, budget);
  for (int round = 0; round < most_rounds && !budget.is_low(); ++round) {
    const auto before = size();
    for (const bool mark_exits : {false, true}) {
      simplify_marks(graph, mark_exits, guards);
      settle_early(graph, guards, budget);
      merge_passing_states(graph, guards);
      trim(graph);
      merge_states(graph, guards, budget);
    }
    if (size() == before) {
      break;
    }
  }
  settle_early(graph, guards, budget);
  trim(graph);
  simplify_marks(graph, false, guards);
}

bool is_sink(const Graph& graph, std::uint32_t state) {
  return graph.arcs[state].size() == 1 && graph.arcs[state].front() == Arc{any_letter, state, graph.all_marks()};
}

// What is left of a guard that yielded letters may take exponentially many cubes. It then takes some letters back.
std::vector<Cube> cubes_of(const Arc& arc, const std::vector<Arc>& siblings, const Graph& graph, Guards& guards,
                           Budget& budget) {
  constexpr std::size_t few = 32;
  std::optional<std::vector<Cube>> cubes = guards.cubes(arc.guard, arc.guard, few);
  if (!cubes) {
    budget.spend(siblings.size());
    Guard harmless = arc.guard;
    for (const Arc& other : siblings) {
      if (is_sink(graph, other.target) || (other.target == arc.target && (arc.marks & ~other.marks) == 0)) {
        harmless = guards.either(harmless, other.guard);
      }
    }
    cubes = guards.cubes(arc.guard, harmless, max_edges);
  }
  budget.limit(cubes ? cubes->size() : max_edges + 1, max_edges, "edges");
  return std::move(*cubes);
}

}  // namespace

Automaton small_automaton(Graph graph, Guards& guards, Budget& budget) {
  for (std::vector<Arc>& arcs : graph.arcs) {
    join_parallel(arcs, guards);
  }
  reduce(graph, guards, budget);
  budget.limit(graph.sets, max_acceptance_sets, "acceptance sets");
  Automaton automaton{.initial = graph.initial, .acceptance_sets = graph.sets};
  std::size_t edge_count = 0;
  for (const std::vector<Arc>& arcs : graph.arcs) {
    std::vector<Edge>& edges = automaton.edges.emplace_back();
    for (const Arc& arc : arcs) {
      for (const Cube& cube : cubes_of(arc, arcs, graph, guards, budget)) {
        edges.push_back({cube.positive, cube.negative, arc.target, static_cast<Marks>(arc.marks)});
      }
      budget.limit(edge_count + edges.size(), max_edges, "edges");
    }
    edge_count += edges.size();
  }
  return automaton;
}

}  // namespace chanwatch::ltl
