// Runs each function of a file in testdata as a program, and checks what the comments above it claim.
#include <gmock/gmock.h>

#include <fstream>
#include <sstream>

#include "base/error.hpp"
#include "static/ltl/program/explain.hpp"
#include "tests/static/ltl/program/support.hpp"

namespace chanwatch::data {
namespace {

using testing::HasSubstr;

// Such as `// holds, fair: F "done"`, or `// unknown: G "x < 3" // maps are not modelled`.
struct Claim {
  std::string verdict;
  std::string formula;
  std::string remark;
};

void check_claim(const ir::Program& program, const Claim& claim, const std::vector<std::string>& lines) {
  const ltl::Formula formula = ltl::parse_formula(claim.formula);
  if (claim.verdict == "error") {
    EXPECT_THAT([&] { Model(program, {formula.atoms}); }, testing::ThrowsMessage<Error>(HasSubstr(claim.remark)));
    return;
  }
  const Model model(program, {formula.atoms});
  const bool fair = claim.verdict.ends_with(", fair");
  for (const bool reductions : {true, false}) {
    const Outcome outcome = verify(model, ltl::translate(ltl::negation(formula)),
                                   {{.state_limit = 20'000, .reductions = reductions}, fair});
    const CheckReport report = report_of(model, outcome, claim.formula);
    const PropertyVerdict& verdict = report.summary.properties.at(0);
    EXPECT_EQ(verdict.verdict + (fair ? ", fair" : ""), claim.verdict) << verdict.note;
    EXPECT_THAT(report.findings.empty() ? verdict.note : report.findings[0].message, HasSubstr(claim.remark));
    if (outcome.lost_at) {
      EXPECT_THAT(lines.at(model.position_of(*outcome.lost_at).line - 1), HasSubstr("// lost"));
    }
    if (outcome.counterexample) {
      replay(model, *outcome.counterexample, formula, fair);
    }
  }
}

// Returns how many there are.
int check_claims(const std::string& file) {
  std::stringstream source;
  source << std::ifstream(CHANWATCH_TESTS_DIR "/static/ltl/program/testdata/" + file).rdbuf();
  ir::Program program = load_text(source.str());
  std::vector<std::string> lines;
  for (std::string line; std::getline(source, line);) {
    lines.push_back(line);
  }
  std::vector<Claim> claims;
  int checked = 0;
  for (const std::string& line : lines) {
    if (const std::size_t colon = line.find(": "); line.starts_with("// ") && colon != std::string::npos) {
      const std::size_t remark = std::min(line.find(" // "), line.size());
      claims.push_back({line.substr(3, colon - 3), line.substr(colon + 2, remark - colon - 2),
                        line.substr(std::min(remark + 4, line.size()))});
    } else if (line.starts_with("func ") && !claims.empty()) {
      start_at(program, line.substr(5, line.find('(') - 5));
      for (const Claim& claim : std::exchange(claims, {})) {
        SCOPED_TRACE(line + " " + claim.formula);
        EXPECT_NO_THROW(check_claim(program, claim, lines));
        ++checked;
      }
    }
  }
  return checked;
}

TEST(Semantics, IsAsTheCommentsClaim) { EXPECT_GT(check_claims("semantics.go"), 70); }

TEST(Semantics, TakesEveryWayThatGoLeavesOpen) { EXPECT_GT(check_claims("open.go"), 55); }

TEST(Semantics, DoubtsRacesThatTheCompilerMayMakeWorse) { EXPECT_GT(check_claims("races.go"), 15); }

}  // namespace
}  // namespace chanwatch::data
