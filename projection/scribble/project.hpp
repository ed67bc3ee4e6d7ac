#pragma once

#include "projection/scribble/protocol.hpp"

namespace chanwatch::protocol {

struct Projection {
  Machine machine;                  // The smallest that has the role's part of every run.
  std::optional<IllFormed> defect;  // Why the role cannot follow it, if branches do not merge.
};

Machine minimised(Machine machine, Effort& effort);

Projection project(const Protocol& protocol, Role role);  // Of its global machine. Throws Error if it is too large.

}  // namespace chanwatch::protocol
