#pragma once

#include <functional>

#include "monitor/waits.hpp"
#include "static/call_index.hpp"
#include "static/marks.hpp"

namespace chanwatch {

// All that a growing set of goroutines may still do, with all that they may call, defer and start.
//
// A path ends at an operation that is held up: one that certainly blocks on an object on which another goroutine is
// stuck in the same way. It goes on once that goroutine is released.
class Futures {
 public:
  // Hears once of each action that may be performed on each object, and of a point that performs it.
  using Listener = std::function<void(ObjectId, Action, PointId)>;

  Futures(const Model& model, const CallIndex& index);

  void reset(Listener listener);
  void hold_up(ObjectId object, ActionSet actions);  // Before anything is added.
  void let_through(ObjectId object, ActionSet actions);

  void add(const Placement& placement);
  void add(RoutineId routine) { open_.push_back(model_.routines[routine].entry); }
  bool advance();  // Looks at some more points. False if there were none.

 private:
  struct Gate {
    std::uint32_t holders = 0;
    std::vector<PointId> queue;
  };

  void visit(PointId id);
  void perform(PointId id);
  void enter(ListId routines);
  void add_anywhere(RoutineId routine);
  void mark_returning(RoutineId routine);
  void pass(PointId id);

  const Model& model_;
  const CallIndex& index_;
  std::vector<ObjectId> escaped_;
  Listener listener_;
  std::vector<PointId> open_;
  absl::flat_hash_map<std::pair<ObjectId, Action>, Gate> gates_;
  Marks visited_;
  Marks entered_lists_;
  Marks returning_lists_;
  Marks returning_routines_;
  Marks whole_routines_;
  Marks whole_lists_;
  Marks performed_lists_;
  Marks performed_objects_;
};

}  // namespace chanwatch
