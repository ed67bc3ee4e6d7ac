#pragma once

#include "static/fragments/cache.hpp"
#include "static/fragments/scope/scope.hpp"

namespace chanwatch::fragments {

// Decides one scope within the limits of a fragment.
//
// It tries the exact model first. One that is too large is tried with its arithmetic forgotten, which can still hold,
// and then with its large constants made small, which can only fail. What held must then hold in wider models, and for
// every value of the counts.
void decide_scope(const Scope& scope, const Settings& settings, Searches& searches, Fragment& fragment);

// The exact model, with each count at the top of its range.
checker::System exact_system(const Scope& scope, const Settings& settings);

}  // namespace chanwatch::fragments
