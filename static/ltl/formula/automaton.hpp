#pragma once

#include <algorithm>
#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "static/ltl/formula/formula.hpp"

namespace chanwatch::ltl {

// Bit i stands for acceptance set i.
using Marks = std::uint32_t;
inline constexpr std::uint32_t max_acceptance_sets = 32;

struct Edge {
  Letter positive = 0;  // The atoms that must be true.
  Letter negative = 0;  // The atoms that must be false.
  std::uint32_t target = 0;
  Marks marks = 0;

  bool allows(Letter letter) const { return (letter & positive) == positive && (letter & negative) == 0; }
  bool operator==(const Edge&) const = default;
};

// A transition-based generalised Buchi automaton. A run's first edge reads the first letter. A run is accepted if it
// is infinite and takes an edge of every acceptance set infinitely often. So with no sets, any infinite run is.
// `translate` and `read_hoa` give at least one initial state, which has no edges if nothing is accepted.
struct Automaton {
  std::vector<std::string> atoms;
  std::vector<std::uint32_t> initial;
  std::uint32_t acceptance_sets = 0;
  std::vector<std::vector<Edge>> edges;  // By state. A letter may have several edges, even to one target.
  // Known not to tell apart runs that differ only in repeated letters: the formula has no X, or the file says so.
  bool stutter_invariant = false;

  Marks all_marks() const { return static_cast<Marks>((std::uint64_t{1} << acceptance_sets) - 1); }

  // True only if every continuation is accepted from this state, so that reaching it settles the matter.
  bool accepts_everything(std::uint32_t state) const {
    // Reduction leaves one such loop in place of all the states that it can show to accept everything.
    return std::ranges::find(edges[state], Edge{0, 0, state, all_marks()}) != edges[state].end();
  }
};

// A small automaton of the runs that satisfy the formula, with the same atoms in the same order.
// Throws Error if it would be too large.
Automaton translate(const Formula& formula);

// Reads one automaton in the Hanoi Omega-Automata format, version 1. Throws Error with the path and the line.
Automaton read_hoa(std::string_view text, const std::string& path);

}  // namespace chanwatch::ltl
