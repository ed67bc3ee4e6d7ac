#pragma once

#include "collector/snapshot/wait_details.hpp"
#include "monitor/explain/release_analysis.hpp"

namespace chanwatch {

// A stuck goroutine that could release another, if it ran. Goroutines are indices into the snapshot.
struct Releaser {
  std::uint32_t goroutine = 0;
  ReleaseChance chance = ReleaseChance::Unknown;
  bool holds = false;      // It has a pointer to the object, which live code has not.
  bool same_wait = false;  // It waits for the same lock, so it could only if it has taken that lock before.
};

using Releasers = std::vector<Releaser>;  // Of a large group, only the first few.

// Finds them from the heap and from the model, and leaves one out only on evidence.
class ReleaserIndex {
 public:
  ReleaserIndex(const Snapshot& snapshot, const Verdict& verdict, ReleaseAnalysis& releases);

  Releasers of(std::uint32_t waiter);
  std::uint32_t group_of(std::uint32_t goroutine) const { return groups_[goroutine]; }
  // The writer that has claimed the RWMutex on which this goroutine queues, and waits for its readers. Or no_id.
  std::uint32_t writer_before(std::uint32_t waiter) const;

 private:
  void add(Releasers& releasers, std::uint32_t waiter, std::uint32_t other, bool holds);
  void add_holders(Releasers& releasers, std::uint32_t waiter);
  bool is_same_wait(std::uint32_t waiter, std::uint32_t other) const;

  const Snapshot& snapshot_;
  const Verdict& verdict_;
  ReleaseAnalysis& releases_;
  std::vector<std::uint32_t> groups_;                                      // By goroutine.
  absl::flat_hash_map<Address, std::uint32_t> writers_;                    // By the semaphore that each waits on.
  std::vector<std::pair<ReachGraph::Node, ReachGraph::Node>> back_edges_;  // Sorted. Among what is not live.
  absl::flat_hash_map<ReachGraph::Node, std::uint32_t> owners_;            // Of the stuck goroutines' own nodes.
  absl::flat_hash_map<std::uint32_t, std::size_t> taken_;                  // By group, for the present waiter.
};

}  // namespace chanwatch
