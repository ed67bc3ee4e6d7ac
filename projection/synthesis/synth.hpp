#pragma once

#include "projection/conformance/session_graph.hpp"

namespace chanwatch::protocol {

struct Synthesis {
  SessionGraph graph;
  std::string scribble;  // Empty if the graph has an obstacle. Otherwise it is safe, and its program conforms to it.
};

// `roles` are as ROLE=FUNCTION, or empty for every goroutine that communicates with another. Throws Error.
Synthesis synthesise(role::Operations& operations, const std::string& name, const std::vector<std::string>& roles,
                     std::size_t most_states);

}  // namespace chanwatch::protocol
