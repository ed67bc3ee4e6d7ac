#pragma once

#include "monitor/proof/prover.hpp"

namespace chanwatch {

// What the model says that a stuck group would do for another, if it ran.
enum class ReleaseChance : std::uint8_t {
  None,
  Unknown,  // The model has no say.
  Remote,   // It may come to a matching operation, but perhaps only on an object that it has made or locked by then.
  Direct,   // It goes on to one on an object that is there already, or has a lock of that kind to give up.
};

class ReleaseAnalysis {
 public:
  ReleaseAnalysis(const Snapshot& snapshot, const Verdict& verdict, Prover& prover, const Model* model);

  // These take the numbers of groups.
  ReleaseChance of(std::uint32_t releaser, std::uint32_t waiter);
  bool may_wait_for_own_lock(std::uint32_t group);
  bool waits_on_single_objects(std::uint32_t group) const;  // Each is the only one of its kind.
  bool wait_on_one_kind(std::uint32_t group, std::uint32_t other) const;

 private:
  using Actions = absl::flat_hash_map<ObjectId, ActionSet>;

  const Actions& wanted_by(std::uint32_t group) const { return wanted_[group]; }
  bool meets(const Point& point, const Actions& wanted) const;
  Placement placement_of(std::uint32_t group);
  const Actions& continuation_of(std::uint32_t group);
  std::vector<PointId> locks_held(const Placement& placement, const Actions& wanted) const;
  bool reaches_release(Placement placement, const Actions& wanted);
  bool may_be_new(ObjectId object, PointId operation) const;

  const Snapshot& snapshot_;
  const Verdict& verdict_;
  Prover& prover_;
  const Model* model_;
  std::vector<Actions> wanted_;  // By group: what would release it. Empty if that is unknown.
  absl::node_hash_map<std::uint32_t, Actions> continuations_;
  absl::flat_hash_map<std::pair<std::uint32_t, std::uint32_t>, ReleaseChance> known_;
  std::size_t searches_ = 0;
};

}  // namespace chanwatch
