#pragma once

#include <set>
#include <vector>

#include "static/checker/search.hpp"

namespace chanwatch::checker {

// A goroutine or an object, by its place in one state.
struct Subject {
  bool is_goroutine;
  ObjectIndex place;
};

// Whether it moves, or for a channel is received from, in one of the state's moves.
bool is_served(const State& state, const MoveFinder& finder, Subject subject);

struct LivenessResult {
  std::vector<Witness> witnesses;  // Of stuck goroutines and unreceived messages: the worst for each step.
  bool needs_full_graph = false;   // Some cycle can only be left by exiting, and a reduced graph cannot decide that.
  bool out_of_time = false;
  std::set<StepRef> repeated_choices;
};

// Checks liveness and eventual reception on the graph of a search, even an incomplete one.
//
// Whatever waits for ever still waits in each final component that the run can reach: a strongly connected component
// that a run can stay in, and that leads to no other such. So one pass of Tarjan's algorithm finds these, and in each
// it is enough to ask of one state's waiters whether they can move.
LivenessResult check_liveness(Search& search);

}  // namespace chanwatch::checker
