#include "monitor/prover.hpp"

#include <algorithm>

namespace chanwatch {
namespace {

constexpr std::size_t most_placements = 20'000;

// A lock that someone is in the middle of taking or giving up may be free, although others sleep on it.
absl::flat_hash_set<ObjectId> locks_in_motion(const Model& model, const std::vector<const Placement*>& live) {
  absl::flat_hash_set<ObjectId> moving;
  for (const Placement* placement : live) {
    for (const PointId id : placement->current) {
      if (const Point& point = model.points[id]; point.action >= Action::Lock && point.action <= Action::ReadUnlock) {
        moving.insert(model.list(point.targets).begin(), model.list(point.targets).end());
      }
    }
  }
  return moving;
}

}  // namespace

Prover::Prover(const CodeMap& code, const CallIndex* index) : code_(code), model_(code.subject().model) {
  if (model_ != nullptr) {
    futures_.emplace(*model_, *index);
  }
}

const Placement& Prover::placement(const Snapshot& snapshot, const Goroutine& goroutine) {
  const Stack& stack = snapshot.stacks[goroutine.stack];
  std::vector<Pc> key{goroutine.created_at, stack.complete ? 1U : 0U};
  for (const StackFrame frame : stack.frames) {
    key.push_back(frame.interrupted ? ~frame.pc : frame.pc);
  }
  const auto [known, added] = placements_.try_emplace(std::move(key));
  if (added) {
    known->second = place(code_, stack, goroutine.created_at);
  }
  return known->second;
}

Verdict Prover::judge(const Snapshot& snapshot) {
  if (placements_.size() > most_placements) {
    placements_.clear();
  }
  Verdict verdict;
  std::vector<const Placement*> live;
  bool any_live = false;
  absl::flat_hash_map<std::tuple<std::uint32_t, Pc, Wait, std::size_t>, std::size_t> alike;
  for (std::uint32_t index = 0; index < snapshot.goroutines.size(); ++index) {
    const Goroutine& goroutine = snapshot.goroutines[index];
    if (goroutine.system) {
      continue;
    }
    const auto [group, first] = alike.try_emplace(
        {goroutine.stack, goroutine.created_at, goroutine.wait, goroutine.objects.size()}, verdict.groups.size());
    if (goroutine.wait != Wait::None) {
      if (first) {
        verdict.groups.push_back({.on_nothing = waits_on_nothing(goroutine), .stuck = true});
      }
      verdict.groups[group->second].members.push_back(index);
      continue;
    }
    any_live = true;
    if (!snapshot.consistent && !snapshot.stacks[goroutine.stack].complete) {
      verdict.guessed = true;
    } else if (first && model_ != nullptr) {
      live.push_back(&placement(snapshot, goroutine));
    }
  }

  verdict.obstacle = model_ == nullptr         ? "there is no model"
                     : snapshot.plugins_loaded ? "the program has loaded a plugin"
                                               : model_->unbounded;
  if (verdict.obstacle.empty()) {
    release_by_counterparts(snapshot, live, verdict);
  }
  for (WaitingGroup& group : verdict.groups) {
    group.stuck = group.on_nothing || (group.stuck && verdict.obstacle.empty());
  }
  verdict.all_stuck = !any_live && !snapshot.timers_pending && !verdict.groups.empty() &&
                      std::ranges::all_of(verdict.groups, &WaitingGroup::stuck);
  return verdict;
}

void Prover::release_by_counterparts(const Snapshot& snapshot, const std::vector<const Placement*>& live,
                                     Verdict& verdict) {
  const auto placement_of = [&](const WaitingGroup& group) -> const Placement& {
    return placement(snapshot, snapshot.goroutines[group.members.front()]);
  };
  const auto join = [&](const Placement& placement) {
    futures_->add(placement);
    futures_->add(model_->timers);  // Whoever runs may arm one.
    if (!placement.unknown.empty()) {
      verdict.obstacle = "a live goroutine may do anything: " + placement.unknown;
    }
  };
  std::size_t waiting = 0;
  const auto release = [&](WaitingGroup& group, PointId by) {
    if (std::exchange(group.stuck, false)) {
      --waiting;
      group.released_by = by;
      futures_->let_through(group.needs.certain, group.needs.holds_up);
      join(placement_of(group));
    }
  };
  absl::flat_hash_map<ObjectId, std::vector<std::pair<WaitingGroup*, ActionSet>>> waiters;
  futures_->reset([&](ObjectId object, Action action, PointId by) {
    if (const auto found = waiters.find(object); found != waiters.end()) {
      for (const auto& [group, releases] : found->second) {
        if ((releases & only(action)) != 0) {
          release(*group, by);
        }
      }
    }
  });

  const absl::flat_hash_set<ObjectId> moving = locks_in_motion(*model_, live);
  for (WaitingGroup& group : verdict.groups) {
    if (group.on_nothing) {
      continue;
    }
    ++waiting;
    const Goroutine& member = snapshot.goroutines[group.members.front()];
    group.needs = needs_of(*model_, placement_of(group), member.wait, member.objects.size());
    if (moving.contains(group.needs.certain)) {
      group.needs.holds_up = 0;
    }
    futures_->hold_up(group.needs.certain, group.needs.holds_up);
    for (const Need& need : group.needs.any_of) {
      for (const ObjectId object : model_->list(model_->points[need.point].targets)) {
        waiters[object].emplace_back(&group, need.releases);
      }
    }
  }
  futures_->add(model_->background);
  if (snapshot.timers_pending) {
    futures_->add(model_->timers);
  }
  for (const Placement* placement : live) {
    join(*placement);
  }
  for (WaitingGroup& group : verdict.groups) {
    if (!group.needs.unknown.empty()) {
      release(group, no_id);
    }
  }
  while (waiting > 0 && verdict.obstacle.empty() && futures_->advance()) {
  }
}

}  // namespace chanwatch
