#include <gmock/gmock.h>

#include <array>

#include "collector/budget/pacer.hpp"
#include "collector/budget/shedder.hpp"

namespace chanwatch {
namespace {

using Level = Shedder::Level;

constexpr Budget two_percent{0.02};
constexpr double tick = 0.04;
constexpr Pc hot_site{0x1000};
constexpr Pc quiet_site{0x2000};

// Group 0 has a hot site and a quiet one, group 1 is as hot and has no sites, and group 2 is quiet.
class ShedderTest : public testing::Test {
 protected:
  void run(double seconds, double cores, std::uint64_t hot_hits_a_tick) {
    for (const double end = clocks_.now + seconds; clocks_.now < end - tick / 2;) {
      const bool hot_probed =
          level(0) == Level::Everywhere || (level(0) == Level::QuietSites && !shedder_.hot_sites(0).contains(hot_site));
      std::array<std::uint64_t, 3> hits{hot_probed ? hot_hits_a_tick : 0, level(1) == Level::Off ? 0 : hot_hits_a_tick,
                                        level(2) == Level::Off ? 0U : 1U};
      for (std::uint64_t hit = 0; hit < hits[0]; ++hit) shedder_.saw(0, hot_site);
      if (level(0) != Level::Off) {
        shedder_.saw(0, quiet_site);
        ++hits[0];
      }
      clocks_ = {clocks_.now + tick, clocks_.target_cpu + cores * tick};
      hits_ += hits[0] + hits[1] + hits[2];
      shedder_.advance(clocks_, hits, 0);
    }
  }
  Level level(std::size_t group) const { return shedder_.level(group); }
  std::array<Level, 3> levels() const { return {level(0), level(1), level(2)}; }

  Shedder shedder_{two_percent, {true, false, true}, {}};
  Clocks clocks_;
  std::uint64_t hits_ = 0;
};

TEST_F(ShedderTest, KeepsWhatItCanPayFor) {
  run(60, 2, 50);
  EXPECT_THAT(levels(), testing::Each(Level::Everywhere));
}

TEST_F(ShedderTest, ShedsHotGroupsAtOnceAndThenKeepsTheirQuietSites) {
  run(5, 2, 0);
  run(tick, 2, 5000);
  EXPECT_THAT(levels(), testing::ElementsAre(Level::Off, Level::Off, Level::Everywhere));
  run(5, 2, 5000);
  EXPECT_THAT(levels(), testing::ElementsAre(Level::QuietSites, Level::Off, Level::Everywhere));
  EXPECT_THAT(shedder_.hot_sites(0), testing::ElementsAre(hot_site));
}

TEST_F(ShedderTest, StaysWithinItsPartTrialsIncluded) {
  run(600, 2, 5000);
  EXPECT_LT(static_cast<double>(hits_) * Budget::hit_seconds, Budget::for_probes * 0.02 * clocks_.target_cpu);
}

TEST_F(ShedderTest, RestoresWhenTheLoadFalls) {
  run(5, 2, 5000);
  run(3, 0.01, 0);
  EXPECT_THAT(levels(), testing::Each(Level::Everywhere));
}

TEST_F(ShedderTest, RestoresByTrialWhenOnlyTheTrafficFalls) {
  run(5, 2, 5000);
  run(1, 2, 0);
  EXPECT_EQ(level(1), Level::Off);
  run(10, 2, 0);
  EXPECT_THAT(levels(), testing::Each(Level::Everywhere));
}

struct Paced {
  double own_cpu = 0;
  int looks = 0;
  int walks = 0;
};

// Ten minutes in which a look takes 20 ms and a walk 500 ms, and each is taken whenever it may be.
Paced pace(Budget budget, double cores, double upkeep, bool routine) {
  Pacer pacer(budget);
  pacer.set_routine(routine);
  Paced paced;
  for (int step = 1; step <= 6000; ++step) {
    const Clocks clocks{step * 0.1, step * 0.1 * cores};
    pacer.advance(clocks, paced.own_cpu += upkeep * 0.1);
    if (!pacer.may_look(!routine)) continue;
    const bool walk = pacer.started() && pacer.may_walk();
    ++(walk ? paced.walks : paced.looks);
    pacer.looked(walk ? Depth::Heap : Depth::Goroutines, clocks, paced.own_cpu += walk ? 0.5 : 0.02);
  }
  return paced;
}

TEST(Pacer, SpendsAShareOfTheTargetsTime) {
  const Paced paced = pace(two_percent, 4, 0.001, false);
  EXPECT_LT(paced.own_cpu, 0.02 * 4 * 600 * (1 - Budget::for_probes));
  EXPECT_GT(paced.looks, 800);
  EXPECT_GT(paced.walks, 15);
}

TEST(Pacer, SpendsHalfAsMuchOnRoutine) {
  EXPECT_NEAR(pace(two_percent, 4, 0.001, true).own_cpu / pace(two_percent, 4, 0.001, false).own_cpu, 0.5, 0.05);
}

TEST(Pacer, HasAFloorForAnIdleTargetAndDoesNotWalkItAgain) {
  const Paced paced = pace(two_percent, 0, 0.001, true);
  EXPECT_LT(paced.own_cpu, Budget::least_share_of_a_core * 600);
  EXPECT_GT(paced.looks, 80);
  EXPECT_EQ(paced.walks, 1);
}

TEST(Pacer, StillLooksWhenUpkeepAloneIsOverBudget) { EXPECT_GT(pace(two_percent, 0, 0.05, false).looks, 25); }

TEST(Pacer, OwesOnlyAFewExaminations) {
  Pacer pacer(two_percent);
  double own_cpu = 0;
  int examinations = 0;
  for (int step = 1; step <= 6000; ++step) {
    const Clocks clocks{step * 0.1, step * 0.1 * 4};
    pacer.advance(clocks, own_cpu);
    const bool examines = pacer.started() && pacer.may_examine(true);
    examinations += examines ? 1 : 0;
    pacer.looked(Depth::Heap, clocks, own_cpu += examines ? 0.5 : 0, examines);
  }
  EXPECT_GT(examinations, 4);
  EXPECT_LT(own_cpu, (0.02 * 4 * 600 * Budget::for_examinations) + (5 * 0.5));
}

TEST(Pacer, DelaysNothingWithoutABudget) {
  const Paced paced = pace({}, 0, 0.05, true);
  EXPECT_EQ(paced.looks + paced.walks, 6000);
}

}  // namespace
}  // namespace chanwatch
