#pragma once

#include "monitor/proof/deadlocks.hpp"

namespace chanwatch {

// Keeps track of the waits on which no verdict has been taken, so that having no findings is not taken for health.
class Coverage {
 public:
  Coverage(Prover& prover, const Deadlocks& deadlocks, const FindingStore& store)
      : prover_(prover), deadlocks_(deadlocks), store_(store) {}

  void looked(const Snapshot& snapshot, bool paused);               // At any usable snapshot.
  void pause_failed(const Snapshot& look, const std::string& why);  // `look` led to it.
  void walk_failed(const std::string& why, bool lasting);           // Rather than by chance, as a torn one does.
  void suspected(const Finding& deadlock);

  bool wants_verdict(const Snapshot& last) const;  // A walk or a pause could still say something new.
  bool is_held_back() const { return !pause_defect_.empty() && !stuck_.empty(); }
  std::map<std::string, std::string> unconfirmed(const Snapshot& last) const;  // As in the summary.
  // By suspected deadlock: those of its goroutines that have neither woken nor been proven stuck.
  std::map<std::string, std::uint64_t> suspects(const Snapshot& last) const;

 private:
  struct Suspicion {
    const std::string* finding = nullptr;
    std::uint64_t time = 0;
  };

  void note_stuck(const Snapshot& snapshot);
  bool has_waited_since(const Goroutine& goroutine, std::uint64_t time, const Snapshot& last) const;
  bool looks_stuck(const Goroutine& goroutine, const Snapshot& last) const;
  bool has_unwalked_wait(const Snapshot& last, std::uint64_t least) const;

  Prover& prover_;
  const Deadlocks& deadlocks_;
  const FindingStore& store_;
  absl::flat_hash_map<GoroutineId, std::uint64_t> stuck_;  // When each looked so, with no pause to confirm it.
  std::set<std::string> findings_;
  absl::flat_hash_map<GoroutineId, Suspicion> suspicions_;
  std::uint64_t walked_ = 0;
  std::string walk_defect_;
  std::string pause_defect_;
};

}  // namespace chanwatch
