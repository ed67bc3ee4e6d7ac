#include <gmock/gmock.h>

#include <random>

#include "monitor/monitor.hpp"
#include "tests/monitor/snapshots.hpp"

namespace chanwatch {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;
using testing::IsEmpty;
using testing::Pair;

constexpr double never = 1e9;

std::uint64_t clock_at(double seconds) { return static_cast<std::uint64_t>((seconds + 1) * 1e9); }

// A made-up service, whose goroutines all wait in one place for as long as each lives.
class Service {
 public:
  // `end_of` gives a goroutine's end from its start.
  template <typename End>
  Service& start(double from, double to, double each_second, End end_of) {
    for (int count = 0; from + count / each_second < to; ++count) {
      const double born = from + count / each_second;
      lives_.emplace(born, end_of(born));
    }
    return *this;
  }
  Service& leak(double from, double to, double each_second) {
    return start(from, to, each_second, [](double) { return never; });
  }
  Service& serve(double seconds_each) {
    return start(0, 200, 50, [&](double born) { return born + seconds_each; });
  }

  Look look(double time, Wait wait, Connections connections) const {
    Snapshot snapshot{.started = clock_at(time), .finished = clock_at(time), .stacks = {{{{Pc(7)}}, true}}};
    snapshot.goroutines.push_back({.id = snapshot.last_id += 1});
    for (auto life = lives_.begin(); life != lives_.upper_bound(time); ++life) {
      if (snapshot.last_id += 1; life->second > time) {
        snapshot.goroutines.push_back({.id = snapshot.last_id, .created_at = Pc(3), .parked = true, .wait = wait});
      }
    }
    return {.snapshot = std::move(snapshot), .connections = connections};
  }

  Summary watch(double from, double period, Wait wait = Wait::None, Connections connections = {}) const {
    Monitor monitor(subject_without_model(), {});
    for (int count = 0; count * period <= 20; ++count) {
      monitor.on_look(look(from + count * period, wait, connections));
    }
    monitor.on_end();
    return monitor.summary();
  }

  bool piles_up(double from, double period, Wait wait = Wait::None, Connections connections = {}) const {
    return !watch(from, period, wait, connections).piling_up.empty();
  }

 private:
  std::multimap<double, double> lives_;
};

void expect_verdict(const Service& service, bool piles_up) {
  for (const double from : {0.0, 1.5, 60.0}) {
    for (const double period : {0.5, 4.0, 20.0}) {
      EXPECT_EQ(service.piles_up(from, period), piles_up) << "from " << from << ", with a look every " << period;
    }
  }
}

TEST(PileUps, ALeakPilesUpWheneverTheWatchBeginsAndHoweverRareTheLooks) {
  expect_verdict(Service().leak(0, 200, 50), true);
  expect_verdict(Service().serve(0.01).leak(0, 200, 0.4), true);
  expect_verdict(Service().serve(4).leak(0, 200, 5), true);
}

TEST(PileUps, SoDoesOneThatBeginsHalfWayAndAQueueThatIsServedTooSlowly) {
  EXPECT_TRUE(Service().leak(10, 200, 5).piles_up(0, 0.5));
  Monitor monitor(subject_without_model(), {});
  for (const double time : {0, 20}) {
    monitor.on_look(Service().serve(0.01).leak(10, 200, 5).look(time, Wait::None, {}));
  }
  monitor.on_end();
  EXPECT_THAT(monitor.summary().pile_up_doubt, HasSubstr("too few looks"));
  expect_verdict(Service().start(0, 200, 50, [](double born) { return 10 * born; }), true);
}

TEST(PileUps, SlowWorkPoolsAndBurstsDoNot) {
  expect_verdict(Service().serve(4), false);
  expect_verdict(Service().serve(9), false);
  EXPECT_FALSE(Service().serve(30).piles_up(60, 20));
  for (const double filled : {2, 10, 17}) {
    expect_verdict(Service().serve(0.01).leak(0, filled, 4), false);
  }
  expect_verdict(Service().serve(0.01).leak(3, 3.1, 1'000).leak(19.5, 19.6, 1'000), false);
  Service rising;
  for (int second = 0; second < 100; ++second) {
    rising.start(second, second + 1, 1 + second, [](double born) { return born + 4; });
  }
  expect_verdict(rising, false);
}

TEST(PileUps, ChanceSeldomHidesALeakOrMakesOne) {
  constexpr int rounds = 100;
  std::mt19937 random(5);
  const auto draw = [&](double mean) { return std::exponential_distribution(1 / mean)(random); };
  int caught = 0;
  int false_alarms = 0;
  for (int round = 0; round < rounds; ++round) {
    Service leaky;
    Service healthy;
    for (double born = 0; (born += draw(0.5)) < 80;) {
      leaky.leak(born, born + 1, 1);
      healthy.start(born, born + 1, 1, [&](double) { return born + draw(8); });
    }
    caught += leaky.piles_up(60, 1) ? 1 : 0;
    false_alarms += healthy.piles_up(60, 1) ? 1 : 0;
  }
  EXPECT_GE(caught, rounds * 97 / 100);
  EXPECT_LE(false_alarms, rounds * 2 / 100);
}

TEST(PileUps, GrowthThatIsSlowLateOrUnevenLeavesADoubt) {
  for (const Service& service : {Service().serve(0.01).leak(0, 200, 0.2), Service().serve(0.01).leak(15.5, 200, 5),
                                 Service().serve(0.01).leak(2, 2.1, 200).leak(9, 9.1, 200).leak(16, 16.1, 200),
                                 Service().serve(0.01).leak(0, 9, 2).leak(16, 200, 2)}) {
    EXPECT_THAT(service.watch(0, 0.5).pile_up_doubt, HasSubstr("main.go:7 may be piling up"));
  }
}

TEST(PileUps, ALeakThatRestsWhileTheProcessHasNoWorkIsNoFilledPool) {
  const auto briefly = [](double born) { return born + 0.01; };
  EXPECT_THAT(Service().start(0, 12, 50, briefly).leak(0, 12, 2).watch(0, 0.5).pile_up_doubt,
              HasSubstr("may be piling up"));
  // Its backlog comes all at once.
  EXPECT_THAT(
      Service().start(0, 14, 50, briefly).start(19.6, 19.7, 2'000, briefly).leak(0, 14, 2).watch(0, 0.5).pile_up_doubt,
      HasSubstr("may be piling up"));
  EXPECT_EQ(Service().leak(0, 15, 8).watch(0, 0.5).pile_up_doubt, "");
}

TEST(PileUps, PoolsBurstsAndSlowWorkLeaveNone) {
  Service bursts;
  for (int second = 2; second < 100; second += 7) {
    bursts.start(second, second + 3, 20, [](double born) { return born + 4; });
  }
  for (const Service& service :
       {Service().serve(0.01).leak(0, 2, 20), Service().serve(0.01).leak(0, 10, 4),
        Service().serve(0.01).leak(0, 15, 4), Service().serve(0.01).leak(1, 2, 50).leak(15, 16, 2), Service().serve(4),
        Service().serve(9), bursts}) {
    for (const double from : {0.0, 3.0, 60.0}) {
      for (const double period : {0.5, 4.0}) {
        EXPECT_EQ(service.watch(from, period).pile_up_doubt, "") << "from " << from << ", every " << period;
      }
    }
  }
}

TEST(PileUps, ASmallQueueOfWaitingClientsLeavesADoubt) {
  Service small;
  small.leak(0, 2, 4);
  EXPECT_THAT(small.watch(60, 1, Wait::Lock, {.clients = 8, .waiting_clients = 8}).pile_up_doubt,
              HasSubstr("none has got any further"));
  EXPECT_EQ(small.watch(60, 1, Wait::Lock, {.clients = 8}).pile_up_doubt, "");
}

TEST(PileUps, TheConnectionsOfABusyMomentDoNotAccountForASlowLeak) {
  Monitor monitor(subject_without_model(), {});
  for (int second = 0; second <= 20; ++second) {
    monitor.on_look(Service().leak(0, 200, 1).look(second, Wait::None, {.clients = second == 15 ? 12U : 2U}));
  }
  monitor.on_end();
  EXPECT_EQ(monitor.summary().piling_up.size(), 1);
}

TEST(PileUps, AFullQueueCountsOnlyWhileClientsWait) {
  Service full;
  full.leak(0, 2, 50);
  EXPECT_TRUE(full.piles_up(60, 1, Wait::Lock, {.clients = 100, .waiting_clients = 100}));
  EXPECT_FALSE(full.piles_up(60, 1, Wait::Lock, {.clients = 100}));
  EXPECT_FALSE(full.piles_up(60, 1, Wait::Receive, {.clients = 100, .waiting_clients = 100}));
}

TEST(PileUps, APoolThatFillsSlowlyIsOneOnlyUntilItIsFull) {
  Service pool;
  pool.leak(0, 40, 2);
  Monitor monitor(subject_without_model(), {});
  for (int second = 0; second < 60; ++second) {
    monitor.on_look(pool.look(second, Wait::None, {}));
    if (second == 30) {
      EXPECT_THAT(monitor.suspects(), ElementsAre(Pair(monitor.take_findings().at(0).id, 61)));
    }
  }
  monitor.on_end();
  EXPECT_THAT(monitor.suspects(), ElementsAre(Pair(testing::_, 0)));
  EXPECT_THAT(monitor.summary().piling_up, IsEmpty());
}

TEST(PileUps, AShortWatchCanOnlyDoubt) {
  Monitor monitor(subject_without_model(), {});
  for (int second = 0; second < 5; ++second) {
    monitor.on_look(Service().leak(0, 10, 20).look(second, Wait::None, {}));
  }
  monitor.on_end();
  EXPECT_THAT(monitor.take_findings(), IsEmpty());
  EXPECT_THAT(monitor.summary().pile_up_doubt, HasSubstr("main.go:7"));
}

TEST(Coverage, ASuspectLeavesTheVerdictOpenUntilItWakes) {
  SnapshotBuilder process;
  process.receiver(2, {process.object()});
  Monitor monitor(subject_without_model(), {});
  std::uint64_t now = clock_at(0);
  const auto watch = [&](std::uint8_t turn, Depth deepest) {
    for (int looks = 0; looks < 20; ++looks) {
      const Request request = monitor.request().value_or(Request{});
      Snapshot snapshot = request.pause ? Snapshot{.defect = "it takes too long", .over_limit = true}
                                        : process.build(false, std::min(request.depth, deepest));
      std::ranges::for_each(snapshot.goroutines, [&](Goroutine& goroutine) { goroutine.turn = turn; });
      snapshot.started = snapshot.finished = now = std::max(now, request.time);
      monitor.on_look(request.answered_by(std::move(snapshot)));
    }
  };
  watch(0, Depth::Heap);
  const std::string id = monitor.take_findings().at(0).id;
  EXPECT_THAT(monitor.summary().unconfirmed, ElementsAre(Pair(id, "it takes too long")));
  EXPECT_THAT(monitor.suspects(), ElementsAre(Pair(id, 1)));
  watch(1, Depth::Goroutines);
  EXPECT_THAT(monitor.summary().unconfirmed, IsEmpty());
  EXPECT_THAT(monitor.suspects(), ElementsAre(Pair(id, 0)));
}

}  // namespace
}  // namespace chanwatch
