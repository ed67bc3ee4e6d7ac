#pragma once

#include "static/fragments/translate/demand.hpp"

namespace chanwatch::fragments {

// Why Go may have runs that the system lacks, whatever the search finds. Empty if it has none. `lock` is Precision's.
std::string find_gap(const Scope& scope, const Demand& demand, FieldKey lock);

}  // namespace chanwatch::fragments
