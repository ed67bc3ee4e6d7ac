// Any condition of Fin and Inf is a disjunction of clauses, each with sets to see for ever and sets to leave behind.
// A run guesses its clause, and the moment after which it sees none of the latter. It then moves to that clause's copy
// of the automaton, which lacks their edges.
#include <algorithm>
#include <bit>

#include "static/ltl/formula/graph.hpp"

namespace chanwatch::ltl {
namespace {

constexpr std::size_t most_clauses = 1000;

WideMarks with_complements(WideMarks marks) { return marks | ~marks << max_acceptance_sets; }

}  // namespace

Graph with_buchi_acceptance(const Graph& graph, Guard condition, Guards& guards, Budget& budget) {
  const std::optional<std::vector<Cube>> clauses = guards.cubes(condition, condition, most_clauses);
  budget.limit(clauses ? clauses->size() : most_clauses + 1, most_clauses, "alternatives in its acceptance condition");

  Graph result = graph;
  const bool is_buchi = clauses->size() == 1 && clauses->front().negative == 0;
  result.sets = is_buchi ? 0 : 1;
  for (const Cube& clause : *clauses) {
    result.sets = std::max<std::uint32_t>(result.sets, std::popcount(clause.positive));
  }
  for (std::vector<Arc>& arcs : result.arcs) {
    for (Arc& arc : arcs) {
      arc.marks = is_buchi ? packed(with_complements(arc.marks), clauses->front().positive, result.sets) : 0;
    }
  }
  if (is_buchi) {
    return result;
  }

  Graph observed = graph;
  for (std::vector<Arc>& arcs : observed.arcs) {
    for (Arc& arc : arcs) {
      arc.marks = with_complements(arc.marks);
    }
  }
  std::size_t arc_count = graph.arc_count();
  std::vector<std::uint32_t> copies(graph.arcs.size());
  for (const Cube& clause : *clauses) {
    budget.spend(20 * (graph.arcs.size() + graph.arc_count()));
    // Only where the clause can be met is there anything to copy.
    const Components components(observed, clause.negative);
    for (const Components::Component& component : components.all) {
      if (!component.can_repeat(clause.positive)) {
        continue;
      }
      for (const std::uint32_t state : component.states) {
        copies[state] = result.arcs.size();
        result.arcs.emplace_back();
      }
      for (const std::uint32_t state : component.states) {
        for (const Arc& arc : observed.arcs[state]) {
          if ((arc.marks & clause.negative) != 0 || components.of[arc.target] != components.of[state]) {
            continue;
          }
          const Arc copy{arc.guard, copies[arc.target], packed(arc.marks, clause.positive, result.sets)};
          result.arcs[copies[state]].push_back(copy);
          ++arc_count;
          // Every cycle has an arc that does not lead to a later state, so it is enough to move on those.
          if (arc.target <= state) {
            result.arcs[state].push_back(copy);
            ++arc_count;
          }
        }
      }
      budget.limit(result.arcs.size(), max_states, "states");
      budget.limit(arc_count, max_edges, "edges");
    }
  }
  return result;
}

}  // namespace chanwatch::ltl
