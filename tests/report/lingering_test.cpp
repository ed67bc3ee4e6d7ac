#include <gmock/gmock.h>

#include <nlohmann/json.hpp>
#include <sstream>

#include "report/gate.hpp"
#include "report/json.hpp"
#include "report/metrics.hpp"
#include "report/perfetto.hpp"
#include "report/suppressions.hpp"
#include "report/text.hpp"

namespace chanwatch {
namespace {

using testing::HasSubstr;
using testing::Not;

Finding stuck_worker() {
  return {.id = "a",
          .proof = "no-counterpart",
          .operation = "receive",
          .site = {"pool.go", 9, "main.work"},
          .created_at = Position{"pool.go", 4, "main.open"},
          .goroutines = {GoroutineId(21), GoroutineId(22)},
          .message = "nothing sends on jobs"};
}

Finding idle_worker() {
  Finding finding = stuck_worker();
  finding.persistence = "lingers";
  return finding;
}

Finding stranded_worker() {
  Finding finding = stuck_worker();
  finding.id = "b";
  finding.kind = Kind::Stranded;
  finding.proof = "shutdown-only";
  return finding;
}

std::string verdict_against(const std::vector<Finding>& stable, const std::vector<Finding>& canary,
                            bool with_lingering = false) {
  std::stringstream lines;
  for (const Finding& finding : stable) {
    lines << json_line(finding, 0);
  }
  lines << json_line(Summary{});
  Gate gate(parse_fail_on({}), read_baseline(lines, "stable.jsonl"));
  for (const Finding& finding : canary) {
    gate.add(finding, with_lingering);
  }
  return gate.judge({}, {}).verdict;
}

std::string metrics_after(const std::vector<Finding>& findings, bool with_lingering = false) {
  Metrics metrics;
  const Metrics::Target target = metrics.add_target({7, "/bin/shop", ""});
  for (const Finding& finding : findings) {
    metrics.update(target, finding, with_lingering);
  }
  return metrics.text(0);
}

TEST(Stranded, IsStuckOnlyUntilShutdown) {
  Finding finding = stranded_worker();
  EXPECT_EQ(kind_named("stranded"), Kind::Stranded);
  EXPECT_THAT(TextReport(false, {}).describe(finding), HasSubstr("stranded: 2 goroutines are stuck until shutdown"));
  finding.goroutines.pop_back();
  EXPECT_EQ(headline(finding), "1 goroutine is stuck until shutdown");
}

TEST(Stranded, IsTheSameProblemAsAPartialDeadlockThere) {
  EXPECT_EQ(verdict_against({}, {stranded_worker()}), "fail");
  EXPECT_EQ(verdict_against({stuck_worker()}, {stranded_worker()}), "pass");
  EXPECT_EQ(verdict_against({stranded_worker()}, {stuck_worker()}), "pass");
  EXPECT_EQ(verdict_against({stuck_worker()}, {stuck_worker(), stranded_worker()}), "pass");
  EXPECT_TRUE(parse_fail_on({"partial-deadlock"}).has(Kind::Stranded, Certainty::Proven));
  EXPECT_TRUE(reason_to_suppress({{.function = "main.work", .kind = Kind::PartialDeadlock}}, stranded_worker()));
}

TEST(Stranded, IsAmongTheDeadlockedGoroutines) {
  const std::string text = metrics_after({stranded_worker()});
  EXPECT_THAT(text, HasSubstr("chanwatch_deadlocked_goroutines{"));
  EXPECT_THAT(text, HasSubstr("chanwatch_stranded_goroutines{"));
}

TEST(Lingering, IsInTheJson) {
  EXPECT_EQ(nlohmann::json::parse(json_line(idle_worker(), 0))["persistence"], "lingers");
  EXPECT_TRUE(nlohmann::json::parse(json_line(stuck_worker(), 0)).at("persistence").is_null());
  EXPECT_EQ(nlohmann::json::parse(json_line(Summary{.lingering = 3}))["lingering"], 3);
}

TEST(Lingering, TakesOneLineUntilItCounts) {
  TextReport report(false, {});
  EXPECT_EQ(std::ranges::count(report.describe(idle_worker()), '\n'), 1);
  EXPECT_EQ(report.describe(idle_worker()), "");
  EXPECT_THAT(report.describe(stuck_worker()), HasSubstr("nothing sends on jobs"));
  EXPECT_THAT(TextReport(false, {}).describe(idle_worker(), true), HasSubstr("nothing sends on jobs"));
}

TEST(Lingering, FailsAGateOnlyOnRequestOrOnceItGrows) {
  EXPECT_EQ(verdict_against({}, {idle_worker()}), "pass");
  EXPECT_EQ(verdict_against({}, {idle_worker()}, true), "fail");
  EXPECT_EQ(verdict_against({}, {idle_worker(), stuck_worker()}), "fail");
  EXPECT_EQ(verdict_against({}, {stuck_worker(), idle_worker()}), "fail");  // In another process.
}

TEST(Lingering, ASuspicionOfItLeavesNoDoubt) {
  Finding suspected = idle_worker();
  suspected.certainty = Certainty::Suspected;
  EXPECT_EQ(verdict_against({}, {suspected}), "pass");
  EXPECT_EQ(verdict_against({}, {suspected}, true), "inconclusive");
}

TEST(Lingering, InABaselineExcusesOnlyItsLike) {
  EXPECT_EQ(verdict_against({idle_worker()}, {stuck_worker()}), "fail");
  EXPECT_EQ(verdict_against({idle_worker()}, {stuck_worker()}, true), "fail");
  EXPECT_EQ(verdict_against({idle_worker()}, {stranded_worker()}), "fail");
  EXPECT_EQ(verdict_against({idle_worker()}, {idle_worker()}, true), "pass");
  EXPECT_EQ(verdict_against({idle_worker(), stuck_worker()}, {stuck_worker()}), "pass");
}

TEST(Lingering, IsInNoMetricThatAlertsUntilItCounts) {
  const std::string quiet = metrics_after({idle_worker()});
  EXPECT_THAT(quiet, HasSubstr("chanwatch_lingering_goroutines{"));
  EXPECT_THAT(quiet, Not(HasSubstr("chanwatch_deadlocked_goroutines{")));
  EXPECT_THAT(quiet, Not(HasSubstr("chanwatch_pinned_bytes{")));
  for (const std::string& text :
       {metrics_after({idle_worker()}, true), metrics_after({idle_worker(), stuck_worker()})}) {
    EXPECT_THAT(text, HasSubstr("chanwatch_deadlocked_goroutines{"));
    EXPECT_THAT(text, Not(HasSubstr("chanwatch_lingering_goroutines{")));
  }
}

TEST(Lingering, TheTimelineShowsWhenItBeginsToCount) {
  std::ostringstream text;
  PerfettoTimeline timeline(text, "shop", 0);
  Finding idle = idle_worker();
  idle.newcomers = {{{}, idle.goroutines}};
  timeline.add(idle);
  timeline.add(stuck_worker());
  EXPECT_THAT(text.str(), HasSubstr("partial-deadlock (proven, lingers)"));
  EXPECT_THAT(text.str(), HasSubstr("partial-deadlock (proven)"));
}

}  // namespace
}  // namespace chanwatch
