#pragma once

#include "static/fragments/examine/searcher.hpp"

namespace chanwatch::fragments {

// Makes unknown what held in `best` and does not in the wider models, or for every value of the counts.
void widen(Searcher& searcher, Attempt& best, const Precision& exact);

}  // namespace chanwatch::fragments
