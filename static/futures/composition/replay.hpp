#pragma once

#include <functional>

#include "static/futures/composition/lower.hpp"
#include "static/futures/conformance/conformance.hpp"

namespace chanwatch::futures {

// A counterexample of the composition, with the values that the search does not keep.
struct ReplayedRun {
  std::vector<TraceStep> trace;
  FutureId root = 0;                    // What the goroutine at fault started as,
  std::optional<Position> last_action;  // what it last did,
  std::optional<Position> last_sender;  // who sent what it last received,
  std::string values;                   // and at an assertion, what that reads.
  std::optional<Position> unread;       // The send of a message that is left over.
};

// Where the code does an action, in a goroutine that started as `root`.
using FindSite = std::function<Position(FutureId root, const ActionRef& action)>;

// Runs the futures along a failure's events. The scope has one value for each parameter.
ReplayedRun replay(const Spec& spec, const Scope& scope, const Composition& composition,
                   const checker::Failure& failure, const FindSite& find_site);

}  // namespace chanwatch::futures
