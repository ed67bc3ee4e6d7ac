#include <absl/strings/str_replace.h>
#include <gmock/gmock.h>

#include "tests/static/ltl/formula/lassos.hpp"

namespace chanwatch::ltl {
namespace {

using testing::HasSubstr;

constexpr const char* until = R"(HOA: v1
States: 2
Start: 0
AP: 2 "a" "b"
Acceptance: 1 Inf(0)
--BODY--
State: 0
[0] 0
[1] 1
State: 1
[t] 1 {0}
--END--
)";

std::string edited(const std::string& from, const std::string& to) { return absl::StrReplaceAll(until, {{from, to}}); }

testing::AssertionResult means(std::string_view text, std::string_view formula) {
  return agrees(read_hoa(text, "p.hoa"), parse_formula(formula));
}

std::string hoa_refusal_of(std::string_view text) {
  return refusal([&] { read_hoa(text, "p.hoa"); });
}

TEST(Hoa, ReadsEveryWayToLabelAndMark) {
  EXPECT_TRUE(means(until, "a U b"));
  EXPECT_TRUE(means(edited("State: 1\n[t] 1 {0}", "State: 1 \"done\" {0} [t] 1"), "a U b"));
  EXPECT_TRUE(means(edited("[0] 0\n[1] 1", "0 0 1 0"), "F(!a & b)"));
  EXPECT_TRUE(means(edited("[0] 0", "[!(!0 | f) & t | 0 & 1] 0 {} [f] 1"), "a U b"));
  EXPECT_TRUE(means(R"(HOA: v1 Alias: @a 0 Alias: @not-a !@a Acceptance: 1 Inf(0) AP: 1 "a" Start: 7 Start: 2
                       --BODY-- State: [@a] 7 {0} 7 2 State: [@not-a] 2 7 2 --END--)",
                    "GFa"));
}

TEST(Hoa, IgnoresLayoutCommentsAndRemarks) {
  EXPECT_TRUE(means("\ufeff" + edited("\n", "\r\n\r\n"), "a U b"));
  EXPECT_TRUE(means(edited("\n", "/* é /* State: 5 */ */"), "a U b"));
  EXPECT_TRUE(means(edited("States: 2", R"(name: "--BODY--" acc-name: Buchi my.note: 1 t "x")"), "a U b"));
}

TEST(Hoa, ReadsAnyAcceptanceCondition) {
  const std::pair<const char*, const char*> conditions[] = {
      {"t", "1"},
      {"f", "0"},
      {"Inf(1)", "GFb"},
      {"Inf(0) & Inf(1)", "GFa & GFb"},
      {"Inf(0) | Inf(1)", "GFa | GFb"},
      {"Fin(0)", "FG!a"},
      {"Fin(0) & Inf(1)", "FG!a & GFb"},
      {"Fin(0) | Inf(1)", "GFa -> GFb"},
      {"Inf(!0) & (Fin(!1) | Fin(0))", "GF!a & (FGb | FG!a)"},
      {"Inf(0) & Fin(0)", "0"},
  };
  for (const auto& [condition, formula] : conditions) {
    EXPECT_TRUE(means(fmt::format(R"(HOA: v1 Start: 0 AP: 2 "a" "b" Acceptance: 2 {} --BODY--
                                     State: 0 0 0 {{0}} 0 {{1}} 0 {{0 1}} --END--)",
                                  condition),
                      fmt::format("({}) & (a | b | 1)", formula)))
        << condition;
  }
}

TEST(Hoa, AnAutomatonWithoutStatesAcceptsNothing) {
  EXPECT_TRUE(means("HOA: v1 States: 0 Acceptance: 0 t --BODY-- --END--", "0"));
}

TEST(Hoa, IsStutterInvariantOnlyIfItSaysSo) {
  const auto declares = [](const char* header) { return read_hoa(edited("States: 2", header), "p").stutter_invariant; };
  EXPECT_TRUE(declares("properties: trans-acc stutter-invariant properties: weak"));
  EXPECT_FALSE(declares("properties: stutter-sensitive"));
  EXPECT_FALSE(declares("properties: !stutter-invariant"));
  EXPECT_FALSE(declares("note: stutter-invariant"));
}

TEST(Hoa, ReadsWhatItWrites) {
  const Formula formula = parse_formula(R"(GF"s == \"\\\"" & GFb & (c U "é"))");
  const Automaton copy = read_hoa(write_hoa(translate(formula)), "p.hoa");
  EXPECT_EQ(copy.atoms, formula.atoms);
  EXPECT_TRUE(copy.stutter_invariant);
  EXPECT_TRUE(agrees(copy, formula));
}

TEST(Hoa, EachMistakeIsNamedWithItsLine) {
  const struct {
    const char *from, *to, *message;
  } mistakes[] = {
      {"HOA: v1", "", "p.hoa:2: this is not HOA"},
      {"HOA: v1", "never {", "p.hoa:1: never claims are not supported"},
      {"v1", "v2", "p.hoa:1: HOA version `v2` is not supported"},
      {"States: 2", "States: 2 States: 2", "p.hoa:2: `States:` is given twice"},
      {"States: 2", "Colours: 2", "p.hoa:2: the header `Colours:` is not supported"},
      {"States: 2", "States: 99999999999", "p.hoa:2: the number `99999999999` is too large"},
      {"States: 2", "Alias: @x 2", "p.hoa:2: there is no atom 2, as `AP:` declares 2"},
      {"States: 2", "Alias: @x 0 Alias: @x 1", "p.hoa:2: the alias `@x` is defined twice"},
      {"States: 2", "properties: !", "p.hoa:3: expected a property's name, but found `Start:`"},
      {"Start: 0", "Start: 0&1", "p.hoa:3: alternating automata"},
      {"Start: 0", "Start: 2", "p.hoa:3: there is no state 2"},
      {"Start: 0", "", "p.hoa:6: the header has no `Start:`"},
      {"AP: 2", "AP: 3", "p.hoa:4: `AP:` declares 3 atoms, but names fewer"},
      {"AP: 2", "AP: 1", "p.hoa:4: `AP:` declares 1 atom, but names more"},
      {"\"b\"", "\"a\"", "p.hoa:4: the atom `\"a\"` is named twice"},
      {"\"b\"", "\"b", "p.hoa:4: this quote is never closed"},
      {"Inf(0)", "Inf(1)", "p.hoa:5: there is no acceptance set 1"},
      {"Inf(0)", "Buchi", "p.hoa:5: expected `Inf`, `Fin`, `t` or `f`, but found `Buchi`"},
      {"Acceptance: 1 Inf(0)", "", "p.hoa:6: the header has no `Acceptance:`"},
      {"--BODY--", "", "p.hoa:7: expected `--BODY--`, but found `State:`"},
      {"State: 0", "State: [t] 0", "p.hoa:8: both this edge and its state have a label"},
      {"[0] 0\n[1] 1", "0 1", "p.hoa:7: state 0 has 2 edges without labels"},
      {"[1] 1", "1", "p.hoa:9: only some edges of this state have labels"},
      {"[1] 1", "[70] 1", "p.hoa:9: there is no atom 70"},
      {"[1] 1", "[@b] 1", "p.hoa:9: the alias `@b` is not defined"},
      {"[1] 1", "[1] 0 & 1", "p.hoa:9: alternating automata"},
      {"[1] 1", "[1] \x1b", "p.hoa:9: expected a state's number, but found `\\x1b`"},
      {"[1] 1", "/* /* */", "p.hoa:9: this comment is never closed"},
      {"State: 1\n[t] 1 {0}", "", "p.hoa:9: state 1 is never defined"},
      {"State: 1", "State: 0", "p.hoa:10: state 0 is defined twice"},
      {"{0}", "{1}", "p.hoa:11: there is no acceptance set 1"},
      {"--END--", "", "p.hoa:11: expected an edge, `State:` or `--END--`, but the file ends"},
      {"--END--", "--ABORT--", "p.hoa:12: the tool that wrote this automaton gave it up"},
      {"--END--", "--END--\nHOA: v1", "p.hoa:13: a second automaton starts here"},
  };
  for (const auto& [from, to, message] : mistakes) {
    EXPECT_THAT(hoa_refusal_of(edited(from, to)), HasSubstr(message));
  }
}

TEST(Hoa, RefusesWhatIsPastItsLimits) {
  EXPECT_THAT(hoa_refusal_of(edited("States: 2", "States: 20001")), HasSubstr("at most 20000 states"));
  EXPECT_THAT(hoa_refusal_of("HOA: v1 Start: 4000000000 Acceptance: 0 t --BODY--"), HasSubstr("at most 20000 states"));
  EXPECT_THAT(hoa_refusal_of(edited("AP: 2", "AP: 65")), HasSubstr("at most 64 atoms"));
  EXPECT_THAT(hoa_refusal_of(edited("Acceptance: 1", "Acceptance: 33")), HasSubstr("at most 32 acceptance sets"));
  EXPECT_THAT(hoa_refusal_of(edited("[0]", "[" + std::string(100'000, '!'))), HasSubstr("nested more than 200 deep"));
  EXPECT_THAT(hoa_refusal_of(edited("Inf", std::string(100'000, '('))), HasSubstr("nested more than 200 deep"));
  EXPECT_THAT(hoa_refusal_of(edited("[0] 0", series("[0] 0", 200'001, " "))), HasSubstr("over 200000 edges"));
  EXPECT_THAT(hoa_refusal_of(edited("1 Inf(0)", "12 " + series("(Fin({0}) | Inf(!{0}))", 12, "&"))),
              HasSubstr("over 1000 alternatives"));
  EXPECT_THAT(hoa_refusal_of(std::string(17 << 20, ' ')), HasSubstr("p.hoa is over 16 MiB long"));
}

}  // namespace
}  // namespace chanwatch::ltl
