#include "monitor/proof/prover.hpp"

#include <absl/container/flat_hash_set.h>
#include <fmt/core.h>

#include <algorithm>

namespace chanwatch {
namespace {

constexpr std::size_t spare_placement_bytes = 8 << 20;

// A select may wait to send on some channels and to receive on others. Each kind is released separately.
using Directions = std::uint8_t;
constexpr Directions both_directions = 3;
constexpr Directions direction(bool sending) { return sending ? 1 : 2; }

}  // namespace

class Prover::Fixpoint {
 public:
  Fixpoint(Prover& prover, const Snapshot& snapshot, Evidence evidence)
      : prover_(prover),
        snapshot_(snapshot),
        model_(prover.model_),
        continuations_(prover.continuations()),
        walked_(evidence.heap && !snapshot.reach.empty()),
        waiters_(snapshot.goroutines.size()) {
    verdict_.obstacle = model_ == nullptr         ? "there is no model"
                        : !evidence.model         ? "the model is not trusted"
                        : snapshot.plugins_loaded ? "the program has loaded a plugin"
                                                  : model_->unbounded;
  }

  Verdict solve() && {
    const std::vector<std::uint32_t> live = sort_goroutines();
    index_waits();
    reached_.push_back(ReachGraph::roots);
    if (verdict_.obstacle.empty()) {
      seed_continuations(live);
    } else {
      give_up_on_model(verdict_.obstacle);
    }
    reach_hidden_objects();
    while (release_next() || reach_next() || (waiting_ > 0 && verdict_.obstacle.empty() && continuations_->advance())) {
    }
    for (WaitingGroup& group : verdict_.groups) {
      std::ranges::copy_if(group.members, std::back_inserter(group.stuck),
                           [&](std::uint32_t member) { return !waiters_[member].released; });
    }
    return std::move(verdict_);
  }

 private:
  struct Waiter {
    std::uint32_t group = 0;
    Directions reachable = 0;
    bool released = false;
  };
  struct Watch {
    std::uint32_t goroutine;
    Directions directions;
    std::uint32_t next;
  };
  struct Release {
    std::uint32_t group;
    ActionSet actions;
    Directions directions;

    bool operator==(const Release&) const = default;
  };
  struct Progress {
    Directions possible = 0;
    bool joined = false;
  };

  // Groups the blocked goroutines. Returns one of each kind of the others.
  std::vector<std::uint32_t> sort_goroutines() {
    std::vector<std::uint32_t> live;
    verdict_.all_blocked = !snapshot_.timers_pending;
    absl::flat_hash_map<std::tuple<std::uint32_t, Pc, Wait, std::size_t>, std::uint32_t> alike;
    for (std::uint32_t index = 0; index < snapshot_.goroutines.size(); ++index) {
      const Goroutine& goroutine = snapshot_.goroutines[index];
      if (goroutine.system) {
        continue;
      }
      const auto [group, first] = alike.try_emplace(
          {goroutine.stack, goroutine.created_at, goroutine.wait, goroutine.objects.size()}, verdict_.groups.size());
      if (goroutine.wait != Wait::None) {
        if (first) {
          verdict_.groups.push_back({.on_nothing = waits_on_nothing(goroutine)});
        }
        verdict_.groups[group->second].members.push_back(index);
        waiters_[index].group = group->second;
        waiting_ += waits_on_nothing(goroutine) ? 0 : 1;
        continue;
      }
      verdict_.all_blocked = false;
      if (!snapshot_.consistent && !snapshot_.stacks[goroutine.stack].complete) {
        verdict_.guessed = verdict_.obstacle.empty();
      } else if (first) {
        live.push_back(index);
      }
    }
    progress_.resize(verdict_.groups.size());
    return live;
  }

  void index_waits() {
    verdict_.live_nodes.resize(walked_ ? snapshot_.reach.size() : 1);
    first_watch_.assign(verdict_.live_nodes.size(), no_id);
    const auto watch = [&](ReachGraph::Node node, std::uint32_t member, Directions directions) {
      std::uint32_t& first = first_watch_[walked_ ? node : ReachGraph::roots];
      watches_.push_back({member, directions, first});
      first = static_cast<std::uint32_t>(watches_.size() - 1);
    };
    for (const WaitingGroup& group : verdict_.groups) {
      for (const std::uint32_t member : group.members) {
        const std::vector<WaitedObject>& objects = snapshot_.goroutines[member].objects;
        for (const WaitedObject& object : objects) {
          watch(object.node, member, direction(object.sending));
        }
        if (objects.empty() && !group.on_nothing) {
          watch(ReachGraph::roots, member, both_directions);
        }
      }
    }
  }

  void seed_continuations(const std::vector<std::uint32_t>& live) {
    continuations_->reset([this](ObjectId object, Action action, PointId by) { on_performed(object, action, by); });
    for (std::uint32_t id = 0; id < verdict_.groups.size(); ++id) {
      WaitingGroup& group = verdict_.groups[id];
      if (group.on_nothing) {
        continue;
      }
      const Goroutine& member = snapshot_.goroutines[group.members.front()];
      group.needs = needs_of(*model_, placement(group.members.front()), member.wait, member.objects.size());
      continuations_->hold_up(group.needs.certain, group.needs.holds_up);
      index_needs(id);
      if (!group.needs.unknown.empty()) {
        make_possible(id, both_directions);
      }
    }
    continuations_->add(model_->background);
    if (snapshot_.timers_pending) {
      continuations_->add(model_->timers);
    }
    for (const std::uint32_t goroutine : live) {
      join(goroutine);
      for (const PointId point : placement(goroutine).current) {
        continuations_->add_under_way(point, snapshot_.goroutines[goroutine].id);
      }
    }
  }

  // The program may get back to these from an integer or from C, so a heap walk says nothing of them.
  void reach_hidden_objects() {
    if (!walked_ || !prover_.has_hidden_objects_) {
      return;
    }
    const auto is_hidden = [&](const Need& need) {
      return std::ranges::any_of(model_->list(model_->points[need.point].targets),
                                 [&](ObjectId object) { return model_->objects[object].hidden; });
    };
    for (const WaitingGroup& group : verdict_.groups) {
      if (group.needs.unknown.empty() && !group.needs.any_of.empty() &&
          std::ranges::none_of(group.needs.any_of, is_hidden)) {
        continue;
      }
      for (const std::uint32_t member : group.members) {
        for (const WaitedObject& object : snapshot_.goroutines[member].objects) {
          reached_.push_back(object.node);
        }
      }
    }
  }

  // A wait in much-used code has a need for each of its many contexts, and most are alike.
  void index_needs(std::uint32_t group) {
    absl::flat_hash_set<std::tuple<ListId, ActionSet, Directions>> seen;
    for (const Need& need : verdict_.groups[group].needs.any_of) {
      const Point& point = model_->points[need.point];
      const Release release{group, need.releases, direction(point.action == Action::Send)};
      if (!seen.emplace(point.targets, release.actions, release.directions).second) {
        continue;
      }
      for (const ObjectId object : model_->list(point.targets)) {
        if (std::vector<Release>& releases = releases_by_[object]; releases.empty() || releases.back() != release) {
          releases.push_back(release);
        }
      }
    }
  }

  const Placement& placement(std::uint32_t goroutine) {
    return prover_.placement(snapshot_, snapshot_.goroutines[goroutine]);
  }

  void join(std::uint32_t goroutine) {
    const Placement& where = placement(goroutine);
    continuations_->add(where, snapshot_.goroutines[goroutine].id);
    continuations_->add(model_->timers);  // Whoever runs may arm one.
    if (!where.unknown.empty()) {
      give_up_on_model(
          fmt::format("goroutine {} may do anything, as {}", snapshot_.goroutines[goroutine].id, where.unknown));
    }
  }

  void give_up_on_model(std::string why) {
    verdict_.obstacle = std::move(why);
    for (std::uint32_t group = 0; group < verdict_.groups.size(); ++group) {
      make_possible(group, both_directions);
    }
  }

  void on_performed(ObjectId object, Action action, PointId by) {
    const auto found = releases_by_.find(object);
    if (found == releases_by_.end()) {
      return;
    }
    for (const auto& [group, actions, directions] : found->second) {
      if ((actions & only(action)) != 0) {
        if (verdict_.groups[group].counterpart == no_id) {
          verdict_.groups[group].counterpart = by;
        }
        make_possible(group, directions);
      }
    }
  }

  void make_possible(std::uint32_t group, Directions directions) {
    if ((directions & ~progress_[group].possible) != 0) {
      progress_[group].possible |= directions;
      for (const std::uint32_t member : verdict_.groups[group].members) {
        consider(member);
      }
    }
  }

  void consider(std::uint32_t goroutine) {
    Waiter& waiter = waiters_[goroutine];
    if (!waiter.released && (waiter.reachable & progress_[waiter.group].possible) != 0) {
      waiter.released = true;
      --waiting_;
      released_.push_back(goroutine);
    }
  }

  bool release_next() {
    if (released_.empty()) {
      return false;
    }
    const std::uint32_t goroutine = released_.back();
    released_.pop_back();
    if (walked_) {
      reached_.push_back(snapshot_.goroutines[goroutine].node);
    }
    const std::uint32_t group = waiters_[goroutine].group;
    if (verdict_.obstacle.empty() && !std::exchange(progress_[group].joined, true)) {
      continuations_->let_through(verdict_.groups[group].needs.certain, verdict_.groups[group].needs.holds_up);
      join(goroutine);
    }
    return true;
  }

  bool reach_next() {
    if (reached_.empty()) {
      return false;
    }
    const ReachGraph::Node node = reached_.back();
    reached_.pop_back();
    if (verdict_.live_nodes[node]) {
      return true;
    }
    verdict_.live_nodes[node] = true;
    for (std::uint32_t at = first_watch_[node]; at != no_id; at = watches_[at].next) {
      waiters_[watches_[at].goroutine].reachable |= watches_[at].directions;
      consider(watches_[at].goroutine);
    }
    if (walked_) {
      std::ranges::copy(snapshot_.reach.from(node), std::back_inserter(reached_));
    }
    return true;
  }

  Prover& prover_;
  const Snapshot& snapshot_;
  const Model* model_;
  Continuations* continuations_;
  bool walked_;
  Verdict verdict_;
  std::vector<Waiter> waiters_;             // By goroutine.
  std::vector<Progress> progress_;          // By group.
  std::vector<std::uint32_t> first_watch_;  // By node.
  std::vector<Watch> watches_;
  absl::flat_hash_map<ObjectId, std::vector<Release>> releases_by_;
  std::vector<ReachGraph::Node> reached_;
  std::vector<std::uint32_t> released_;
  std::size_t waiting_ = 0;
};

bool Verdict::is_reachable(const Goroutine& goroutine) const {
  return std::ranges::any_of(goroutine.objects, [&](const WaitedObject& object) {
    return object.node >= live_nodes.size() || live_nodes[object.node];
  });
}

Prover::Prover(const CodeMap& code, const CallIndex* index) : code_(code), model_(code.subject().model) {
  if (model_ != nullptr) {
    continuations_.emplace(*model_, *index);
    has_hidden_objects_ = std::ranges::any_of(model_->objects, &Object::hidden);
  }
}

const Placement& Prover::placement(const Snapshot& snapshot, const Goroutine& goroutine) {
  const Stack& stack = snapshot.stacks[goroutine.stack];
  const auto [known, added] = placements_.try_emplace(Key{goroutine.created_at, stack.complete, stack.frames});
  Known& entry = known->second;
  if (added) {
    entry.placement = place(code_, stack, goroutine.created_at);
    added_bytes_ += sizeof(*known) + stack.frames.size() * sizeof(StackFrame) + entry.placement.bytes();
  }
  entry.used_in = verdicts_;
  return entry.placement;
}

Verdict Prover::judge(const Snapshot& snapshot, Evidence evidence) {
  if (added_bytes_ > spare_placement_bytes) {
    absl::erase_if(placements_, [&](const auto& known) { return known.second.used_in != verdicts_; });
    added_bytes_ = 0;
  }
  ++verdicts_;
  return Fixpoint(*this, snapshot, evidence).solve();
}

}  // namespace chanwatch
