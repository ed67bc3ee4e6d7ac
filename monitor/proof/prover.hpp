#pragma once

#include <absl/container/node_hash_map.h>

#include <optional>
#include <tuple>

#include "monitor/proof/continuations.hpp"

namespace chanwatch {

// The goroutines of one snapshot that are blocked alike. Goroutines are indices into Snapshot::goroutines, ascending.
struct WaitingGroup {
  std::vector<std::uint32_t> members;
  std::vector<std::uint32_t> stuck;
  std::vector<std::uint32_t> stranded;  // Only a shutdown can release these.
  std::vector<std::uint32_t> examined;  // Those of both that only the proof about instances shows.
  Needs needs;
  bool on_nothing = false;
  PointId counterpart = no_id;  // An operation for which they wait, and that live code may perform.
};

struct Verdict {
  std::vector<WaitingGroup> groups;
  std::vector<bool> live_nodes;  // Of the snapshot's reach graph.
  std::string obstacle;          // Why the model had no say.
  bool guessed = false;          // It leaves out goroutines that were running, so it is only a reason to look closer.
  bool all_blocked = false;      // No goroutine can run, and no timer is pending.

  bool is_reachable(const Goroutine& goroutine) const;  // Whether live code can reach something that it waits on.
};

// Finds the goroutines that nothing can release.
//
// The live set starts as all that are not blocked, with what the runtime may run. A blocked goroutine joins it when
// something that it waits on is reachable from the set, and a member may still perform the matching operation. The two
// tests are over the whole set, since whoever holds a channel may hand it to whoever can use it. With no heap walk
// everything is reachable, and with no model everything may be performed.
class Prover {
 public:
  struct Evidence {
    bool model = true;
    bool heap = true;
  };

  Prover(const CodeMap& code, const CallIndex* index);  // No index without a model.

  Verdict judge(const Snapshot& snapshot, Evidence evidence);
  const Placement& placement(const Snapshot& snapshot, const Goroutine& goroutine);

  // Describes the last verdict, until the next use of it. Null without a model.
  Continuations* continuations() { return continuations_ ? &*continuations_ : nullptr; }

 private:
  class Fixpoint;
  using Key = std::tuple<Pc, bool, std::vector<StackFrame>>;  // A go statement, and a stack and whether it is complete.
  struct Known {
    Placement placement;
    std::uint64_t used_in = 0;  // The number of the last verdict that needed it.
  };

  const CodeMap& code_;
  const Model* model_;
  std::optional<Continuations> continuations_;
  bool has_hidden_objects_ = false;
  absl::node_hash_map<Key, Known> placements_;
  std::size_t added_bytes_ = 0;  // Since the unused ones last went.
  std::uint64_t verdicts_ = 0;
};

}  // namespace chanwatch
