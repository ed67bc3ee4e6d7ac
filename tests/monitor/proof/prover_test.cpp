#include "monitor/proof/prover.hpp"

#include <gtest/gtest.h>

#include <algorithm>
#include <random>
#include <set>

#include "tests/monitor/snapshots.hpp"

namespace chanwatch {
namespace {

using Node = ReachGraph::Node;

std::set<std::uint32_t> proven_stuck(const Snapshot& snapshot) {
  const CodeMap code(subject_without_model());
  std::set<std::uint32_t> stuck;
  for (const WaitingGroup& group : Prover(code, nullptr).judge(snapshot, {}).groups) {
    stuck.insert(group.stuck.begin(), group.stuck.end());
  }
  return stuck;
}

std::set<std::uint32_t> stuck_by_definition(const Snapshot& snapshot) {
  std::set<Node> live{ReachGraph::roots};
  std::set<std::uint32_t> stuck;
  for (std::size_t before = 0; std::exchange(before, live.size()) < live.size();) {
    for (const Node node : std::set(live)) {
      live.insert(snapshot.reach.from(node).begin(), snapshot.reach.from(node).end());
    }
    stuck.clear();
    for (std::uint32_t index = 1; index < snapshot.goroutines.size(); ++index) {
      const Goroutine& goroutine = snapshot.goroutines[index];
      if (std::ranges::any_of(goroutine.objects, [&](const WaitedObject& on) { return live.contains(on.node); })) {
        live.insert(goroutine.node);
      } else {
        stuck.insert(index);
      }
    }
  }
  return stuck;
}

TEST(Prover, TheMemoryRuleAgreesWithItsDefinition) {
  std::size_t stuck = 0;
  for (unsigned seed = 0; seed < 300; ++seed) {
    std::mt19937 random(seed);
    SnapshotBuilder builder;
    std::vector<Node> objects(20);
    std::ranges::generate(objects, [&] { return builder.object(); });
    const auto any = [&] { return objects[random() % objects.size()]; };
    builder.hold(ReachGraph::roots, any());
    for (int count = 0; count < 12; ++count) {
      builder.hold(any(), any());
      const Node goroutine =
          builder.receiver(2 + random() % 3, random() % 3 == 0 ? std::vector{any(), any()} : std::vector{any()});
      builder.hold(goroutine, any());
    }
    const Snapshot snapshot = builder.build();
    ASSERT_EQ(proven_stuck(snapshot), stuck_by_definition(snapshot)) << "seed " << seed;
    stuck += stuck_by_definition(snapshot).size();
  }
  EXPECT_GT(stuck, 300U);
  EXPECT_LT(stuck, 300U * 11);
}

TEST(Prover, ALongChainStandsOrFallsWithItsHead) {
  constexpr std::size_t length = 100'000;
  SnapshotBuilder builder;
  const Node head = builder.object();
  for (Node channel = head, count = 0; count < length; ++count) {
    const Node next = builder.object();
    builder.hold(builder.receiver(2, {std::exchange(channel, next)}), next);
  }
  EXPECT_EQ(proven_stuck(builder.build()).size(), length);
  builder.hold(ReachGraph::roots, head);
  EXPECT_EQ(proven_stuck(builder.build()).size(), 0U);
}

TEST(Prover, ProvesNothingWithNeitherModelNorHeap) {
  SnapshotBuilder builder;
  builder.receiver(2, {builder.object()});
  EXPECT_EQ(proven_stuck(builder.build(true, Depth::Goroutines)).size(), 0U);
}

}  // namespace
}  // namespace chanwatch
