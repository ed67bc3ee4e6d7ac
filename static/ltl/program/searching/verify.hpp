#pragma once

#include "static/ltl/program/searching/product.hpp"

namespace chanwatch::data {

// A run, request by request, which a Stepper with no reduction can follow.
struct Lasso {
  std::vector<std::uint8_t> start;
  std::vector<Move> moves;
  // The moves from here on repeat for ever. If there are none, the last state does. A run whose beginning is enough to
  // be accepted has no cycle if none comes soon.
  std::optional<std::size_t> cycle_from;
  std::optional<std::size_t> settled_after;  // After this many moves, any way to go on is accepted.
};

struct SearchOptions {
  checker::Options engine;  // Its limits, its threads and whether to reduce.
  bool fair = false;
};

struct Outcome {
  checker::Verdict verdict = checker::Verdict::Unknown;  // Of the model.
  std::optional<Loss> race;                              // With one, the program may have runs that the model lacks.
  std::optional<Lasso> counterexample;
  std::string reason;            // Why it is unknown,
  std::optional<Site> lost_at;   // and where, unless it is a limit.
  const Local* panic = nullptr;  // The first ways in which a run ends badly.
  const Local* deadlock = nullptr;
  std::uint64_t states = 0;
  std::uint64_t transitions = 0;
};

// It holds if the automaton accepts no run. The automaton's atoms are the model's.
Outcome verify(const Model& model, const ltl::Automaton& bad_runs, const SearchOptions& options);

}  // namespace chanwatch::data
