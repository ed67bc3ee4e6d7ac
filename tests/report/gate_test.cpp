#include "report/gate.hpp"

#include <absl/strings/str_cat.h>
#include <gmock/gmock.h>

#include <random>
#include <sstream>

#include "base/error.hpp"
#include "report/json.hpp"

namespace chanwatch {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;
using testing::IsEmpty;
using testing::ThrowsMessage;

Finding leak(std::string id, std::string function, std::uint32_t line, std::uint64_t gained = 0) {
  return {.id = std::move(id),
          .operation = "send",
          .site = {"main.go", line, std::move(function)},
          .created_at = Position{"main.go", line - 1, "main.serve"},
          .goroutines = {main_goroutine},
          .gained = gained,
          .source_digest = "text"};
}

std::string output_of(const std::vector<Finding>& findings, Work work) {
  std::string text;
  for (const Finding& finding : findings) {
    text += json_line(finding, 0);
  }
  return text + json_line(Summary{.work = work});
}

Baseline parse(const std::string& text) {
  std::istringstream lines(text);
  return read_baseline(lines, "stable.jsonl");
}

GateVerdict judge(const std::vector<Finding>& stable, Work stable_work, const std::vector<Finding>& canary, Work work,
                  const std::vector<std::string>& fail_on = {}) {
  Gate gate(parse_fail_on(fail_on), parse(output_of(stable, stable_work)));
  for (const Finding& finding : canary) {
    gate.add(finding);
  }
  return gate.judge(work, {});
}

std::vector<std::string> statuses(const GateVerdict& verdict) {
  std::vector<std::string> all;
  std::ranges::transform(verdict.findings, std::back_inserter(all), &GateVerdict::Entry::status);
  return all;
}

TEST(Gate, AFindingIsKnownAfterItsLinesMoveAndItsClosureIsRenumbered) {
  const GateVerdict verdict = judge({leak("a", "main.serve.func1", 10)}, {}, {leak("b", "main.serve.func2", 40)}, {});
  EXPECT_EQ(verdict.verdict, "pass");
  EXPECT_EQ(verdict.findings.at(0).baseline_id, "a");
}

TEST(Gate, ALeakThatIsGoneDoesNotExcuseAnotherOfItsShape) {
  Finding other = leak("b", "main.serve.func2", 40);
  other.source_digest = "other text";
  EXPECT_EQ(judge({leak("a", "main.serve.func1", 10)}, {}, {other}, {}).verdict, "fail");
  other.source_digest = "";
  EXPECT_EQ(judge({leak("a", "main.serve.func1", 10)}, {}, {other}, {}).verdict, "inconclusive");
  other.id = "a";
  EXPECT_EQ(judge({leak("a", "main.serve.func1", 10)}, {}, {other}, {}).verdict, "pass");
}

TEST(Gate, GrowthThatCannotBeJudgedIsNoPass) {
  const auto verdict_of = [](std::uint64_t gained, Work stable_work) {
    return judge({leak("a", "main.f", 9, 4)}, stable_work, {leak("a", "main.f", 9, gained)}, {1'000}).verdict;
  };
  EXPECT_EQ(verdict_of(6, {1'000}), "pass");
  EXPECT_EQ(verdict_of(12, {1'000}), "inconclusive");
  EXPECT_EQ(verdict_of(40, {1'000}), "fail");
  EXPECT_EQ(verdict_of(6, {}), "inconclusive");
  EXPECT_EQ(verdict_of(0, {}), "pass");
}

TEST(Gate, APileUpCountsOnlyIfItGoesOnToTheEnd) {
  Finding pile = leak("a", "main.f", 9, 100);
  pile.kind = Kind::PileUp;
  pile.certainty = Certainty::Suspected;
  const Summary stopped{.watched_seconds = 20, .work = Work{1'000}};
  Summary growing = stopped;
  growing.piling_up = {"a"};
  const auto verdict_of = [&](const Summary& stable, const Summary& canary, const std::vector<std::string>& fail_on) {
    Gate gate(parse_fail_on(fail_on), parse(json_line(pile, 0) + json_line(stable)));
    gate.add(pile);
    gate.add_ending(canary, false);
    return gate.judge(canary.work, {}).verdict;
  };
  EXPECT_EQ(verdict_of(growing, growing, {}), "pass");
  EXPECT_EQ(verdict_of(stopped, growing, {}), "fail");
  EXPECT_EQ(verdict_of(stopped, stopped, {}), "pass");
  EXPECT_EQ(verdict_of(stopped, growing, {"proven"}), "pass");
}

TEST(Gate, FailOnPileUpCoversADeadlockThatGrows) {
  for (const bool grows : {false, true}) {
    Gate gate(parse_fail_on({"pile-up"}), {});
    gate.add(leak("a", "main.f", 9));
    gate.add_ending({.watched_seconds = 20, .piling_up = {grows ? "a" : "b"}}, false);
    EXPECT_EQ(gate.judge({}, {}).verdict, grows ? "fail" : "pass");
  }
}

TEST(Gate, AKnownFindingExcusesOnlyOne) {
  const GateVerdict verdict = judge({leak("b", "main.serve.func1", 20)}, {},
                                    {leak("a", "main.serve.func1", 10), leak("b", "main.serve.func2", 20)}, {});
  EXPECT_EQ(verdict.verdict, "fail");
  EXPECT_THAT(statuses(verdict), ElementsAre("new", "known"));
}

TEST(Gate, AnotherFunctionOrOperationIsNew) {
  Finding receives = leak("b", "main.one", 10);
  receives.operation = "receive";
  EXPECT_THAT(statuses(judge({leak("a", "main.one", 10)}, {}, {receives, leak("c", "main.other", 10)}, {})),
              ElementsAre("new", "new"));
}

TEST(Gate, AnotherMethodOfAGenericTypeOrAClosureOfAnotherShapeIsNew) {
  const Finding push = leak("a", "main.(*Queue[go.shape.int]).Push", 10);
  EXPECT_EQ(judge({push}, {}, {leak("b", "main.(*Queue).Push", 12)}, {}).verdict, "pass");
  EXPECT_EQ(judge({push}, {}, {leak("b", "main.(*Queue[go.shape.int]).Flush", 10)}, {}).verdict, "fail");
  Finding longer = leak("b", "main.serve.func2", 40);
  longer.site.line += 3;
  EXPECT_EQ(judge({leak("a", "main.serve.func1", 10)}, {}, {longer}, {}).verdict, "fail");
}

TEST(Gate, GrowthIsForEachUnitOfWork) {
  const auto status_of = [](std::uint64_t gained, std::uint64_t started) {
    return statuses(judge({leak("a", "main.f", 9, 1'000)}, {100'000}, {leak("a", "main.f", 9, gained)}, {started}));
  };
  EXPECT_THAT(status_of(10, 1'000), ElementsAre("known"));
  EXPECT_THAT(status_of(10'000, 1'000'000), ElementsAre("known"));
  EXPECT_THAT(status_of(50, 1'000), ElementsAre("faster"));
}

TEST(Gate, AServiceThatStartsOnlyLeaksIsComparedByCpuTime) {
  const GateVerdict verdict = judge({leak("a", "main.f", 9, 100)}, {100, 10}, {leak("a", "main.f", 9, 100)}, {100, 1});
  EXPECT_EQ(verdict.unit, "CPU second");
  EXPECT_EQ(verdict.verdict, "fail");
}

TEST(Gate, ChanceSeldomFailsAnEqualRateAndSeldomHidesATripledOne) {
  constexpr int rounds = 1'000;
  std::mt19937 random(3);
  const auto count = [&](double mean) { return std::poisson_distribution<std::uint64_t>(mean)(random); };
  int false_alarms = 0;
  int caught = 0;
  for (int round = 0; round < rounds; ++round) {
    false_alarms += grows_faster(count(20), 1, count(200), 10) ? 1 : 0;
    caught += grows_faster(count(60), 1, count(200), 10) ? 1 : 0;
  }
  EXPECT_LE(false_alarms, rounds / 100);
  EXPECT_GE(caught, rounds * 99 / 100);
}

TEST(Gate, FailOnPicksKindsAndALeastCertainty) {
  const FailOn faults = parse_fail_on({"send-on-closed", "proven"});
  EXPECT_TRUE(faults.has(Kind::SendOnClosed, Certainty::Proven));
  EXPECT_FALSE(faults.has(Kind::SendOnClosed, Certainty::Possible));
  EXPECT_FALSE(faults.has(Kind::PartialDeadlock, Certainty::Proven));
  EXPECT_TRUE(parse_fail_on({"partial-deadlock"}).has(Kind::GlobalDeadlock, Certainty::Proven));
  EXPECT_FALSE(parse_fail_on({}).has(Kind::Stall, Certainty::Suspected));
  EXPECT_TRUE(parse_fail_on({"stall"}).has(Kind::Stall, Certainty::Suspected));
  EXPECT_TRUE(parse_fail_on({"suspected"}).has(Kind::DoubleClose, Certainty::Proven));
  EXPECT_THAT([] { parse_fail_on({"leak"}); }, ThrowsMessage<Error>(HasSubstr("leak is neither")));
}

TEST(Gate, ADeadlockThatIsOnlySuspectedIsNoPass) {
  Finding unproven = leak("a", "main.f", 9);
  unproven.certainty = Certainty::Suspected;
  EXPECT_EQ(judge({}, {}, {unproven}, {}).verdict, "inconclusive");
  EXPECT_EQ(judge({}, {}, {unproven}, {}, {"suspected"}).verdict, "fail");
  EXPECT_EQ(judge({}, {}, {unproven}, {}, {"double-close"}).verdict, "pass");
  unproven.ignored = "accepted";
  EXPECT_EQ(judge({}, {}, {unproven}, {}).verdict, "pass");
}

TEST(Gate, DoubtsNameWhatTheRunLacked) {
  const Summary busy{.work = Work{1'000, 1, 10}};
  EXPECT_THAT(doubts_of(busy, Baseline{}, {}, true), IsEmpty());
  EXPECT_THAT(doubts_of(busy, Baseline{}, 5'000, true), ElementsAre(HasSubstr("idle")));
  EXPECT_THAT(doubts_of(busy, Baseline{.had_model = true}, {}, true), ElementsAre(HasSubstr("this run has none")));
  EXPECT_THAT(doubts_of({.work = Work{0, 0.01, 10}}, Baseline{}, {}, true), ElementsAre(HasSubstr("idle")));
  EXPECT_THAT(doubts_of({.work = Work{0, 5, 10}}, Baseline{}, {}, true), IsEmpty());
  EXPECT_THAT(doubts_of({.work = Work{0, 5, 10}}, Baseline{.work = busy.work}, {}, true),
              ElementsAre(HasSubstr("idle")));
  EXPECT_THAT(doubts_of(busy, Baseline{.work = Work{600'000, 600, 6'000}}, {}, true), IsEmpty());
}

TEST(Baseline, KeepsTheLastOfAGrowingFindingWhateverTheLineEnds) {
  const std::string clean = output_of({leak("a", "main.é", 9, 1), leak("a", "main.é", 9, 7)}, {100});
  std::string saved = "\xef\xbb\xbf";
  for (const char letter : clean) {
    saved += letter == '\n' ? "\r\n\r\n" : std::string(1, letter);
  }
  for (const std::string& text : {clean, saved}) {
    const Baseline baseline = parse(text);
    ASSERT_EQ(baseline.findings.size(), 1U);
    EXPECT_EQ(baseline.findings[0].gained, 7U);
    EXPECT_EQ(baseline.findings[0].site.function, "main.é");
    EXPECT_EQ(baseline.work.value_or(Work{}).goroutines, 100U);
  }
}

TEST(Baseline, OnlyItsLastLineMayBeCut) {
  const std::string line = json_line(leak("a", "main.f", 9), 0);
  EXPECT_EQ(parse(line + line.substr(0, 40)).findings.size(), 1U);
  for (const std::string& bad : {line.substr(0, 40), std::string(R"({"type": "finding"})"), std::string(99'999, '[')}) {
    EXPECT_THAT([&] { parse(absl::StrCat(line, bad, "\n", line)); },
                ThrowsMessage<Error>(HasSubstr("stable.jsonl:2: ")));
  }
  EXPECT_THAT([] { parse("\n"); }, ThrowsMessage<Error>(HasSubstr("neither findings nor a summary")));
}

}  // namespace
}  // namespace chanwatch
