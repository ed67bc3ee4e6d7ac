#pragma once

#include <algorithm>
#include <array>
#include <map>

#include "static/checker/expander.hpp"

// Proves properties of a system whose states grow without bound, if their parts (see parts.hpp) are finitely many.
//
// A step of the system is a step of each part that it touches, where an operation on a stub may succeed at any time. So
// closing the set of parts under steps and splitting covers every state, and a panic shows in the part that holds the
// object itself.
//
// Each waiter must then have a path to its next move within a part that holds what it waits on. The path may use each
// stub once, whatever the outcome. That use is a wait in the stub's own part, which is served from the far side of the
// bridge, and that side is smaller and not yet touched. So, by induction on its size, the whole path is a real one.
// What a path makes is never cut, so a wait that is handed on to ever newer goroutines has no such path.
//
// A part forgets too much to show a failure. What is not proved is merely unknown.
namespace chanwatch::checker {

struct Induction {
  std::array<bool, property_count> proved{};
  std::map<LoopId, StepRef> loops;  // See Tables::freely_tested_loops.
  std::uint64_t states = 0;

  bool proves_all() const { return std::ranges::count(proved, false) == 0; }
};

// The plan's k is not used.
Induction prove_by_parts(const Plan& plan);

}  // namespace chanwatch::checker
