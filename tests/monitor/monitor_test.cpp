#include "monitor/monitor.hpp"

#include <gmock/gmock.h>

#include "tests/monitor/snapshots.hpp"

namespace chanwatch {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;
using testing::UnorderedElementsAre;

// Answers the monitor's requests from a made-up process, on a made-up clock.
class MonitorTest : public testing::Test {
 protected:
  std::vector<Finding> watch(std::uint64_t duration, const std::string& pause_defect = "") {
    for (const std::uint64_t end = now_ + duration; now_ < end;) {
      const Request request = monitor_->request().value_or(Request{.time = end});
      Snapshot snapshot = process_.build(request.pause && pause_defect.empty(), request.depth);
      snapshot.defect = request.pause ? pause_defect : "";
      snapshot.started = std::max(now_, request.time);
      snapshot.finished = now_ = snapshot.started + 1'000'000;
      monitor_->on_look(request.answered_by(std::move(snapshot)));
    }
    return monitor_->take_findings();
  }

  SnapshotBuilder process_;
  std::optional<Monitor> monitor_{std::in_place, subject_without_model(), MonitorOptions{.stall = 100 * second}};
  std::uint64_t now_ = second;
};

TEST_F(MonitorTest, NeverPausesAHealthyProcess) {
  const auto channel = process_.object();
  process_.hold(ReachGraph::roots, channel);
  process_.receiver(2, {channel});
  EXPECT_TRUE(watch(60 * second).empty());
  const Summary summary = monitor_->summary();
  EXPECT_EQ(summary.pauses, 0U);
  ASSERT_EQ(summary.unproven.size(), 2U);  // The main goroutine runs.
  EXPECT_THAT(summary.unproven, testing::Contains(testing::Field(&Unproven::why, HasSubstr("there is no model"))));
}

TEST_F(MonitorTest, RecordsEachLongWaitOnceAndTheSamePlaceEverMoreRarely) {
  monitor_.emplace(subject_without_model(), MonitorOptions{.for_recording = true});
  const auto channel = process_.object();
  process_.hold(ReachGraph::roots, channel);
  watch(5 * second);
  EXPECT_EQ(monitor_->summary().pauses, 0U);
  process_.receiver(2, {channel});
  watch(2 * second);
  EXPECT_EQ(monitor_->summary().pauses, 1U);
  watch(300 * second);
  EXPECT_EQ(monitor_->summary().pauses, 1U);

  for (int seconds = 0; seconds < 300; ++seconds) {
    process_.receiver(2, {channel});
    watch(second);
  }
  const std::uint64_t pauses = monitor_->summary().pauses;
  EXPECT_THAT(pauses, testing::AllOf(testing::Ge(8U), testing::Le(12U)));
  process_.receiver(3, {channel});
  watch(2 * second);
  EXPECT_EQ(monitor_->summary().pauses, pauses + 1);
}

TEST_F(MonitorTest, ARecordingPauseThatFailsChangesNoVerdict) {
  monitor_.emplace(subject_without_model(), MonitorOptions{.for_recording = true});
  const auto channel = process_.object();
  process_.hold(ReachGraph::roots, channel);
  process_.receiver(2, {channel});
  EXPECT_TRUE(watch(60 * second, "it cannot be stopped").empty());
  EXPECT_EQ(monitor_->summary().inconclusive, "");
}

TEST_F(MonitorTest, TellsWhatLedToAFindingAmidOtherWork) {
  monitor_.emplace(subject_without_model(), MonitorOptions{.with_traces = true});
  const auto node = process_.object();
  const std::uint64_t channel = 0x1000 + node;
  std::vector<Event> events{{1, GoroutineId(1), Pc(10), channel, 0, CW_MAKE},
                            {2, GoroutineId(1), Pc(11), 2, 0, CW_SPAWN},
                            {3, GoroutineId(9), Pc(12), channel, 0, CW_SEND},
                            {4, GoroutineId(9), Pc(0), 0, 0, CW_EXIT},
                            {5, GoroutineId(2), Pc(2), channel, 1, CW_RECEIVE}};
  for (std::uint64_t other = 100; other < 30'000; ++other) {
    events.push_back({other, GoroutineId(other), Pc(13), other << 16, 1, CW_SEND});
  }
  monitor_->on_events(events);
  process_.receiver(2, {node});
  std::vector<std::string> told;
  const std::vector<Finding> findings = watch(2 * second);
  for (const TraceStep& step : findings.at(0).trace) {
    told.push_back(fmt::to_string(step.goroutine) + " " + step.operation);
  }
  EXPECT_THAT(told, ElementsAre("1 make", "1 go", "9 send", "9 exit", "0 gap", "2 receive", "2 wait"));
}

TEST_F(MonitorTest, PausesOnceForADeadlockAndRepeatsItsIdAsItGrows) {
  process_.receiver(2, {process_.object()});
  const std::vector<Finding> first = watch(2 * second);
  ASSERT_EQ(first.size(), 1U);
  EXPECT_EQ(first[0].certainty, Certainty::Proven);
  EXPECT_EQ(first[0].proof, "unreachable");
  EXPECT_EQ(first[0].site.line, 2U);
  EXPECT_TRUE(watch(60 * second).empty());
  EXPECT_EQ(monitor_->summary().pauses, 1U);

  process_.receiver(2, {process_.object()});
  const std::vector<Finding> grown = watch(2 * second);
  ASSERT_EQ(grown.size(), 1U);
  EXPECT_EQ(grown[0].id, first[0].id);
  EXPECT_THAT(grown[0].goroutines, ElementsAre(GoroutineId(2), GoroutineId(3)));
  EXPECT_EQ(monitor_->summary().findings, 1U);
}

TEST_F(MonitorTest, StaysUrgentOverATornLook) {
  process_.receiver(2, {process_.object()});
  const auto is_urgent = [&] { return monitor_->request().value_or(Request{}).urgent; };
  while (!is_urgent() && now_ < 10 * second) {
    watch(1);
  }
  ASSERT_TRUE(is_urgent());
  monitor_->on_look(monitor_->request()->answered_by({.defect = "it is torn", .started = now_, .finished = now_}));
  EXPECT_TRUE(is_urgent());
}

TEST_F(MonitorTest, OnlySuspectsWhatNoPauseCanConfirm) {
  process_.receiver(2, {process_.object()});
  const std::vector<Finding> findings = watch(20 * second, "ptrace is denied");
  ASSERT_EQ(findings.size(), 1U);
  EXPECT_EQ(findings[0].certainty, Certainty::Suspected);
  EXPECT_THAT(findings[0].message, HasSubstr("ptrace is denied"));
  EXPECT_EQ(monitor_->summary().findings, 0U);
}

TEST_F(MonitorTest, RetractsAProofOnALaterEventButNotOnAnEarlierOne) {
  process_.receiver(2, {process_.object()});
  ASSERT_EQ(watch(2 * second).size(), 1U);
  monitor_->on_events(std::array{Event{.time = second, .goroutine = GoroutineId(2), .kind = CW_RECEIVE}});
  EXPECT_TRUE(monitor_->take_findings().empty());
  monitor_->on_events(std::array{Event{.time = now_ + 1, .goroutine = GoroutineId(2), .kind = CW_SEND}});
  const std::vector<Finding> findings = monitor_->take_findings();
  ASSERT_EQ(findings.size(), 1U);
  EXPECT_EQ(findings[0].kind, Kind::Retracted);
}

TEST_F(MonitorTest, RetractsAProofWhenTheGoroutineIsGone) {
  process_.receiver(2, {process_.object()});
  ASSERT_EQ(watch(2 * second).size(), 1U);
  process_ = SnapshotBuilder();
  const std::vector<Finding> findings = watch(2 * second);
  ASSERT_EQ(findings.size(), 1U);
  EXPECT_EQ(findings[0].kind, Kind::Retracted);
}

TEST_F(MonitorTest, NamesACycleBeforeThoseWhoWaitOnIt) {
  const std::array channels{process_.object(), process_.object(), process_.object()};
  process_.receiver(2, {channels[2]});
  const auto left = process_.receiver(3, {channels[0]});
  process_.hold(left, channels[1]);
  process_.hold(left, channels[2]);
  process_.hold(process_.receiver(4, {channels[1]}), channels[0]);
  const std::vector<Finding> findings = watch(2 * second);
  ASSERT_EQ(findings.size(), 3U);
  EXPECT_TRUE(findings.front().root_cause);
  EXPECT_THAT(findings.front().cycle, UnorderedElementsAre(GoroutineId(3), GoroutineId(4)));
  EXPECT_EQ(findings.back().site.line, 2U);
  EXPECT_FALSE(findings.back().root_cause);
}

TEST_F(MonitorTest, SuspectsAWaitOnlyOnceItIsLong) {
  process_.receiver(2, {ReachGraph::roots});
  EXPECT_TRUE(watch(99 * second).empty());
  const std::vector<Finding> findings = watch(2 * second);
  ASSERT_EQ(findings.size(), 1U);
  EXPECT_EQ(findings[0].kind, Kind::Stall);
  EXPECT_EQ(findings[0].certainty, Certainty::Suspected);
}

TEST_F(MonitorTest, MemoryIsBoundedHoweverManyChannelsComeAndGo) {
  for (std::uint64_t channel = 1; channel <= 1'000'000; ++channel) {
    monitor_->on_events(
        std::array{Event{.goroutine = main_goroutine, .pc = Pc(2), .object = channel * 96, .kind = CW_MAKE}});
  }
  EXPECT_LE(monitor_->tracked(), 200'000U);
}

}  // namespace
}  // namespace chanwatch
