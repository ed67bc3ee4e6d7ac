#pragma once

#include "static/fragments/translate/emitter.hpp"

namespace chanwatch::fragments {

// In `f(v, g())`, Go leaves open whether v is read before g runs. The model reads it before, so g must not change it.
void check_earlier_reads(Emitter& out, Spot at);

// Why Go may have runs that the system lacks, whatever the search finds. Empty if it has none. `lock` is Precision's.
std::string find_gap(const Scope& scope, const Demand& demand, FieldKey lock);

}  // namespace chanwatch::fragments
