#pragma once

#include <compare>
#include <cstdint>
#include <vector>

#include "static/ltl/formula/automaton.hpp"
#include "static/ltl/formula/guards.hpp"

// An automaton in the making. Its edges have whole guards, and it may have more acceptance sets than a finished one.
namespace chanwatch::ltl {

using WideMarks = std::uint64_t;
inline constexpr std::uint32_t max_wide_sets = 64;

constexpr WideMarks first_marks(std::uint32_t count) {
  return count == max_wide_sets ? ~WideMarks{0} : (WideMarks{1} << count) - 1;
}

// Keeps the chosen marks, renumbered from zero, and adds all those that are then left of `sets`.
WideMarks packed(WideMarks marks, WideMarks chosen, std::uint32_t sets);

struct Arc {
  Guard guard = no_letter;
  std::uint32_t target = 0;
  WideMarks marks = 0;

  auto operator<=>(const Arc&) const = default;
};

struct Graph {
  std::vector<std::uint32_t> initial;
  std::uint32_t sets = 0;
  std::vector<std::vector<Arc>> arcs;  // By state.

  WideMarks all_marks() const { return first_marks(sets); }
  std::size_t arc_count() const;
};

// The strongly connected components, each after all that it leads to.
struct Components {
  struct Component {
    std::vector<std::uint32_t> states;
    bool has_cycle = false;
    WideMarks marks = 0;  // Of the arcs inside it.

    bool can_repeat(WideMarks wanted) const { return has_cycle && (wanted & ~marks) == 0; }
  };

  // Arcs with an avoided mark are left out.
  explicit Components(const Graph& graph, WideMarks avoided = 0);

  std::vector<Component> all;
  std::vector<std::uint32_t> of;  // By state.
};

// Sorts the arcs, joins those that differ only in their guards, and drops those that no letter takes.
void join_parallel(std::vector<Arc>& arcs, Guards& guards);

// Sends each arc, and each start, to the replacement of its state.
void redirect(Graph& graph, const std::vector<std::uint32_t>& replacements, Guards& guards);

// Both keep the language of every state, leave replaced states unreachable, and do nothing if it would take too long.
void merge_bisimilar(Graph& graph, Guards& guards, Budget& budget);
void reduce_by_simulation(Graph& graph, Guards& guards, Budget& budget);

// A condition of Fin and Inf as a guard: atom i says that set i recurs, and atom 32 + i that its complement does.
// The result accepts the runs of `graph` that meet it.
Graph with_buchi_acceptance(const Graph& graph, Guard condition, Guards& guards, Budget& budget);

// Applies every reduction, and spells the guards out. The caller names the atoms.
Automaton small_automaton(Graph graph, Guards& guards, Budget& budget);

}  // namespace chanwatch::ltl
