#pragma once

#include "static/termination/subject.hpp"

namespace chanwatch::termination {

// Judges a loop with Z3. It never throws, and its effort is bounded by counts, so the answer does not depend on load.
// An unknown verdict has no reason if neither a ranking function nor an endless run was found.
Judgement prove(const Subject& subject);

}  // namespace chanwatch::termination
