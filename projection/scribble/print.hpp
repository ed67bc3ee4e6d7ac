#pragma once

#include "projection/automata/endpoint.hpp"
#include "projection/scribble/protocol.hpp"

namespace chanwatch::protocol {

std::string local_type(const Protocol& protocol, Role role);  // In Scribble. Throws Error if it is too large.
std::string global_type(const Protocol& protocol);            // Likewise, of a global machine that only sends.
Endpoint endpoint_of(const Protocol& protocol, std::optional<Role> role);  // With no role, the global machine.

}  // namespace chanwatch::protocol
