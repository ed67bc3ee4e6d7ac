#pragma once

#include "monitor/prover.hpp"

namespace chanwatch {

// How one stuck group hangs on the others. Goroutines are indices into the snapshot.
struct Link {
  std::uint32_t group = 0;
  std::vector<std::uint32_t> waits_for;  // Stuck goroutines that could release its first, if they ran.
  std::vector<std::uint32_t> cycle;      // Starts with one of its own.
  bool root_cause = true;
};

// The verdict's stuck groups, causes before their victims. This only explains, so it looks at a sample of each group.
std::vector<Link> link_stuck_groups(const Snapshot& snapshot, const Verdict& verdict, Prover& prover,
                                    const Model* model);

// By group: the memory that only stuck goroutines keep alive. What groups share goes to the first. Needs a heap walk.
std::vector<std::uint64_t> pinned_bytes(const Snapshot& snapshot, const Verdict& verdict);

}  // namespace chanwatch
