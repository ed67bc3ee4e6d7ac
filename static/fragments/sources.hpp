#pragma once

#include "static/fragments/catalog.hpp"

// Questions about where a value comes from that the instructions alone answer, with no scope.
namespace chanwatch::fragments {

// The pointer or slice that an address is a field or element of, at any depth.
ir::ValueId base_of(const ir::Function& function, ir::ValueId address);

// The instructions whose result the value may be. It is followed through phis, conversions, variables that are assigned
// once, and the parameters of functions whose callers are all in view.
std::vector<Site> sources_of(const Catalog& catalog, Site value);

// What a call passes as its `...` argument. Nothing is known if that is an existing slice.
std::optional<std::vector<ir::ValueId>> listed_arguments(const ir::Function& function, ir::ValueId slice);

// Whether a Load or Store is on the function's own variable, before a call or a closure can have used that.
bool is_still_private(const ir::Function& function, ir::ValueId access);

// Whether an instruction can panic for another cause than a nil pointer or what it calls.
bool checks_its_operands(const Catalog& catalog, Site site);

}  // namespace chanwatch::fragments
