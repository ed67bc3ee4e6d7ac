#pragma once

#include <capnp/common.h>

// Cap'n Proto 0.9 relies on reversed comparisons that C++20 has since ruled out (P2468), so clang, and with it
// clang-tidy, cannot read its other headers without these.
#if defined(__clang__) && CAPNP_VERSION < 10000
namespace kj {
inline bool operator==(const char* left, const StringPtr& right) { return right == StringPtr(left); }
inline bool operator!=(const char* left, const StringPtr& right) { return right != StringPtr(left); }
}  // namespace kj
#endif

#include <capnp/message.h>
#include <capnp/serialize-packed.h>

#include "model.capnp.h"
