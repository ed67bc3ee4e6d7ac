#include "monitor/proof/suspects.hpp"

#include <gtest/gtest.h>

#include "tests/monitor/snapshots.hpp"

namespace chanwatch {
namespace {

// The seconds that each goroutine is known to have waited at a first look, given Go's mark in each.
std::vector<std::uint64_t> waits_at(std::uint64_t now, const std::vector<std::uint64_t>& marks) {
  Snapshot snapshot{.finished = now * second, .stacks = {{}}};
  for (const std::uint64_t mark : marks) {
    snapshot.goroutines.push_back(
        {.id = GoroutineId(snapshot.goroutines.size()), .parked = true, .waiting_since = mark * second});
  }
  Suspects suspects;
  suspects.follow(snapshot);
  std::vector<std::uint64_t> waits;
  waits.reserve(snapshot.goroutines.size());
  for (const Goroutine& goroutine : snapshot.goroutines) {
    waits.push_back(suspects.waited(goroutine, snapshot.finished) / second);
  }
  return waits;
}

TEST(Suspects, CountAWaitFromTheCollectionAfterItsMark) {
  EXPECT_EQ(waits_at(100, {0, 10, 30, 30, 70}), (std::vector<std::uint64_t>{0, 70, 30, 30, 0}));
}

TEST(Suspects, KnowThatAnOldMarkWasSoonFollowedByACollection) {
  EXPECT_EQ(waits_at(10'000, {1000, 9990}), (std::vector<std::uint64_t>{8820, 0}));
}

// One torn walk and one guess of the model's are two doubtful looks, but not two that agree.
TEST(Suspects, DoNotLetTheModelSecondAWalk) {
  Snapshot snapshot{.stacks = {{}}, .goroutines = {{.id = main_goroutine, .parked = true}}};
  snapshot.goroutines[0].objects.emplace_back();
  const Verdict by_model{.groups = {{.members = {0}, .stuck = {0}}}};
  const Verdict without_model{.groups = {{.members = {0}, .stuck = {0}, .on_nothing = true}}};
  Suspects suspects;
  suspects.follow(snapshot);
  const auto vote = [&](const Verdict& verdict) {
    return suspects.vote(snapshot, verdict, false, [](const Goroutine&) { return false; }).size();
  };
  EXPECT_EQ(vote(by_model), 0);
  EXPECT_EQ(vote(without_model), 0);
  EXPECT_EQ(vote(without_model), 1);
}

}  // namespace
}  // namespace chanwatch
