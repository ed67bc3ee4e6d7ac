#pragma once

#include <absl/container/node_hash_map.h>

#include <optional>

#include "monitor/futures.hpp"

namespace chanwatch {

// The goroutines of one snapshot that are blocked alike.
struct WaitingGroup {
  std::vector<std::uint32_t> members;  // Into Snapshot::goroutines.
  Needs needs;
  bool on_nothing = false;
  bool stuck = false;
  PointId released_by = no_id;  // An operation that a live goroutine may perform, if that is why it is not stuck.
};

struct Verdict {
  std::vector<WaitingGroup> groups;
  std::string obstacle;    // Why the model can prove nothing of this snapshot.
  bool guessed = false;    // It leaves out goroutines that were running, so it is only a reason to look closer.
  bool all_stuck = false;  // No goroutine can ever run again.
};

// Finds the goroutines that nothing can release. The live set starts as all that are not blocked, with what the
// runtime may run. A blocked goroutine joins it when a member may still perform the operation that it waits for.
class Prover {
 public:
  Prover(const CodeMap& code, const CallIndex* index);  // No index without a model.

  Verdict judge(const Snapshot& snapshot);
  const Placement& placement(const Snapshot& snapshot, const Goroutine& goroutine);

 private:
  void release_by_counterparts(const Snapshot& snapshot, const std::vector<const Placement*>& live, Verdict& verdict);

  const CodeMap& code_;
  const Model* model_;
  std::optional<Futures> futures_;
  absl::node_hash_map<std::vector<Pc>, Placement> placements_;
};

}  // namespace chanwatch
