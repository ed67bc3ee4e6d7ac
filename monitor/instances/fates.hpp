#pragma once

#include <absl/container/flat_hash_map.h>

#include "monitor/proof/prover.hpp"

// The proof that tells instances apart. It starts from the real stacks and heap, and asks whether any run can operate
// on the very address that a goroutine waits on. docs/internals/instances.md has the argument.
namespace chanwatch::instances {

// The lock or the flag that closes the last way to a release.
struct Obstacle {
  bool is_lock = false;
  std::string name;
  Position position;         // Where it is taken or tested.
  GoroutineId holder;        // A stuck goroutine that may hold the lock, if one was found.
  Position holder_position;  // Where that took it.
};

struct Fate {
  enum class Kind : std::uint8_t { Live, Stranded, Stuck };

  Kind kind = Kind::Live;
  bool is_abandoned = false;    // Nothing else holds one of the objects that it waits on.
  bool is_left_behind = false;  // Its owner has been closed.
  bool is_apart = false;        // It is idle, and its frames lead to nothing on which another kind is stuck.
  std::optional<Obstacle> obstacle;
};

struct Fates {
  std::vector<Fate> by_holding;
  std::uint64_t work = 0;         // In steps.
  bool has_unread_stack = false;  // It then proves nothing.
};

// `verdict` is the prover's, with the model and with no obstacle. The snapshot has objects, and the model a slice.
Fates find_fates(const CodeMap& code, const Snapshot& snapshot, const Verdict& verdict);

}  // namespace chanwatch::instances
