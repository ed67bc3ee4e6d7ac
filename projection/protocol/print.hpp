#pragma once

#include "projection/endpoint.hpp"
#include "projection/protocol/protocol.hpp"

namespace chanwatch::protocol {

std::string local_type(const Protocol& protocol, Role role);  // In Scribble. Throws Error if it is too large.
Endpoint endpoint_of(const Protocol& protocol, Role role);

}  // namespace chanwatch::protocol
