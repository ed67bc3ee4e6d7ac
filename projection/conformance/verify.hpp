#pragma once

#include "projection/conformance/contract.hpp"
#include "projection/scribble/protocol.hpp"
#include "report/check_report.hpp"
#include "static/role/role_map.hpp"

namespace chanwatch::protocol {

// The calls of each role's function. Where one has several roles and as many calls, each call has one.
role::RoleMap::Roots find_roots(const Contract& contract, role::Operations& operations);

// Gives each role that has a function a verdict, under the role's name. Throws Error if the program never calls one.
CheckReport verify(const Protocol& protocol, const Contract& contract, role::Operations& operations,
                   std::size_t most_states);

}  // namespace chanwatch::protocol
