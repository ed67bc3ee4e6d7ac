#pragma once

#include "monitor/prover.hpp"

namespace chanwatch {

// Follows goroutines that look stuck from one look to the next, to decide when a pause is worth its cost.
class Suspects {
 public:
  // Returns the suspects that have stayed long enough, as indices into the snapshot. `settled` ones are not suspects.
  std::vector<std::uint32_t> update(const Snapshot& snapshot, const Verdict& verdict,
                                    const std::function<bool(const Goroutine&)>& settled);

  // After a pause, goroutines with the same stacks wait for the next: briefly if it was fruitful, as a leak grows, and
  // otherwise twice as long as the last time.
  void back_off(std::uint64_t now, bool fruitful);

 private:
  struct Suspect {
    std::size_t position = 0;  // A hash of its stack and of what it waits on.
    std::uint32_t looks = 0;
  };
  struct Delay {
    std::uint64_t until = 0;
    std::uint64_t length = 0;
  };

  absl::flat_hash_map<GoroutineId, Suspect> suspects_;
  absl::flat_hash_map<std::size_t, Delay> delays_;  // By stack.
  std::vector<std::size_t> ripe_stacks_;
};

std::size_t hash_of(const Stack& stack);

}  // namespace chanwatch
