#include "monitor/proof/continuations.hpp"

namespace chanwatch {
namespace {

template <typename Visit>
void for_each_action(ActionSet actions, Visit visit) {
  for (unsigned action = 0; action < object_actions; ++action) {
    if ((actions & only(static_cast<Action>(action))) != 0) {
      visit(static_cast<Action>(action));
    }
  }
}

std::size_t slot(std::uint32_t id, Action action) { return id * object_actions + static_cast<std::size_t>(action); }

}  // namespace

Continuations::Continuations(const Model& model, const CallIndex& index)
    : model_(model),
      index_(index),
      sources_(model.points.size()),
      met_(model.points.size()),
      visited_(model.points.size()),
      owed_(model.points.size()),
      entered_lists_(model.list_starts.size()),
      returning_lists_(model.list_starts.size()),
      returning_routines_(model.routines.size()),
      whole_routines_(model.routines.size()),
      whole_lists_(model.list_starts.size()),
      performed_lists_([&] {
        ListId last = 0;
        for (const Point& point : model.points) {
          last = acts_on_objects(point.action) ? std::max(last, point.targets) : last;
        }
        return (last + std::size_t{1}) * object_actions;
      }()),
      performed_objects_(model.objects.size() * object_actions) {
  for (ObjectId id = 0; id < model.objects.size(); ++id) {
    if (model.objects[id].escaped) {
      escaped_.push_back(id);
    }
  }
}

void Continuations::reset(Listener listener) {
  listener_ = std::move(listener);
  open_.clear();
  next_ = 0;
  gates_.clear();
  for (Marks* marks : {&met_, &visited_, &owed_, &entered_lists_, &returning_lists_, &returning_routines_,
                       &whole_routines_, &whole_lists_, &performed_lists_, &performed_objects_}) {
    marks->clear();
  }
}

void Continuations::hold_up(ObjectId object, ActionSet actions) {
  for_each_action(actions, [&](Action action) { ++gates_[{object, action}].holders; });
}

void Continuations::let_through(ObjectId object, ActionSet actions) {
  for_each_action(actions, [&](Action action) {
    if (Gate& gate = gates_[{object, action}]; --gate.holders == 0) {
      for (const PointId id : std::exchange(gate.queue, {})) {
        pass(id);
      }
    }
  });
}

void Continuations::push(PointId id, Source source) {
  if (met_.insert(id)) {
    sources_[id] = source;
    open_.push_back(id);
  }
}

void Continuations::add(const Placement& placement, GoroutineId goroutine) {
  for (const PointId start : placement.starts) {
    push(start, {goroutine});
  }
  for (const PointId defer : placement.defers) {
    for (const RoutineId routine : model_.list(model_.points[defer].targets)) {
      push(model_.routines[routine].entry, {goroutine});
    }
  }
  for (const PointId unlock : placement.owed) {
    owe(unlock);
  }
  for (const RoutineId routine : placement.anywhere) {
    add_anywhere(routine, goroutine);
  }
}

void Continuations::add_anywhere(RoutineId routine, GoroutineId goroutine) {
  std::vector<std::pair<RoutineId, PointId>> routines{{routine, no_id}};
  for (std::size_t next = 0; next < routines.size(); ++next) {
    const auto [id, call] = routines[next];
    if (!whole_routines_.insert(id)) {
      continue;
    }
    for (PointId at = model_.routines[id].first; at < model_.routines[id].end; ++at) {
      push(at, {goroutine, call});
      owe(at);
      add_under_way(at, goroutine);
      // A panic runs what is deferred with no Call for it.
      const Point& point = model_.points[at];
      if ((point.action == Action::Call || point.action == Action::Defer) && whole_lists_.insert(point.targets)) {
        for (const RoutineId callee : model_.list(point.targets)) {
          routines.emplace_back(callee, at);
        }
      }
    }
  }
}

void Continuations::add_under_way(PointId id, GoroutineId goroutine) {
  if (const Action action = model_.points[id].action; action >= Action::Lock && action <= Action::ReadUnlock) {
    push(id, {goroutine});
    perform(id, Action::Unlock);
    perform(id, Action::ReadUnlock);
  }
}

void Continuations::owe(PointId id) {
  const Point& point = model_.points[id];
  if (point.pair == 0 || !owed_.insert(id)) {
    return;
  }
  if (point.action == Action::Defer) {
    for (const RoutineId thunk : model_.list(point.targets)) {
      owe(model_.routines[thunk].entry);
    }
  } else if (acts_on_objects(point.action) && visited_.contains(id)) {
    perform(id, point.action);
  }
}

bool Continuations::advance() {
  constexpr std::size_t batch = 256;
  const std::size_t first = next_;
  while (next_ < open_.size() && next_ < first + batch) {
    const PointId id = open_[next_++];
    visited_.insert(id);
    visit(id);
  }
  return next_ > first;
}

std::pair<GoroutineId, std::vector<RoutineId>> Continuations::route_to(PointId point) const {
  std::vector<RoutineId> route;
  for (PointId at = point; at != no_id; at = sources_[at].call) {
    route.insert(route.begin(), model_.points[at].routine);
  }
  return {sources_[point].goroutine, route};
}

void Continuations::visit(PointId id) {
  const Point& point = model_.points[id];
  if (acts_on_objects(point.action)) {
    if (point.pair == 0 || takes_lock(point.action) || owed_.contains(id)) {
      perform(id, point.action);
    }
    const std::span<const ObjectId> objects = model_.list(point.targets);
    if (const auto gate = objects.size() == 1 ? gates_.find(std::pair(objects[0], point.action)) : gates_.end();
        gate != gates_.end() && gate->second.holders > 0 && !point.indirect) {
      gate->second.queue.push_back(id);
      return;
    }
  }
  if (runs_routines(point.action)) {
    enter(id);
  }
  // Any statement may panic, so what is deferred may run at once, and a recovery may cut the routine short.
  if (point.action == Action::Return || point.recovers) {
    mark_returning(point.routine);
  }
  if (point.action != Action::Call || point.optional || returning_lists_.contains(point.targets)) {
    pass(id);
  }
}

void Continuations::pass(PointId id) {
  for (const PointId next : model_.list(model_.points[id].next)) {
    push(next, sources_[id]);
  }
}

void Continuations::perform(PointId id, Action action) {
  const Point& point = model_.points[id];
  if (!performed_lists_.insert(slot(point.targets, action))) {
    return;
  }
  // An operation on an unknown object may be on any that escaped.
  for (const ObjectId object : point.targets == 0 ? std::span<const ObjectId>(escaped_) : model_.list(point.targets)) {
    if (performed_objects_.insert(slot(object, action))) {
      listener_(object, action, id);
    }
  }
}

void Continuations::enter(PointId call) {
  if (const ListId routines = model_.points[call].targets; entered_lists_.insert(routines)) {
    for (const RoutineId routine : model_.list(routines)) {
      push(model_.routines[routine].entry, {sources_[call].goroutine, call});
    }
  }
}

void Continuations::mark_returning(RoutineId routine) {
  if (!returning_routines_.insert(routine)) {
    return;
  }
  for (const ListId list : index_.lists_naming(routine)) {
    for (const PointId call : index_.calls_of(returning_lists_.insert(list) ? list : 0)) {
      if (visited_.contains(call)) {
        pass(call);
      }
    }
  }
}

}  // namespace chanwatch
