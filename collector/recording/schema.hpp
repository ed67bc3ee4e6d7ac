#pragma once

#include <stdexcept>

#include "base/capnp.hpp"

// After base/capnp.hpp, which it needs.
#include "collector/recording/trace.capnp.h"

namespace chanwatch::record {

namespace wire = schema::trace;

// A chunk that has the right checksum, and yet makes no sense.
struct Malformed : std::runtime_error {
  using std::runtime_error::runtime_error;
};

inline void require(bool condition, const char* otherwise) {
  if (!condition) throw Malformed(otherwise);
}

}  // namespace chanwatch::record
