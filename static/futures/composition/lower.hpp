#pragma once

#include <map>
#include <set>

#include "static/checker/checker.hpp"
#include "static/futures/spec.hpp"

namespace chanwatch::futures {

struct Range {
  std::int32_t low = 0;
  std::int32_t high = 0;
};

// Which runs a composition has.
struct Scope {
  std::vector<Range> parameters;         // Of main.
  std::map<std::string, Range> samples;  // For each `any` that has no bounds, by name.
  std::set<FutureId> natural;            // It gives up if one of these starts with a negative int,
  std::set<ActionRef> open;              // and if one of these receives finds its channel closed.
};

// The futures as a program for the model checker, which gives them Go's channels.
//
// A failed assertion is a close of nil, so the search finds a run to each. Where a number becomes
// `unknown`, the system may give up, so nothing holds.
struct Composition {
  struct Origin {
    FutureId future = 0;
    NodeId node = 0;
  };

  checker::System system;
  std::vector<Origin> origins;  // By the tag of a step's position.
};

Composition compose(const Spec& spec, const Scope& scope);

// Whether every number is known in the failure's run. Any other failure means nothing.
bool is_exact(const Composition& composition, const checker::Failure& failure);

}  // namespace chanwatch::futures
