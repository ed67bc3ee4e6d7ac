#include "monitor/proof/recording_pauses.hpp"

#include <algorithm>

namespace chanwatch {
namespace {

constexpr std::uint64_t long_wait = 1'000'000'000;
constexpr std::uint64_t shortest_interval = 1'000'000'000;
constexpr std::uint64_t longest_interval = 60'000'000'000;

}  // namespace

absl::flat_hash_set<std::size_t> RecordingPauses::unseen_places(const Snapshot& look) const {
  std::vector<bool> listed(look.stacks.size());
  absl::flat_hash_set<std::size_t> places;
  for (const Goroutine& goroutine : look.goroutines) {
    if (goroutine.wait == Wait::None || goroutine.system || listed[goroutine.stack] ||
        deadlocks_.is_settled(goroutine)) {
      continue;
    }
    const std::uint64_t waited = deadlocks_.waited(goroutine, look.finished);
    if (waited >= long_wait && (seen_ == 0 || look.finished - waited > seen_)) {
      listed[goroutine.stack] = true;
      places.insert(hash_of(look.stacks[goroutine.stack]));
    }
  }
  return places;
}

bool RecordingPauses::is_due(const Snapshot& look) const {
  if (look.consistent || (tried_ != 0 && look.finished < tried_ + shortest_interval)) {
    return false;
  }
  return std::ranges::any_of(unseen_places(look), [&](std::size_t place) {
    return !places_.contains(place) || look.finished >= tried_ + delay_;
  });
}

void RecordingPauses::tried(const Snapshot& look, std::uint64_t now) {
  places_.merge(unseen_places(look));
  tried_ = now;
  delay_ = std::clamp(2 * delay_, shortest_interval, longest_interval);
}

}  // namespace chanwatch
