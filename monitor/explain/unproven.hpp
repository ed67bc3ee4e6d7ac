#pragma once

#include "monitor/proof/deadlocks.hpp"

namespace chanwatch {

// Lists the groups of goroutines that have no proof, and why, so that no proof does not read as no problem.
class UnprovenGroups {
 public:
  UnprovenGroups(const CodeMap& code, Prover& prover, Deadlocks& deadlocks);

  void set_baseline(const Snapshot& first);
  bool was_waiting_at_first(GoroutineId id) const;  // In the place where it has been reported, if it has.
  void add_to(Summary& summary, const Snapshot& last);

 private:
  using Key = std::pair<std::size_t, Pc>;  // Stack and go statement.

  absl::flat_hash_map<Key, std::int64_t> first_counts(const Snapshot& last) const;
  void explain(Unproven& group, const Snapshot& snapshot, const Verdict& verdict, const WaitingGroup* waiting,
               std::uint32_t example);

  const CodeMap& code_;
  Prover& prover_;
  Deadlocks& deadlocks_;
  absl::flat_hash_map<GoroutineId, Key> baseline_;  // Who waited where at the first look.
  std::uint64_t first_look_ = 0;
};

}  // namespace chanwatch
