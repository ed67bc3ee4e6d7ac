// Spot's own programs as the judge of the parser, the translator and the HOA reader.
#include <absl/strings/str_split.h>
#include <gmock/gmock.h>

#include "tests/collector/go_build.hpp"
#include "tests/static/ltl/formula/lassos.hpp"
#include "tests/static/ltl/formula/spellings.hpp"

namespace chanwatch::ltl {
namespace {

using test::run_command;
using testing::HasSubstr;

std::vector<std::string> lines_of(const std::string& text) { return absl::StrSplit(text, '\n', absl::SkipEmpty()); }

std::vector<std::string> automata_in(const std::string& text) {
  std::vector<std::string> automata = absl::StrSplit(text, "--END--", absl::SkipWhitespace());
  for (std::string& automaton : automata) {
    automaton += "--END--";
  }
  return automata;
}

class Spot : public testing::Test {
 protected:
  void SetUp() override {
    if (std::system("command -v ltlcross >/dev/null") != 0) {
      ASSERT_STRNE(std::getenv("CI"), "true") << "Spot's ltlcross is not installed";
      GTEST_SKIP() << "Spot's ltlcross is not installed";
    }
    // The driver's path goes through the environment, so that no character of it needs quoting.
    ::setenv("DRIVER", CHANWATCH_FORMULA_DRIVER, 1);
    ::setenv("SPOT_TMPDIR", formulas_.parent_path().c_str(), 1);
  }

  // Writes different formulas to formulas_, and returns them.
  std::vector<std::string> seed_formulas(int count, int seed) {
    const std::string text = run_command({"randltl", "4", fmt::format("--formulas={}", count),
                                          fmt::format("--seed={}", seed), "--tree-size=8..22", "--simplify=0"});
    test::write_file(formulas_, text);
    return lines_of(text);
  }

  const std::filesystem::path formulas_ = test::scratch_path("formulas");
};

TEST_F(Spot, LtlcrossAgreesOnAThousandFormulas) {
  ASSERT_EQ(seed_formulas(1000, 1).size(), 1000);
  const std::string table = test::scratch_path("results.csv");
  const std::string log =
      run_command({"ltlcross", "--file", formulas_, "--allow-dups", "--stop-on-error", "--csv=" + table, "--states=50",
                   "{ours}\"$DRIVER\" %f >%O", "{spot}ltl2tgba --low %f >%O"});
  EXPECT_THAT(log, HasSubstr("No problem detected"));
  // Each formula, and its negation.
  EXPECT_THAT(lines_of(test::read_file(table)), testing::Contains(HasSubstr(R"("ours","ok")")).Times(2000));
}

TEST_F(Spot, OurAutomataAreNearlyAsSmall) {
  std::size_t ours = 0;
  std::size_t theirs = 0;
  for (const std::string& text : seed_formulas(1000, 1)) {
    ours += translate(parse_formula(text)).edges.size();
  }
  for (const std::string& states : lines_of(run_command({"ltl2tgba", "--file", formulas_, "--stats=%s"}))) {
    theirs += std::stoul(states);
  }
  fmt::print("states: {}, and Spot's {}\n", ours, theirs);
  EXPECT_LE(ours, theirs * 11 / 10);
}

TEST_F(Spot, ReadsEachSpellingAsWeDo) {
  for (const auto& [text, meaning] : spellings) {
    EXPECT_TRUE(agrees(parse_formula(run_command({"ltlfilt", "--full-parentheses", "--formula", text})),
                       parse_formula(meaning)))
        << text;
  }
}

TEST_F(Spot, WeReadEachSyntaxThatItWrites) {
  const std::vector<std::string> formulas = seed_formulas(300, 2);
  for (const char* syntax : {"--full-parentheses", "--utf8", "--spin"}) {
    const std::vector<std::string> written = lines_of(run_command({"ltlfilt", syntax, "--file", formulas_}));
    ASSERT_EQ(written.size(), formulas.size());
    for (std::size_t index = 0; index < written.size(); ++index) {
      EXPECT_TRUE(agrees(parse_formula(written[index]), parse_formula(formulas[index]), 50)) << written[index];
    }
  }
}

TEST_F(Spot, WeReadEachKindOfAutomatonThatItWrites) {
  const std::vector<std::string> formulas = seed_formulas(100, 3);
  const std::pair<const char*, const char*> kinds[] = {
      {"--tgba", "-H"},     {"--ba", "-Hs"},     {"--ba", "-Hk"},       {"--tgba", "-H1.1l"},
      {"--generic", "-Hv"}, {"--parity", "-Hm"}, {"--complete", "-Hb"},
  };
  const auto check = [&](const std::vector<std::string>& command) {
    const std::vector<std::string> automata = automata_in(run_command(command));
    ASSERT_EQ(automata.size(), formulas.size());
    for (std::size_t index = 0; index < automata.size(); ++index) {
      EXPECT_TRUE(agrees(read_hoa(automata[index], "spot.hoa"), parse_formula(formulas[index]), 50)) << automata[index];
    }
  };
  for (const auto& [kind, format] : kinds) {
    check({"ltl2tgba", kind, format, "--file", formulas_});
  }
  check({"ltl2tgba", "--parity", "--deterministic", "--complete", "-Hi", "--file", formulas_});
}

TEST_F(Spot, AutcrossAgreesOnRandomAcceptanceConditions) {
  const std::string automata = test::scratch_path("automata.hoa");
  test::write_file(automata, run_command({"randaut", "2", "--automata=200", "--seed=4", "--states=1..4",
                                          "--acceptance=random 0..4", "--acc-probability=0.3", "--density=0.4"}));
  ASSERT_EQ(automata_in(test::read_file(automata)).size(), 200);
  EXPECT_THAT(run_command({"autcross", "--file", automata, "--language-preserved", "--stop-on-error",
                           "{ours}\"$DRIVER\" <%H >%O"}),
              HasSubstr("No problem detected"));
}

}  // namespace
}  // namespace chanwatch::ltl
