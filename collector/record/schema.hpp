#pragma once

#include <stdexcept>

#include "report/capnp.hpp"

// After report/capnp.hpp, which it needs.
#include "trace.capnp.h"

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
