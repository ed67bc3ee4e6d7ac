#include "monitor/proof/suspects.hpp"

#include <absl/hash/hash.h>

#include <algorithm>
#include <utility>

namespace chanwatch {
namespace {

constexpr std::uint32_t agreeing_looks = 2;
// A goroutine that was running in every look may be the counterpart, and only a pause can tell.
constexpr std::uint32_t agreeing_guesses = 4;
constexpr std::uint64_t first_delay = 250'000'000;
constexpr std::uint64_t longest_fruitful_delay = 1'000'000'000;
constexpr std::uint64_t longest_delay = 600'000'000'000;
// Unless GOGC is off, Go starts a collection once the last is two minutes old, and checks that once a minute.
constexpr std::uint64_t longest_collection_gap = 180'000'000'000;

}  // namespace

std::size_t hash_of(const Stack& stack) {
  std::size_t hash = 0;
  for (const StackFrame frame : stack.frames) {
    hash = absl::HashOf(hash, frame.pc);
  }
  return hash;
}

std::vector<std::size_t> stack_hashes(const Snapshot& snapshot) {
  std::vector<std::size_t> hashes;
  std::ranges::transform(snapshot.stacks, std::back_inserter(hashes), hash_of);
  return hashes;
}

void Suspects::follow(const Snapshot& snapshot) {
  const std::vector<std::size_t> stacks = stack_hashes(snapshot);
  absl::flat_hash_map<GoroutineId, Waiting> now;
  now.reserve(snapshot.goroutines.size());
  collections_.clear();
  for (const Goroutine& goroutine : snapshot.goroutines) {
    if (!goroutine.parked) {
      continue;
    }
    collections_.insert(goroutine.waiting_since);
    std::size_t position = stacks[goroutine.stack] + goroutine.turn;
    for (const WaitedObject& object : goroutine.objects) {
      position = absl::HashOf(position, object.address);
    }
    const auto before = waits_.find(goroutine.id);
    Waiting waiting = before != waits_.end() && before->second.position == position
                          ? before->second
                          : Waiting{position, snapshot.finished};
    waiting.walks += snapshot.reach.empty() ? 0 : 1;
    now.emplace(goroutine.id, waiting);
  }
  waits_ = std::move(now);
}

Concern Suspects::concern(const Goroutine& blocked, const Snapshot& last) const {
  const auto seen = waits_.find(blocked.id);
  if (seen == waits_.end()) {
    return Concern::Routine;
  }
  const Waiting& waiting = seen->second;
  if (waiting.votes > 0 && waiting.votes < agreeing_guesses && waiting.last_vote == round_) {
    return Concern::Suspect;
  }
  const bool undecided =
      waiting.walks < agreeing_looks || (waiting.memory_votes > 0 && waiting.last_memory_vote >= last_round_with_heap_);
  return undecided && waiting.since != last.finished ? Concern::News : Concern::Routine;
}

std::uint64_t Suspects::waited(const Goroutine& goroutine, std::uint64_t now) const {
  const auto seen = waits_.find(goroutine.id);
  std::uint64_t since = seen == waits_.end() ? now : std::min(now, seen->second.since);
  // Go notes the end of the collection before the one that found it waiting. Only by the next was it sure to wait.
  if (goroutine.waiting_since != 0) {
    const auto next = collections_.upper_bound(goroutine.waiting_since);
    since = std::min({since, next == collections_.end() ? now : *next,
                      std::min(goroutine.waiting_since, now) + longest_collection_gap});
  }
  return now - since;
}

// A look with no heap walk can add a vote, but cannot take back those that a walk gave.
std::vector<std::uint32_t> Suspects::vote(const Snapshot& snapshot, const Verdict& verdict, bool at_once,
                                          const Settled& settled) {
  std::vector<std::uint32_t> ready;
  ready_stacks_.clear();
  ++round_;
  for (const WaitingGroup& group : verdict.groups) {
    const std::size_t stack = hash_of(snapshot.stacks[snapshot.goroutines[group.members.front()].stack]);
    const auto delay = delays_.find(stack);
    const bool due = delay == delays_.end() || delay->second.until <= snapshot.started;
    const std::size_t ready_before = ready.size();
    for (const std::uint32_t member : group.stuck) {
      const Goroutine& goroutine = snapshot.goroutines[member];
      Waiting& waiting = waits_[goroutine.id];
      const bool by_model = !group.on_nothing && verdict.is_reachable(goroutine);
      waiting.votes = std::exchange(waiting.last_vote, round_) == round_ - 1 ? waiting.votes + 1 : 1;
      if (!by_model) {
        const bool unbroken = std::exchange(waiting.last_memory_vote, round_) >= last_round_with_heap_;
        waiting.memory_votes = unbroken ? waiting.memory_votes + 1 : 1;
      }
      // A guess of the model's does not confirm a walk, which may be torn.
      const bool agreed = by_model ? waiting.votes >= (verdict.guessed ? agreeing_guesses : agreeing_looks)
                                   : waiting.memory_votes >= agreeing_looks;
      if ((at_once || (due && agreed)) && !settled(goroutine)) {
        ready.push_back(member);
      }
    }
    if (ready.size() > ready_before) {
      ready_stacks_.push_back(stack);
    }
  }
  if (!snapshot.reach.empty()) {
    last_round_with_heap_ = round_;
  }
  std::ranges::sort(ready);
  return ready;
}

void Suspects::back_off(std::uint64_t now, bool fruitful) {
  for (const std::size_t stack : ready_stacks_) {
    Delay& delay = delays_[stack];
    delay.length = std::clamp(delay.length * 2, first_delay, fruitful ? longest_fruitful_delay : longest_delay);
    delay.until = now + delay.length;
  }
}

}  // namespace chanwatch
