#include "monitor/suspects.hpp"

#include <absl/hash/hash.h>

namespace chanwatch {
namespace {

constexpr std::uint32_t agreeing_looks = 2;
// A goroutine that was running in every look may be the counterpart, and only a pause can tell.
constexpr std::uint32_t agreeing_guesses = 4;
constexpr std::uint64_t first_delay = 250'000'000;
constexpr std::uint64_t longest_fruitful_delay = 1'000'000'000;
constexpr std::uint64_t longest_delay = 600'000'000'000;

}  // namespace

std::size_t hash_of(const Stack& stack) {
  std::size_t hash = 0;
  for (const StackFrame frame : stack.frames) {
    hash = absl::Hash<std::pair<std::size_t, Pc>>()({hash, frame.pc});
  }
  return hash;
}

std::vector<std::uint32_t> Suspects::update(const Snapshot& snapshot, const Verdict& verdict,
                                            const std::function<bool(const Goroutine&)>& settled) {
  absl::flat_hash_map<GoroutineId, Suspect> now;
  std::vector<std::uint32_t> ripe;
  ripe_stacks_.clear();
  for (const WaitingGroup& group : verdict.groups) {
    if (!group.stuck) {
      continue;
    }
    const std::size_t stack = hash_of(snapshot.stacks[snapshot.goroutines[group.members.front()].stack]);
    const auto delay = delays_.find(stack);
    const bool due = delay == delays_.end() || delay->second.until <= snapshot.started;
    const std::size_t ripe_before = ripe.size();
    for (const std::uint32_t member : group.members) {
      const Goroutine& goroutine = snapshot.goroutines[member];
      if (settled(goroutine)) {
        continue;
      }
      Suspect suspect{stack, 1};
      for (const WaitedObject& object : goroutine.objects) {
        suspect.position = absl::Hash<std::pair<std::size_t, Address>>()({suspect.position, object.address});
      }
      if (const auto before = suspects_.find(goroutine.id);
          before != suspects_.end() && before->second.position == suspect.position) {
        suspect.looks += before->second.looks;
      }
      now.emplace(goroutine.id, suspect);
      if (due && suspect.looks >= (verdict.guessed && !group.on_nothing ? agreeing_guesses : agreeing_looks)) {
        ripe.push_back(member);
      }
    }
    if (ripe.size() > ripe_before) {
      ripe_stacks_.push_back(stack);
    }
  }
  suspects_ = std::move(now);
  return ripe;
}

void Suspects::back_off(std::uint64_t now, bool fruitful) {
  for (const std::size_t stack : ripe_stacks_) {
    Delay& delay = delays_[stack];
    delay.length = std::clamp(delay.length * 2, first_delay, fruitful ? longest_fruitful_delay : longest_delay);
    delay.until = now + delay.length;
  }
}

}  // namespace chanwatch
