#pragma once

#include "static/checker/search.hpp"

namespace chanwatch::checker {

// Runs the path to a witness again, now keeping track of who is who, and reports it.
Failure explain(Search& search, const Witness& witness);

// Whether on the path to the search's widest state one loop or recursion, with nothing counting its rounds, has added
// goroutines again and again. If so, the graph is very likely infinite.
bool keeps_growing(Search& search);

}  // namespace chanwatch::checker
