// Direct simulation (Somenzi and Bloem, CAV 2000), with marks on edges. A state simulates another if it can answer
// each of its moves, on the same letter and with at least its marks, and arrive where it simulates again. States that
// simulate each other are merged, and an edge yields its letters to one that answers it. Comparing all pairs is
// quadratic, so large automata get only bisimulation.
#include <algorithm>
#include <map>

#include "static/ltl/formula/graph.hpp"

namespace chanwatch::ltl {
namespace {

// What one attempt may spend, in the budget's steps.
constexpr std::size_t most_effort = 30'000'000;

class Simulation {
 public:
  Simulation(const Graph& graph, Guards& guards)
      : graph_(graph), guards_(guards), size_(graph.arcs.size()), holds_(size_ * size_, 1) {}

  bool simulates(std::uint32_t strong, std::uint32_t weak) const { return holds_[weak * size_ + strong] != 0; }

  bool answers(const Arc& strong, const Arc& weak) const {
    return (weak.marks & ~strong.marks) == 0 && simulates(strong.target, weak.target);
  }

  // Strikes out pairs until the rest are a simulation. Returns false if it gave up.
  bool refine(Budget& budget) {
    const std::size_t arc_count = graph_.arc_count();
    std::size_t effort = 0;
    for (bool changed = true; changed;) {
      changed = false;
      // States are numbered from the start outwards, and differences travel the other way.
      for (std::uint32_t weak = size_; weak-- > 0;) {
        const std::size_t cost = size_ + graph_.arcs[weak].size() * arc_count / 4;
        effort += cost;
        if (effort > most_effort || budget.is_low()) {
          return false;
        }
        budget.spend(cost);
        for (std::uint32_t strong = 0; strong < size_; ++strong) {
          if (strong != weak && simulates(strong, weak) && !answers_all(strong, weak)) {
            holds_[weak * size_ + strong] = 0;
            changed = true;
          }
        }
      }
    }
    return true;
  }

 private:
  bool answers_all(std::uint32_t strong, std::uint32_t weak) {
    return std::ranges::all_of(graph_.arcs[weak], [&](const Arc& move) {
      Guard unanswered = move.guard;
      return std::ranges::any_of(graph_.arcs[strong], [&](const Arc& reply) {
        unanswered = answers(reply, move) ? guards_.without(unanswered, reply.guard) : unanswered;
        return unanswered == no_letter;
      });
    });
  }

  const Graph& graph_;
  Guards& guards_;
  std::size_t size_;
  std::vector<std::uint8_t> holds_;
};

}  // namespace

void merge_bisimilar(Graph& graph, Guards& guards, Budget& budget) {
  // A class is named by its first member.
  std::vector<std::uint32_t> classes(graph.arcs.size(), 0);
  const std::size_t cost = 40 * (graph.arcs.size() + graph.arc_count());
  for (std::size_t effort = cost; effort <= most_effort && !budget.is_low(); effort += cost) {
    budget.spend(cost);
    std::map<std::pair<std::uint32_t, std::vector<Arc>>, std::uint32_t> firsts;
    std::vector<std::uint32_t> finer(classes.size());
    for (std::uint32_t state = 0; state < classes.size(); ++state) {
      std::vector<Arc> arcs = graph.arcs[state];
      for (Arc& arc : arcs) {
        arc.target = classes[arc.target];
      }
      join_parallel(arcs, guards);
      finer[state] = firsts.try_emplace({classes[state], std::move(arcs)}, state).first->second;
    }
    if (finer == classes) {
      redirect(graph, classes, guards);
      return;
    }
    classes = std::move(finer);
  }
}

void reduce_by_simulation(Graph& graph, Guards& guards, Budget& budget) {
  const std::size_t size = graph.arcs.size() + graph.arc_count();
  if (size * size > most_effort) {
    return;
  }
  Simulation simulation(graph, guards);
  if (!simulation.refine(budget)) {
    return;
  }
  std::vector<std::uint32_t> firsts(graph.arcs.size(), 0);
  for (std::uint32_t state = 0; state < firsts.size(); ++state) {
    while (!simulation.simulates(firsts[state], state) || !simulation.simulates(state, firsts[state])) {
      ++firsts[state];
    }
  }
  redirect(graph, firsts, guards);

  // No two arcs of a state now answer each other, so every letter stays with one of them.
  for (std::vector<Arc>& arcs : graph.arcs) {
    for (Arc& weak : arcs) {
      for (const Arc& strong : arcs) {
        if (&strong != &weak && simulation.answers(strong, weak) && !budget.is_low()) {
          weak.guard = guards.without(weak.guard, strong.guard);
        }
      }
    }
    join_parallel(arcs, guards);
  }
  const std::vector<std::uint32_t> starts = graph.initial;
  std::erase_if(graph.initial, [&](std::uint32_t weak) {
    return std::ranges::any_of(
        starts, [&](std::uint32_t strong) { return strong != weak && simulation.simulates(strong, weak); });
  });
}

}  // namespace chanwatch::ltl
