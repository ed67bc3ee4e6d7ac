#include <gtest/gtest.h>

#include "static/ltl/program/explain.hpp"
#include "tests/static/ltl/program/support.hpp"

namespace chanwatch::data {
namespace {

struct Planted {
  std::string example;
  std::string formula;
  bool fair = false;
  std::string correct;  // The fault is this text,
  std::string faulty;   // replaced with this.
  std::string culprit;  // The line that the finding must name, if only one can be right.
};

void PrintTo(const Planted& planted, std::ostream* out) { *out << planted.example; }

class Examples : public testing::TestWithParam<Planted> {};

TEST_P(Examples, HoldUntilAFaultIsPlanted) {
  const Planted& planted = GetParam();
  const ltl::Formula formula = ltl::parse_formula(planted.formula);
  const ltl::Automaton bad_runs = ltl::translate(ltl::negation(formula));
  ModelOptions options{formula.atoms};
  if (planted.example == "election") {
    options.inputs = {{.name = "stride", .range = "1..4"}};
  }
  std::string source = example(planted.example);
  const ir::Program correct = load_text(source);
  EXPECT_EQ(verify(Model(correct, options), bad_runs, {.fair = planted.fair}).verdict, checker::Verdict::Holds);

  source.replace(source.find(planted.correct), planted.correct.size(), planted.faulty);
  const ir::Program faulty = load_text(source);
  const Model model(faulty, options);
  const Outcome outcome = verify(model, bad_runs, {.fair = planted.fair});
  ASSERT_EQ(outcome.verdict, checker::Verdict::Fails);
  replay(model, *outcome.counterexample, formula, planted.fair);

  const Finding finding = report_of(model, outcome, planted.formula).findings.at(0);
  EXPECT_LT(finding.repeats_from.value(), finding.trace.size());
  if (!planted.culprit.empty()) {
    EXPECT_EQ(finding.site.line, 1 + std::count(source.begin(), source.begin() + source.find(planted.culprit), '\n'));
  }
}

INSTANTIATE_TEST_SUITE_P(
    Ltl, Examples,
    testing::Values(Planted{"fibonacci", R"(G "a < 10")", false, "n <= 6", "n <= 7", "a = fibonacci(n)"},
                    Planted{"peterson", R"(G !("inside[0]" & "inside[1]"))", false, "turn.Store(other)",
                            "turn.Store(me)", "inside[me] = true"},
                    Planted{"peterson", R"(G ("wants[0]" -> F "inside[0]"))", true, " && turn.Load() == other", "", ""},
                    Planted{"buffer", R"(G "0 <= queue.count && queue.count <= size")", false, "for r.count == size",
                            "if r.count == size", "r.count++"},
                    Planted{"buffer", R"(F G "total == 12")", false, "r.count--\n\tr.changed.Broadcast()", "r.count--",
                            ""},
                    Planted{"election", R"(G "leaders <= 1" & F G "leaders == 1 && leader == nodes")", false,
                            "case m.id > id", "case m.id != id", ""}));

}  // namespace
}  // namespace chanwatch::data
