#pragma once

#include "projection/automata/automata.hpp"

namespace chanwatch {

// A function in which goroutines start, in all its contexts.
struct Entry {
  std::string name;
  CodeOrigin origin = CodeOrigin::Standard;  // The nearest to the user of its own and its go statements'.
  std::vector<RoutineId> routines;
  std::vector<PointId> spawns;  // Empty for the main goroutine.
};

std::vector<Entry> find_entries(const Model& model);  // The main goroutine, then the others by name.

// One entry's automaton, written out. State 0 is the start.
struct Endpoint {
  struct Transition {
    std::uint32_t from;
    std::uint32_t to;
    std::string label;
  };
  std::vector<bool> may_end;  // By state.
  std::vector<Transition> transitions;
  bool truncated = false;  // Some states have not been explored.
};

Endpoint project_endpoint(const Model& model, Automata& automata, const Entry& entry, std::size_t most_states);

std::string describe(const Model& model, PointId point);       // "send jobs"
std::string position_text(const Model& model, PointId point);  // "pool.go:31"

}  // namespace chanwatch
