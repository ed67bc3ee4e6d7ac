#include "monitor/proof/coverage.hpp"

#include <algorithm>

namespace chanwatch {
namespace {

constexpr std::uint64_t lasting_wait = 1'000'000'000;

}  // namespace

void Coverage::note_stuck(const Snapshot& snapshot) {
  // What the model says of a running process is a guess, which counts only if no pause can settle it.
  const Verdict verdict = prover_.judge(snapshot, {.model = deadlocks_.distrust().empty() && !pause_defect_.empty()});
  for (const WaitingGroup& group : verdict.groups) {
    for (const std::uint32_t member : group.stuck) {
      if (const Goroutine& goroutine = snapshot.goroutines[member]; !deadlocks_.is_settled(goroutine)) {
        stuck_[goroutine.id] = snapshot.finished;
      }
    }
  }
}

void Coverage::looked(const Snapshot& snapshot, bool paused) {
  if (!snapshot.reach_defect.empty()) {
    walk_failed(snapshot.reach_defect, snapshot.over_limit || paused);
    pause_defect_ = paused ? snapshot.reach_defect : pause_defect_;
  } else if (!snapshot.reach.empty()) {
    walked_ = snapshot.finished;
    walk_defect_.clear();
    stuck_.clear();
    if (snapshot.consistent) {
      pause_defect_.clear();
    } else {
      note_stuck(snapshot);
    }
  }
}

void Coverage::pause_failed(const Snapshot& look, const std::string& why) {
  pause_defect_ = why;
  note_stuck(look);
}

void Coverage::walk_failed(const std::string& why, bool lasting) {
  if (lasting || walked_ == 0) {
    walk_defect_ = why;
  }
}

void Coverage::suspected(const Finding& deadlock) {
  const std::string* finding = &*findings_.insert(deadlock.id).first;
  for (const GoroutineId id : deadlock.goroutines) {
    suspicions_.try_emplace(id, Suspicion{finding, deadlock.time});
  }
}

bool Coverage::has_waited_since(const Goroutine& goroutine, std::uint64_t time, const Snapshot& last) const {
  return goroutine.parked && !deadlocks_.is_settled(goroutine) &&
         time + deadlocks_.waited(goroutine, last.finished) >= last.finished;
}

bool Coverage::looks_stuck(const Goroutine& goroutine, const Snapshot& last) const {
  const auto stuck = stuck_.find(goroutine.id);
  return stuck != stuck_.end() && has_waited_since(goroutine, stuck->second, last);
}

bool Coverage::has_unwalked_wait(const Snapshot& last, std::uint64_t least) const {
  return std::ranges::any_of(last.goroutines, [&](const Goroutine& goroutine) {
    return goroutine.wait != Wait::None && !goroutine.system && !has_waited_since(goroutine, walked_, last) &&
           has_waited_since(goroutine, last.finished - std::min(least, last.finished), last);
  });
}

bool Coverage::wants_verdict(const Snapshot& last) const {
  return has_unwalked_wait(last, walked_ == 0 ? 0 : lasting_wait) || deadlocks_.concern(last) == Concern::Suspect ||
         (pause_defect_.empty() &&
          std::ranges::any_of(last.goroutines, [&](const Goroutine& each) { return looks_stuck(each, last); }));
}

std::map<std::string, std::string> Coverage::unconfirmed(const Snapshot& last) const {
  std::map<std::string, std::string> reasons;
  absl::flat_hash_set<GoroutineId> stuck;
  for (const Goroutine& goroutine : last.goroutines) {
    // A torn walk can make a passing wait look stuck.
    if (looks_stuck(goroutine, last) &&
        (deadlocks_.reported_stack(goroutine.id) || deadlocks_.waited(goroutine, last.finished) >= lasting_wait)) {
      stuck.insert(goroutine.id);
    }
  }
  const std::string why =
      pause_defect_.empty() ? "a goroutine looks stuck, and no pause has confirmed that" : pause_defect_;
  for (const auto& [id, members] : stuck.empty() ? decltype(deadlocks_.extents(last))() : deadlocks_.extents(last)) {
    const std::size_t before = stuck.size();
    std::ranges::for_each(members, [&](GoroutineId member) { stuck.erase(member); });
    if (stuck.size() < before && !store_.has(id, Certainty::Proven)) {
      reasons[id] = why;
    }
  }
  if (!stuck.empty()) {
    reasons[""] = why;
  } else if (!walk_defect_.empty() && has_unwalked_wait(last, walked_ == 0 ? lasting_wait : 0)) {
    reasons[""] =
        (walked_ == 0 ? "no walk of the heap has finished: " : "the last walk of the heap failed: ") + walk_defect_;
  }
  return reasons;
}

std::map<std::string, std::uint64_t> Coverage::suspects(const Snapshot& last) const {
  std::map<std::string, std::uint64_t> counts;
  for (const std::string& finding : findings_) {
    counts[finding] = 0;
  }
  for (const Goroutine& goroutine : findings_.empty() ? std::span<const Goroutine>() : last.goroutines) {
    if (const auto suspicion = suspicions_.find(goroutine.id);
        suspicion != suspicions_.end() &&
        (has_waited_since(goroutine, suspicion->second.time, last) || looks_stuck(goroutine, last))) {
      ++counts[*suspicion->second.finding];
    }
  }
  return counts;
}

}  // namespace chanwatch
