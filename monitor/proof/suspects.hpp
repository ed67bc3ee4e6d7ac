#pragma once

#include <set>

#include "monitor/proof/prover.hpp"

namespace chanwatch {

enum class Concern : std::uint8_t {
  None,
  Routine,  // Blocked, with no proof.
  News,     // And it has stayed in a wait that two walks of the heap have not both found reachable.
  Suspect,  // It looked stuck at the last look, but too few looks have agreed.
};

// Follows waiting goroutines from one look to the next, to decide when a pause is worth its cost.
class Suspects {
 public:
  using Settled = std::function<bool(const Goroutine&)>;

  void follow(const Snapshot& snapshot);
  void saw_running(GoroutineId id) { waits_.erase(id); }

  // For how long it has been seen in its present wait, or is known to have been there.
  std::uint64_t waited(const Goroutine& goroutine, std::uint64_t now) const;

  Concern concern(const Goroutine& blocked, const Snapshot& last) const;  // For one with no proof.

  // Returns the goroutines on which enough verdicts agree, as ascending indices into the snapshot.
  std::vector<std::uint32_t> vote(const Snapshot& snapshot, const Verdict& verdict, bool at_once,
                                  const Settled& settled);

  // After a pause, goroutines with the same stacks wait for the next: briefly if it was fruitful, as a leak grows, and
  // otherwise twice as long as the last time.
  void back_off(std::uint64_t now, bool fruitful);

 private:
  struct Waiting {
    std::size_t position = 0;  // A hash of its stack, its turn and what it waits on.
    std::uint64_t since = 0;
    std::uint32_t votes = 0;
    std::uint32_t last_vote = 0;
    std::uint32_t memory_votes = 0;  // Those that owe nothing to the model.
    std::uint32_t last_memory_vote = 0;
    std::uint32_t walks = 0;
  };
  struct Delay {
    std::uint64_t until = 0;
    std::uint64_t length = 0;
  };

  absl::flat_hash_map<GoroutineId, Waiting> waits_;
  absl::flat_hash_map<std::size_t, Delay> delays_;  // By stack.
  std::set<std::uint64_t> collections_;             // Every Goroutine::waiting_since of the last look.
  std::vector<std::size_t> ready_stacks_;
  std::uint32_t round_ = 0;
  std::uint32_t last_round_with_heap_ = 0;
};

std::size_t hash_of(const Stack& stack);
std::vector<std::size_t> stack_hashes(const Snapshot& snapshot);

}  // namespace chanwatch
