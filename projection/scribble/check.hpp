#pragma once

#include "projection/conformance/compose.hpp"
#include "projection/scribble/library.hpp"

namespace chanwatch::protocol {

struct Bounds {
  std::size_t capacity = 1;
  std::size_t most_states = 1'000'000;
};

struct Checked {
  Protocol protocol;
  Composition composition;  // It has no bad run, but may be incomplete.
  bool is_safe = false;     // Or else that is unknown.
};

// Throws IllFormed if the protocol is, or is unsafe, and Error if it is too large.
Checked check(const Unit& unit, const syntax::Protocol& written, const Bounds& bounds);

}  // namespace chanwatch::protocol
