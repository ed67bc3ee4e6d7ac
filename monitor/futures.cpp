#include "monitor/futures.hpp"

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

Futures::Futures(const Model& model, const CallIndex& index)
    : model_(model),
      index_(index),
      visited_(model.points.size()),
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

void Futures::reset(Listener listener) {
  listener_ = std::move(listener);
  open_.clear();
  gates_.clear();
  for (Marks* marks : {&visited_, &entered_lists_, &returning_lists_, &returning_routines_, &whole_routines_,
                       &whole_lists_, &performed_lists_, &performed_objects_}) {
    marks->clear();
  }
}

void Futures::hold_up(ObjectId object, ActionSet actions) {
  for_each_action(actions, [&](Action action) { ++gates_[{object, action}].holders; });
}

void Futures::let_through(ObjectId object, ActionSet actions) {
  for_each_action(actions, [&](Action action) {
    if (Gate& gate = gates_[{object, action}]; --gate.holders == 0) {
      for (const PointId id : std::exchange(gate.queue, {})) {
        pass(id);
      }
    }
  });
}

void Futures::add(const Placement& placement) {
  open_.insert(open_.end(), placement.starts.begin(), placement.starts.end());
  for (const PointId defer : placement.defers) {
    enter(model_.points[defer].targets);
  }
  for (const RoutineId routine : placement.anywhere) {
    add_anywhere(routine);
  }
}

void Futures::add_anywhere(RoutineId routine) {
  for (std::vector<RoutineId> routines{routine}; !routines.empty();) {
    const RoutineId id = routines.back();
    routines.pop_back();
    if (!whole_routines_.insert(id)) {
      continue;
    }
    for (PointId at = model_.routines[id].first; at < model_.routines[id].end; ++at) {
      open_.push_back(at);
      if (const Point& point = model_.points[at]; point.action == Action::Call && whole_lists_.insert(point.targets)) {
        routines.insert(routines.end(), model_.list(point.targets).begin(), model_.list(point.targets).end());
      }
    }
  }
}

bool Futures::advance() {
  constexpr int batch = 256;
  const bool any = !open_.empty();
  for (int count = 0; count < batch && !open_.empty(); ++count) {
    const PointId id = open_.back();
    open_.pop_back();
    if (visited_.insert(id)) {
      visit(id);
    }
  }
  return any;
}

void Futures::visit(PointId id) {
  const Point& point = model_.points[id];
  if (acts_on_objects(point.action)) {
    perform(id);
    const std::span<const ObjectId> objects = model_.list(point.targets);
    if (const auto gate = objects.size() == 1 ? gates_.find(std::pair(objects[0], point.action)) : gates_.end();
        gate != gates_.end() && gate->second.holders > 0 && !point.indirect) {
      gate->second.queue.push_back(id);
      return;
    }
  }
  if (runs_routines(point.action)) {
    enter(point.targets);
  }
  // Any statement may panic, so what is deferred may run at once, and a recovery may cut the routine short.
  if (point.action == Action::Return || point.recovers) {
    mark_returning(point.routine);
  }
  if (point.action != Action::Call || point.optional || returning_lists_.contains(point.targets)) {
    pass(id);
  }
}

void Futures::pass(PointId id) {
  const std::span<const PointId> next = model_.list(model_.points[id].next);
  open_.insert(open_.end(), next.begin(), next.end());
}

void Futures::perform(PointId id) {
  const Point& point = model_.points[id];
  if (!performed_lists_.insert(slot(point.targets, point.action))) {
    return;
  }
  // An operation on an unknown object may be on any that escaped.
  for (const ObjectId object : point.targets == 0 ? std::span<const ObjectId>(escaped_) : model_.list(point.targets)) {
    if (performed_objects_.insert(slot(object, point.action))) {
      listener_(object, point.action, id);
    }
  }
}

void Futures::enter(ListId routines) {
  if (entered_lists_.insert(routines)) {
    for (const RoutineId routine : model_.list(routines)) {
      add(routine);
    }
  }
}

void Futures::mark_returning(RoutineId routine) {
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
