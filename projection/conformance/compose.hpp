#pragma once

#include "projection/scribble/protocol.hpp"

namespace chanwatch::protocol {

struct Composition {
  std::size_t states = 0;
  bool is_complete = true;
  std::vector<Remark> bad_run;  // Its last step says what is wrong.
};

// Runs the local machines together, with a channel of this capacity from each role to each other. A role chooses what
// to send before it knows whether there is room, as a Go program does.
Composition compose(const Protocol& protocol, std::size_t capacity, std::size_t most_states);

}  // namespace chanwatch::protocol
