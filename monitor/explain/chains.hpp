#pragma once

#include "monitor/proof/prover.hpp"

namespace chanwatch {

// How one stuck group hangs on the others. Goroutines are indices into the snapshot.
struct Link {
  std::uint32_t group = 0;
  std::vector<std::uint32_t> waits_for;       // Stuck goroutines that one of its own is known to wait for.
  std::vector<std::uint32_t> may_wait_for;    // If none is known: those that could release it, the likeliest first.
  std::vector<std::uint32_t> cycle;           // Of known waits. Starts with one of its own.
  std::vector<std::uint32_t> possible_cycle;  // Of locks whose holders are not known.
  bool root_cause = false;
};

// The verdict's stuck groups, causes before their victims. This only explains, so it follows a sample of each group.
//
// Go does not record who holds a lock or will use a channel. One goroutine is known to wait for another only if no
// other could release it, or if the model shows the other on its way to doing so and no like object could be meant.
std::vector<Link> link_stuck_groups(const Snapshot& snapshot, const Verdict& verdict, Prover& prover,
                                    const Model* model);

// A pause that the model suffices for reads no heap, and only the heap tells apart the objects that one line makes.
// What stuck goroutines hold does not change, so the links of an earlier walk serve.
class WalkedLinks {
 public:
  WalkedLinks() = default;
  WalkedLinks(const Snapshot& snapshot, const Verdict& verdict, std::vector<Link> links);

  void refine(std::vector<Link>& links, const Snapshot& snapshot, const Verdict& verdict) const;

 private:
  absl::flat_hash_map<GoroutineId, Link> links_;         // By the first of each group.
  absl::flat_hash_map<std::uint32_t, GoroutineId> ids_;  // Of the indices in them.
};

// By group: the memory that only stuck goroutines keep alive. What groups share goes to the first. Needs a heap walk.
std::vector<std::uint64_t> pinned_bytes(const Snapshot& snapshot, const Verdict& verdict);

}  // namespace chanwatch
