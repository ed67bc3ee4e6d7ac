#pragma once

#include "static/fragments/examine/searcher.hpp"

namespace chanwatch::fragments {

// The model lets an erased loop end whenever it likes. A loop matters if liveness fails once it never does.
void judge_loops(Searcher& searcher, const Precision& precision);

}  // namespace chanwatch::fragments
