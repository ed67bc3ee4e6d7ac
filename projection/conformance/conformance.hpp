#pragma once

#include "projection/conformance/role_search.hpp"

namespace chanwatch::protocol {

// Runs one call of a function against its role's automaton, with every message that the protocol lets its peers send.
RoleSearch::Outcome check_conformance(RoleSearch& search);

}  // namespace chanwatch::protocol
