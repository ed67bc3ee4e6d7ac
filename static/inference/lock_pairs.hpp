#pragma once

#include <absl/container/flat_hash_map.h>

#include "static/go/ir.hpp"

namespace chanwatch::inference {

// Numbers each unlock that can only follow a lock of the very same object in the same run of the function, and gives
// that lock the same number. No number is 0.
using LockPairs = absl::flat_hash_map<ir::ValueId, std::uint32_t>;
LockPairs find_lock_pairs(const ir::Program& program, ir::FunctionId function);

}  // namespace chanwatch::inference
