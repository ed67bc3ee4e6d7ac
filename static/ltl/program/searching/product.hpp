#pragma once

#include "static/ltl/formula/automaton.hpp"
#include "static/ltl/program/searching/space.hpp"

namespace chanwatch::data {

// A run through a space: from an initial state, each edge by its place among its state's successors.
struct Path {
  StateId start = 0;
  std::vector<std::uint32_t> edges;
  // The edges from here on are a cycle. If there is none, every way to go on is accepted.
  std::optional<std::size_t> cycle_from;
};

struct Judgement {
  std::optional<Path> accepted;
  // If nothing is accepted, what may hide a run that is.
  bool reaches_frontier = false;
  const Loss* loss = nullptr;
  checker::Limit limit = checker::Limit::None;
};

// Looks for a run of the space, as far as that is explored, which the automaton accepts.
Judgement judge(Space& space, const ltl::Automaton& automaton, bool fair);

// A quick test of the letters alone. If it is false, judge accepts nothing.
bool may_accept(const Space& space, const ltl::Automaton& automaton);

}  // namespace chanwatch::data
