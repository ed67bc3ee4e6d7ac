#include "collector/probing/event_queue.hpp"

#include <gtest/gtest.h>

#include <array>
#include <thread>

namespace chanwatch {
namespace {

TEST(EventQueue, CountsWhatDoesNotFitAndMarksTheGap) {
  EventQueue queue(2);
  EXPECT_TRUE(queue.push({.object = 1, .lost = 5}));
  EXPECT_TRUE(queue.push({.object = 2, .lost = 5}));
  EXPECT_FALSE(queue.push({.object = 3, .lost = 5}));
  std::array<Event, 4> events{};
  ASSERT_EQ(queue.pop(events), 2U);
  EXPECT_EQ(events[1].object, 2U);
  EXPECT_EQ(events[1].lost, 5U);

  queue.push({.object = 4, .lost = 5});
  ASSERT_EQ(queue.pop(events), 1U);
  EXPECT_EQ(events[0].lost, 6U);
  EXPECT_EQ(queue.lost(), 1U);
}

TEST(EventQueue, ShowsAGapAroundEveryEventWhileProbesAreShed) {
  EventQueue queue;
  queue.push({.time = 1});
  queue.mark_gaps_until(UINT64_MAX, 2, 0);
  queue.push({.time = 3});
  queue.push({.time = 4});
  queue.mark_gaps_until(5, 5, 0);
  queue.push({.time = 6});
  queue.push({.time = 7});
  std::array<Event, 8> events{};
  ASSERT_EQ(queue.pop(events), 6U);
  EXPECT_EQ(events[1].kind, CW_GAP);
  for (std::size_t i = 1; i < 5; ++i) EXPECT_GT(events.at(i).lost, events.at(i - 1).lost);
  EXPECT_EQ(events[5].lost, events[4].lost);
  EXPECT_EQ(queue.lost(), 0U);
}

TEST(EventQueue, AccountsForEveryEventBetweenThreads) {
  constexpr std::uint64_t total = 200'000;
  EventQueue queue(64, 10);
  const std::jthread producer([&] {
    for (std::uint64_t i = 0; i < total; ++i) queue.push({.object = i});
  });
  std::uint64_t received = 0;
  std::array<Event, 16> events{};
  while (received + queue.lost() < total) {
    for (const Event& event : std::span(events).first(queue.pop(events))) {
      ASSERT_EQ(event.object, received++ + event.lost);
    }
  }
  EXPECT_EQ(received + queue.lost(), total);
  EXPECT_GT(queue.lost(), total / 11);
}

}  // namespace
}  // namespace chanwatch
