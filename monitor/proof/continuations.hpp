#pragma once

#include <functional>

#include "base/marks.hpp"
#include "monitor/proof/waits.hpp"
#include "static/model/call_index.hpp"

namespace chanwatch {

// All that a growing set of goroutines may still do, with all that they may call, defer and start.
//
// A path ends at an operation that is held up: one that certainly blocks on an object on which another goroutine is
// stuck in the same way. It goes on once that goroutine is released.
//
// A paired unlock counts only if it is owed. Otherwise its lock comes first, and would queue up with the waiters.
class Continuations {
 public:
  // Hears once of each action that may be performed on each object, and of a point that performs it.
  using Listener = std::function<void(ObjectId, Action, PointId)>;

  Continuations(const Model& model, const CallIndex& index);

  void reset(Listener listener);
  void hold_up(ObjectId object, ActionSet actions);  // Before anything is added.
  void let_through(ObjectId object, ActionSet actions);

  void add(const Placement& placement, GoroutineId goroutine);
  void add(RoutineId routine) { push(model_.routines[routine].entry, {}); }  // Run by the runtime.
  // A lock that someone is in the middle of taking or giving up may be free, although others sleep on it.
  void add_under_way(PointId id, GoroutineId goroutine);
  bool advance();  // Looks at some more points. False if there were none.

  // One way to a point that was reached: the goroutine, or 0 for the runtime, and the functions on the way.
  std::pair<GoroutineId, std::vector<RoutineId>> route_to(PointId point) const;

 private:
  struct Source {
    GoroutineId goroutine;
    PointId call = no_id;  // What entered the point's routine.
  };
  struct Gate {
    std::uint32_t holders = 0;
    std::vector<PointId> queue;
  };

  void visit(PointId id);
  void perform(PointId id, Action action);
  void owe(PointId id);
  void push(PointId id, Source source);
  void enter(PointId call);
  void add_anywhere(RoutineId routine, GoroutineId goroutine);
  void mark_returning(RoutineId routine);
  void pass(PointId id);

  const Model& model_;
  const CallIndex& index_;
  std::vector<ObjectId> escaped_;
  Listener listener_;
  std::vector<PointId> open_;  // In the order met, so that routes are short.
  std::size_t next_ = 0;
  std::vector<Source> sources_;
  absl::flat_hash_map<std::pair<ObjectId, Action>, Gate> gates_;
  Marks met_;
  Marks visited_;
  Marks owed_;
  Marks entered_lists_;
  Marks returning_lists_;
  Marks returning_routines_;
  Marks whole_routines_;
  Marks whole_lists_;
  Marks performed_lists_;
  Marks performed_objects_;
};

}  // namespace chanwatch
