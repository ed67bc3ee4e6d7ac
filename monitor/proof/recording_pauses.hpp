#pragma once

#include "monitor/proof/deadlocks.hpp"

namespace chanwatch {

// Says when a recording needs a consistent look: when a goroutine has waited long, and none has shown that wait.
// A healthy service has such waits all the time, so at places that have been shown before the looks grow rare.
class RecordingPauses {
 public:
  explicit RecordingPauses(const Deadlocks& deadlocks) : deadlocks_(deadlocks) {}

  bool is_due(const Snapshot& look) const;
  void tried(const Snapshot& look, std::uint64_t now);  // A pause that `look` called for is over, well or badly.
  void seen_at(std::uint64_t time) { seen_ = time; }    // Of any consistent look.

 private:
  absl::flat_hash_set<std::size_t> unseen_places(const Snapshot& look) const;

  const Deadlocks& deadlocks_;
  absl::flat_hash_set<std::size_t> places_;  // Hashes of stacks.
  std::uint64_t seen_ = 0;
  std::uint64_t tried_ = 0;
  std::uint64_t delay_ = 0;
};

}  // namespace chanwatch
