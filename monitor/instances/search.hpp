#pragma once

#include "monitor/instances/goroutines.hpp"
#include "monitor/proof/prover.hpp"

namespace chanwatch::instances {

using HoldingId = Waiters::HoldingId;

// Runs the machine from all that is live in a snapshot, and from each goroutine that this releases.
class Search {
 public:
  Search(const CodeMap& code, const Snapshot& snapshot, const Verdict& verdict);

  // Runs until nothing more can be reached, or nobody is left to release. False if it gave up.
  bool settle(std::uint64_t budget);
  // Goes on following what these wait on, even once they have been released.
  void keep_watching(std::vector<HoldingId> holdings) { watched_ = std::move(holdings); }
  void drop_idle();  // Takes the workers at the heads of their loops for live.

  std::vector<HoldingId> waiting() const;
  bool was_stuck(HoldingId id) const { return was_stuck_[id]; }  // By the verdict.
  bool has_unread_stack() const { return has_unread_stack_; }
  bool has_unknown_code() const { return goroutines_.has_failed(); }

  const Goroutine& member(HoldingId id) const { return snapshot_.goroutines[graph_.holdings[id].goroutines.front()]; }
  void add_waited(HoldingId id, std::vector<NodeId>& nodes) const;
  const std::vector<std::vector<NodeId>>& holders() const { return holders_; }  // By node.
  std::vector<NodeId> with_near_holders(std::vector<NodeId> nodes) const;
  const Snapshot& snapshot() const { return snapshot_; }
  Engine& engine() { return engine_; }
  Goroutines& goroutines() { return goroutines_; }

 private:
  void add_goroutines(const Verdict& verdict);
  void add_roots();
  void note_function_values();
  void let_go_of_finalized(HoldingId id);
  void narrow();

  const Snapshot& snapshot_;
  const ObjectGraph& graph_;
  std::vector<HoldingId> released_;
  Engine engine_;
  Goroutines goroutines_{engine_, snapshot_};
  std::vector<std::vector<NodeId>> holders_;
  std::vector<bool> was_stuck_;
  absl::flat_hash_map<NodeId, std::uint32_t> keepers_;  // How often a node is in a `finalized` list that still waits.
  std::vector<HoldingId> watched_;
  bool has_unread_stack_ = false;
};

}  // namespace chanwatch::instances
