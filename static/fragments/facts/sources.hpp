#pragma once

#include "static/fragments/facts/catalog.hpp"
#include "static/fragments/facts/patterns.hpp"

// Questions about where a value comes from that the instructions alone answer, with no scope.
namespace chanwatch::fragments {

// The instructions whose result the value may be. It is followed through phis, conversions, variables that are assigned
// once, and the parameters of functions whose callers are all in view.
std::vector<Site> sources_of(const Catalog& catalog, Site value);

// Whether an instruction can panic for another cause than a nil pointer or what it calls.
bool checks_its_operands(const Catalog& catalog, Site site);

}  // namespace chanwatch::fragments
