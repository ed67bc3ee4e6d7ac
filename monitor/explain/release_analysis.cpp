#include "monitor/explain/release_analysis.hpp"

#include <algorithm>

namespace chanwatch {
namespace {

// This only explains, so it may cost little beside the proof.
constexpr std::size_t most_continuations = 128;
constexpr std::size_t most_searches = 512;
constexpr std::size_t most_batches_of_a_search = 64;

constexpr ActionSet unlocks = only(Action::Unlock) | only(Action::ReadUnlock);

// The unlock itself, or the one that a Defer registers.
const Point& unlock_at(const Model& model, PointId id) {
  const Point& point = model.points[id];
  return point.action == Action::Defer && !model.list(point.targets).empty()
             ? model.points[model.routines[model.list(point.targets).front()].entry]
             : point;
}

bool spawns(const Model& model, RoutineId parent, RoutineId child) {
  const Routine& routine = model.routines[parent];
  return std::ranges::any_of(
      std::span(model.points).subspan(routine.first, routine.end - routine.first), [&](const Point& point) {
        return point.action == Action::Spawn && std::ranges::count(model.list(point.targets), child) > 0;
      });
}

}  // namespace

ReleaseAnalysis::ReleaseAnalysis(const Snapshot& snapshot, const Verdict& verdict, Prover& prover, const Model* model)
    : snapshot_(snapshot),
      verdict_(verdict),
      prover_(prover),
      model_(verdict.obstacle.empty() ? model : nullptr),
      wanted_(verdict.groups.size()) {
  for (std::size_t group = 0; group < wanted_.size() && model_ != nullptr; ++group) {
    const Needs& needs = verdict.groups[group].needs;
    if (verdict.groups[group].stuck.empty() || !needs.unknown.empty()) {
      continue;
    }
    for (const Need& need : needs.any_of) {
      for (const ObjectId object : model_->list(model_->points[need.point].targets)) {
        wanted_[group][object] |= need.releases;
      }
    }
  }
}

bool ReleaseAnalysis::waits_on_single_objects(std::uint32_t group) const {
  const Actions& wanted = wanted_by(group);
  const std::size_t objects = snapshot_.goroutines[verdict_.groups[group].stuck.front()].objects.size();
  return !wanted.empty() && wanted.size() <= objects &&
         std::ranges::all_of(wanted, [&](const auto& each) { return model_->objects[each.first].single; });
}

bool ReleaseAnalysis::wait_on_one_kind(std::uint32_t group, std::uint32_t other) const {
  return std::ranges::any_of(wanted_by(group), [&](const auto& each) { return wanted_by(other).contains(each.first); });
}

bool ReleaseAnalysis::meets(const Point& point, const Actions& wanted) const {
  return acts_on_objects(point.action) && std::ranges::any_of(model_->list(point.targets), [&](ObjectId object) {
           const auto found = wanted.find(object);
           return found != wanted.end() && (found->second & only(point.action)) != 0;
         });
}

// It does not hold the lock that it is waiting to take, unless a loop has deferred that unlock before.
Placement ReleaseAnalysis::placement_of(std::uint32_t group) {
  Placement placement = prover_.placement(snapshot_, snapshot_.goroutines[verdict_.groups[group].stuck.front()]);
  std::erase_if(placement.owed, [&](PointId id) {
    const Point& unlock = model_->points[id];
    return unlock.pair == 0 || (std::ranges::count(placement.defers, id) == 0 &&
                                std::ranges::any_of(placement.current, [&](PointId current) {
                                  const Point& lock = model_->points[current];
                                  return lock.routine == unlock.routine && lock.pair == unlock.pair;
                                }));
  });
  return placement;
}

const ReleaseAnalysis::Actions& ReleaseAnalysis::continuation_of(std::uint32_t group) {
  const auto [known, added] = continuations_.try_emplace(group);
  if (added) {
    Continuations& continuations = *prover_.continuations();
    continuations.reset(
        [&future = known->second](ObjectId object, Action action, PointId) { future[object] |= only(action); });
    continuations.add(placement_of(group), {});
    while (continuations.advance()) {
    }
  }
  return known->second;
}

std::vector<PointId> ReleaseAnalysis::locks_held(const Placement& placement, const Actions& wanted) const {
  std::vector<PointId> held;
  std::ranges::copy_if(placement.owed, std::back_inserter(held),
                       [&](PointId id) { return meets(unlock_at(*model_, id), wanted); });
  return held;
}

// Only a channel's making is a point. Anything else may be made by the function that declares it, or for a new
// goroutine.
bool ReleaseAnalysis::may_be_new(ObjectId object, PointId operation) const {
  const Object& made = model_->objects[object];
  const std::vector<RoutineId> route = prover_.continuations()->route_to(operation).second;
  for (std::size_t step = 1; step < route.size() && !made.channel; ++step) {
    if (model_->routines[route[step]].function == made.function ||
        (!made.single && spawns(*model_, route[step - 1], route[step]))) {
      return true;
    }
  }
  return false;
}

// Follows it only as far as an operation that makes or takes such an object, since what comes after is for that one.
bool ReleaseAnalysis::reaches_release(Placement placement, const Actions& wanted) {
  if (++searches_ > most_searches) {
    return false;
  }
  Continuations& continuations = *prover_.continuations();
  bool found = false;
  continuations.reset([&](ObjectId object, Action action, PointId id) {
    const Point& point = model_->points[id];
    // A lock that may be one of several does not stop the search.
    const bool is_vague = (only(action) & unlocks) != 0 && model_->list(point.targets).size() > 1;
    found = found || (wanted.contains(object) && meets(point, wanted) && !is_vague && !may_be_new(object, id));
  });
  for (const auto& [object, releases] : wanted) {
    const ActionSet takes = releases == only(Action::Unlock)       ? only(Action::Lock)
                            : releases == only(Action::ReadUnlock) ? only(Action::ReadLock)
                                                                   : 0;
    continuations.hold_up(object, only(Action::Make) | takes);
    if (std::ranges::any_of(placement.current, [&](PointId id) {
          return model_->points[id].pair == 0 && meets(model_->points[id], {{object, takes}});
        })) {
      placement.starts.clear();  // The unlock that follows may be of the lock that it waits for.
    }
  }
  placement.owed.clear();
  placement.anywhere.clear();
  continuations.add(placement, {});
  for (std::size_t batch = 0; batch < most_batches_of_a_search && !found && continuations.advance(); ++batch) {
  }
  continuations.reset([](ObjectId, Action, PointId) {});
  return found;
}

ReleaseChance ReleaseAnalysis::of(std::uint32_t releaser, std::uint32_t waiter) {
  const Actions& wanted = wanted_by(waiter);
  if (wanted.empty() || (continuations_.size() == most_continuations && !continuations_.contains(releaser))) {
    return ReleaseChance::Unknown;
  }
  const auto [known, added] = known_.try_emplace({releaser, waiter}, ReleaseChance::None);
  if (!added) {
    return known->second;
  }
  Placement placement = placement_of(releaser);
  const Actions& future = continuation_of(releaser);
  const bool performs = std::ranges::any_of(wanted, [&](const auto& each) {
    const auto done = future.find(each.first);
    return done != future.end() && (done->second & each.second) != 0;
  });
  if (!placement.unknown.empty()) {
    known->second = ReleaseChance::Unknown;
  } else if (!locks_held(placement, wanted).empty()) {
    known->second = ReleaseChance::Direct;
  } else if (performs) {
    known->second = reaches_release(std::move(placement), wanted) ? ReleaseChance::Direct : ReleaseChance::Remote;
  }
  return known->second;
}

// A function that locks `from.mu` and then `to.mu` means two locks. Two functions that each lock `s.mu` may mean one.
bool ReleaseAnalysis::may_wait_for_own_lock(std::uint32_t group) {
  if (of(group, group) != ReleaseChance::Direct) {
    return false;
  }
  const Placement placement = placement_of(group);
  const auto is_other_expression = [&](PointId held) {
    const Point& unlock = model_->points[held];
    const Routine& routine = model_->routines[unlock.routine];
    const auto points = std::span(model_->points).subspan(routine.first, routine.end - routine.first);
    const auto lock = std::ranges::find_if(
        points, [&](const Point& point) { return takes_lock(point.action) && point.pair == unlock.pair; });
    return lock != points.end() && std::ranges::any_of(placement.current, [&](PointId id) {
             return model_->points[id].routine == unlock.routine && model_->points[id].subject != lock->subject;
           });
  };
  const std::vector<PointId> held = locks_held(placement, wanted_by(group));
  return held.empty() || !std::ranges::all_of(held, is_other_expression);
}

}  // namespace chanwatch
