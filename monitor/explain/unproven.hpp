#pragma once

#include "monitor/proof/deadlocks.hpp"

namespace chanwatch {

// Lists the largest groups of waiting goroutines that have no proof, so that no proof does not read as no problem.
class UnprovenGroups {
 public:
  UnprovenGroups(const CodeMap& code, Prover& prover, const Deadlocks& deadlocks);

  void set_baseline(const Snapshot& first);
  bool was_waiting_at_first(GoroutineId id) const;  // In the place where it has been reported, if it has.
  std::vector<Unproven> list(const Snapshot& last);

 private:
  using Key = std::pair<std::size_t, Pc>;  // Stack and go statement.
  struct Tally {
    std::uint64_t count = 0;
    std::uint32_t example = 0;
  };

  template <typename Visit>
  void for_each_waiter(const Snapshot& snapshot, Visit visit) const;
  absl::flat_hash_map<Key, std::int64_t> first_counts(const Snapshot& last) const;
  void explain(Unproven& group, const Snapshot& snapshot, const Verdict& verdict, std::uint32_t example);

  const CodeMap& code_;
  Prover& prover_;
  const Deadlocks& deadlocks_;
  absl::flat_hash_map<GoroutineId, Key> baseline_;  // Who waited where at the first look.
};

}  // namespace chanwatch
