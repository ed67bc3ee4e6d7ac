#include <gmock/gmock.h>

#include <nlohmann/json.hpp>

#include "report/json.hpp"
#include "report/sarif.hpp"
#include "report/text.hpp"

namespace chanwatch {
namespace {

using nlohmann::json;
using testing::HasSubstr;
using testing::Not;

CheckReport report_on(const std::string& file) {
  const Finding leak{.id = "9f2c41d0",
                     .certainty = Certainty::Possible,
                     .operation = "send",
                     .site = {file, 9, "main.fetch"},
                     .created_at = Position{file, 4, "main.main"},
                     .related = {{"made", {"/lib/pool.go", 2, "pool.New"}, "made here"}},
                     .message = "nothing receives from replies[i]",
                     .trace = {{GoroutineId(0), {file, 4}, "starts goroutine 1"},
                               {GoroutineId(1), {file, 8}, "locks mu"},
                               {GoroutineId(0), {file, 5}, "returns"}},
                     .persistence = "abandoned",
                     .assuming = "len(items) = 2"};
  const Finding excused{.id = "00c0ffee",
                        .kind = Kind::DoubleClose,
                        .certainty = Certainty::Possible,
                        .site = {file, 20},
                        .ignored = "it is recovered"};
  return {{leak, excused},
          {.findings = 1,
           .ignored = 1,
           .states = 12,
           .properties = {{"liveness", "fails"}, {"termination", "unknown", "a loop depends on a call"}},
           .parameters = "len(items) in 0..3",
           .held = 2,
           .failed = 1,
           .unknown = 1,
           .unknown_reasons = {{"too many states", 1}},
           .unknown_fragments = {{{file, 30}, "pool", "too many states"}}}};
}

json sarif_run(const CheckReport& report) { return json::parse(sarif_log(report, "/src", "1.2.3"))["runs"][0]; }

TEST(Sarif, AResultHasItsRuleItsPlaceAndAStableFingerprint) {
  const json run = sarif_run(report_on("/src/my app/é.go"));
  const json& result = run["results"][0];
  EXPECT_EQ(run["tool"]["driver"]["rules"][result["ruleIndex"].get<int>()]["id"], "partial-deadlock");
  EXPECT_EQ(result["message"]["text"], R"(nothing receives from replies\[i\], when len(items) = 2)");
  EXPECT_EQ(result["partialFingerprints"]["chanwatchId/v1"], "9f2c41d0");
  EXPECT_EQ(result["locations"][0]["physicalLocation"], json::parse(R"({"region": {"startLine": 9},
      "artifactLocation": {"uri": "my%20app/%C3%A9.go", "uriBaseId": "%SRCROOT%"}})"));
  EXPECT_EQ(run["originalUriBaseIds"]["%SRCROOT%"]["uri"], "file:///src/");
  EXPECT_EQ(result["relatedLocations"][1]["physicalLocation"]["artifactLocation"]["uri"], "file:///lib/pool.go");
}

TEST(Sarif, ACounterexampleHasAThreadForEachGoroutineAndKeepsItsOrder) {
  const json threads = sarif_run(report_on("/src/a.go"))["results"][0]["codeFlows"][0]["threadFlows"];
  ASSERT_EQ(threads.size(), 2);
  EXPECT_EQ(threads[0]["locations"][1]["executionOrder"], 3);
  EXPECT_EQ(threads[1]["locations"][0]["location"]["message"]["text"], "locks mu");
}

TEST(Sarif, AnIgnoredFindingIsNoResultAndKeepsItsReason) {
  const json run = sarif_run(report_on("/src/a.go"));
  EXPECT_EQ(run["results"].size(), 1);
  EXPECT_EQ(run["properties"]["ignored"][0]["ruleId"], "double-close");
  EXPECT_EQ(run["properties"]["ignored"][0]["justification"], "it is recovered");
}

TEST(Sarif, ALongCounterexampleKeepsItsStartAndItsEnd) {
  CheckReport report = report_on("/src/a.go");
  std::vector<TraceStep>& trace = report.findings[0].trace;
  trace.assign(25'000, {GoroutineId(0), {"/src/a.go", 4}, "counts"});
  trace.back().action = "blocks";
  const json steps = sarif_run(report)["results"][0]["codeFlows"][0]["threadFlows"][0]["locations"];
  ASSERT_EQ(steps.size(), 10'000);
  EXPECT_EQ(steps[5000]["location"]["message"]["text"], "after 15000 more steps: counts");
  EXPECT_EQ(steps.back()["location"]["message"]["text"], "blocks");
  EXPECT_EQ(steps.back()["executionOrder"], 25'000);
}

TEST(Sarif, ACleanRunHasAnEmptyListOfResults) { EXPECT_EQ(sarif_run({})["results"], json::array()); }

TEST(CheckReport, SurvivesBeingStored) {
  const CheckReport report = report_on("/src/a.go");
  const CheckReport back = deserialise(serialise(report)).value();
  EXPECT_EQ(sarif_run(back), sarif_run(report));
  EXPECT_EQ(json_line(back.findings[0], 0), json_line(report.findings[0], 0));
  EXPECT_EQ(json_line(back.summary), json_line(report.summary));
}

TEST(CheckReport, DamagedTextIsRefused) {
  const std::string whole = serialise(report_on("/src/a.go"));
  EXPECT_FALSE(deserialise(whole.substr(0, whole.size() / 2)));
  EXPECT_FALSE(deserialise(std::string(100'000, '[') + std::string(100'000, ']')));
  EXPECT_FALSE(deserialise(serialise({{{.kind = static_cast<Kind>(99)}}})));
}

TEST(CheckReport, JsonHasTheTraceAndTheVerdicts) {
  const CheckReport report = report_on("/src/a.go");
  const json finding = json::parse(json_line(report.findings[0], 0));
  EXPECT_EQ(finding["certainty"], "possible");
  EXPECT_EQ(finding["trace"][1]["goroutine"], 1);
  EXPECT_EQ(finding["trace"][1]["line"], 8);
  const json summary = json::parse(json_line(report.summary));
  EXPECT_EQ(summary["properties"], json::parse(R"({"liveness": "fails", "termination": "unknown"})"));
  EXPECT_EQ(summary["fragments"]["held"], 2);
}

TEST(CheckReport, TextTellsTheRunGoroutineByGoroutineAndStaysText) {
  const CheckReport report = report_on("/src/\x1b.go");
  TextReport writer(false, "/src");
  const std::string text =
      writer.describe(report.findings[0]) + writer.describe(report.findings[1]) + writer.describe(report.summary);
  EXPECT_THAT(text, HasSubstr(R"(goroutine 1   \x1b.go:8  locks mu)"));
  EXPECT_THAT(text, HasSubstr("when: len(items) = 2"));
  EXPECT_THAT(text, HasSubstr(":20: it is recovered"));
  EXPECT_THAT(text, HasSubstr("2 held, 1 failed, 1 unknown"));
  EXPECT_THAT(text, Not(HasSubstr("\x1b")));
}

}  // namespace
}  // namespace chanwatch
