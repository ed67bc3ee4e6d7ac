#include "report/metrics.hpp"

#include <absl/strings/str_split.h>
#include <gmock/gmock.h>

namespace chanwatch {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;
using testing::IsEmpty;

constexpr std::uint64_t hour = 3'600'000'000'000;

Finding found(std::uint32_t line, std::size_t count, Kind kind = Kind::PartialDeadlock) {
  std::vector<GoroutineId> goroutines;
  while (goroutines.size() < count) goroutines.push_back(main_goroutine + goroutines.size());
  return {.id = std::to_string(line),
          .kind = kind,
          .site = {"/src/shop/pool/pool.go", line, "pool.Put"},
          .goroutines = goroutines};
}

class MetricsTest : public testing::Test {
 protected:
  std::vector<std::string> series(const std::string& name, std::uint64_t now = 0) {
    std::vector<std::string> lines = absl::StrSplit(metrics_.text(now), '\n');
    std::erase_if(lines, [&](const std::string& line) { return !line.starts_with("chanwatch_" + name); });
    return lines;
  }

  double sum(const std::string& name, std::uint64_t now = 0) {
    double total = 0;
    for (const std::string& line : series(name, now)) {
      total += std::stod(line.substr(line.rfind(' ')));
    }
    return total;
  }

  Metrics metrics_;
  Metrics::Target shop_ = metrics_.add_target({7, "/bin/shop", "abc"});
};

TEST_F(MetricsTest, AProofReplacesItsSuspicion) {
  Finding suspected = found(9, 2);
  suspected.certainty = Certainty::Suspected;
  metrics_.update(shop_, suspected);
  metrics_.update(shop_, found(9, 3));
  EXPECT_THAT(
      series("deadlocked_goroutines"),
      ElementsAre(R"(chanwatch_deadlocked_goroutines{certainty="proven",container="abc",executable="/bin/shop",)"
                  R"(function="pool.Put",site="pool/pool.go:9"} 3)"));
}

TEST_F(MetricsTest, LaterSuspectsCountBesideEarlierProofs) {
  Finding suspected = found(9, 0);
  suspected.certainty = Certainty::Suspected;
  suspected.goroutines = {GoroutineId(7), GoroutineId(8)};
  metrics_.update(shop_, found(9, 3));
  metrics_.update(shop_, suspected);
  EXPECT_EQ(sum("deadlocked_goroutines"), 5);
}

TEST_F(MetricsTest, ASuspicionLastsOnlyAsLongAsItsGoroutinesDo) {
  for (Finding finding : {found(9, 5), found(10, 30, Kind::PileUp)}) {
    finding.certainty = Certainty::Suspected;
    metrics_.update(shop_, finding);
  }
  metrics_.update(shop_, TargetStats{.suspects = {{"9", 2}, {"10", 40}}});
  EXPECT_EQ(sum("deadlocked_goroutines"), 2);
  EXPECT_EQ(sum("piled_up_goroutines"), 40);
  metrics_.update(shop_, TargetStats{.suspects = {{"9", 0}, {"10", 0}}});
  for (const char* name : {"deadlocked_goroutines", "pinned_bytes", "piled_up_goroutines"}) {
    EXPECT_THAT(series(name), IsEmpty());
  }
}

TEST_F(MetricsTest, NoCounterFallsWhileItsSeriesLasts) {
  const Metrics::Target other = metrics_.add_target({8, "/bin/shop", "abc"});
  for (const Metrics::Target each : {shop_, other}) {
    metrics_.update(each, found(10, 1, Kind::DoubleClose));
    metrics_.update(each, TargetStats{.started = 5, .panics = {{"10", 20'000}}});
  }
  metrics_.end_target(other, 0);
  EXPECT_EQ(sum("safety_faults_total", hour), 40'000);
  EXPECT_EQ(sum("goroutines_started_total", hour), 10);
}

TEST_F(MetricsTest, SeriesAreBoundedAndNothingIsLost) {
  for (std::uint32_t line = 1; line <= 5'000; ++line) {
    metrics_.update(shop_, found(line, 2));
  }
  EXPECT_EQ(series("deadlocked_goroutines").size(), Metrics::most_series + 1);
  EXPECT_EQ(sum("deadlocked_goroutines"), 10'000);
}

TEST_F(MetricsTest, AnEndedProcessKeepsItsFaultsForAWhileAndItsCountsForGood) {
  metrics_.update(shop_, found(9, 2));
  metrics_.update(shop_, found(10, 1, Kind::DoubleClose));
  metrics_.update(shop_, TargetStats{.events = 40});
  metrics_.end_target(shop_, 0);
  EXPECT_THAT(series("deadlocked_goroutines"), IsEmpty());
  EXPECT_EQ(sum("safety_faults_total"), 1);
  EXPECT_THAT(series("safety_faults_total", hour), IsEmpty());
  EXPECT_EQ(sum("events_total", hour), 40);
}

TEST_F(MetricsTest, ASuppressedFindingIsOnlyCounted) {
  Finding accepted = found(9, 2);
  accepted.ignored = "known";
  metrics_.update(shop_, accepted);
  EXPECT_THAT(series("deadlocked_goroutines"), IsEmpty());
  EXPECT_EQ(sum("suppressed_findings"), 1);
}

TEST_F(MetricsTest, ATargetsTextStaysInsideItsLabel) {
  Finding hostile = found(9, 1);
  hostile.site.function = "\"} 1\nchanwatch_forged 1\xff";
  hostile.site.function.insert(0, 9'999, 'x');
  metrics_.update(shop_, hostile);
  EXPECT_THAT(series("forged"), IsEmpty());
  EXPECT_THAT(series("deadlocked_goroutines"),
              ElementsAre(testing::AllOf(HasSubstr(R"(x\"} 1)"), testing::Not(HasSubstr("\xff")),
                                         testing::SizeIs(testing::Lt(500)))));
}

}  // namespace
}  // namespace chanwatch
