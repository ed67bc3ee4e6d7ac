#include <gmock/gmock.h>

#include "tests/static/ltl/formula/lassos.hpp"
#include "tests/static/ltl/formula/spellings.hpp"

namespace chanwatch::ltl {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;

std::string refusal_of(const std::string& text) {
  return refusal([&] { parse_formula(text); });
}

TEST(Formula, EachSpellingHasItsMeaning) {
  for (const auto& [text, meaning] : spellings) {
    EXPECT_TRUE(agrees(parse_formula(text), parse_formula(meaning))) << text;
  }
}

TEST(Formula, AtomsAreListedOnceInOrderOfUse) {
  const Formula formula = parse_formula(R"(G("x < 10" -> b U "s == \"é\\\"") & "b" & "true")");
  EXPECT_THAT(formula.atoms, ElementsAre("x < 10", "b", R"(s == "é\")", "true"));
  EXPECT_EQ(negation(formula).atoms, formula.atoms);
}

TEST(Formula, KnowsWhetherItUsesNext) {
  EXPECT_FALSE(parse_formula("G(a -> F \"X\") & X[0]b & F[0:]c").uses_next());
  EXPECT_TRUE(parse_formula("G(a -> Xb)").uses_next());
  EXPECT_TRUE(negation(parse_formula("F[0:1]a")).uses_next());
}

TEST(Formula, IgnoresLineEndsAndAByteOrderMark) {
  EXPECT_TRUE(agrees(parse_formula("\ufeff\r\nG (a\r\n\t-> F b)\r\n\r\n"), parse_formula("G(a -> Fb)")));
}

TEST(Formula, IsJudgedOnALassoByDefinition) {
  constexpr Letter a = 1;
  constexpr Letter b = 2;
  const struct {
    const char* text;
    std::vector<Letter> prefix, cycle;
    bool holds;
  } cases[] = {
      {"a U b", {a, a}, {b}, true},
      {"a U b", {a, 0}, {b}, false},
      {"a U b", {}, {a}, false},
      {"a W b", {}, {a}, true},
      {"a R b", {}, {b}, true},
      {"a M b", {}, {b}, false},
      {"a M b", {b, a | b}, {0}, true},
      {"a R b", {b, a}, {b}, false},
      {"GFa", {0}, {a, 0, 0}, true},
      {"GFa", {a}, {0}, false},
      {"FGa", {a}, {0, a, a}, false},
      {"FGa", {0}, {a}, true},
      {"G(a -> Xb)", {0}, {b, 0, a}, true},
      {"G(a -> Xb)", {b}, {0, a}, false},
  };
  for (const auto& [text, prefix, cycle, holds] : cases) {
    EXPECT_EQ(satisfies(parse_formula(text), prefix, cycle), holds) << text;
    EXPECT_EQ(satisfies(negation(parse_formula(text)), prefix, cycle), !holds) << text;
  }
}

TEST(Formula, AnErrorPointsAtItsColumn) {
  EXPECT_EQ(refusal_of("□(a < 10)"),
            "column 5 of the formula: expected an operator or `)`, but found `<`\n"
            "□(a < 10)\n"
            "    ^");
  EXPECT_EQ(refusal_of("\"\x1b\"\t&\n?"),
            "column 7 of the formula: expected an atom or a subformula, but found `?`\n"
            "\"\\x1b\" & ?\n"
            "         ^");
  const std::string far = refusal_of(series("a", 500, " & ") + " ? " + series("a", 500, " & "));
  EXPECT_THAT(far, HasSubstr("column 1999 "));
  EXPECT_LT(far.size(), 250);
}

TEST(Formula, EachMistakeIsNamed) {
  const std::pair<const char*, const char*> mistakes[] = {
      {" \n", "the formula is empty"},
      {"a U", "column 4 of the formula: expected an atom or a subformula, but the formula ends"},
      {"G(a & (b)", "column 2 of the formula: this parenthesis is never closed"},
      {"a)", "expected an operator, but found `)`"},
      {"a b", "expected an operator, but found `b`"},
      {"a xorb", "found `xorb`"},
      {"a & U", "found `U`"},
      {"10", "found `10`"},
      {"G \"a < 10", "column 3 of the formula: this quote is never closed"},
      {"G \"a\\", "this quote is never closed"},
      {"G “a”", "found `“`"},
      {"G \xff", "found `\\xff`"},
      {"a /* b", "this comment is never closed"},
      {"F[2]a", "expected `:`"},
      {"F[:2]a", "expected a number"},
      {"X[1:2]a", "expected `]`"},
      {"{a;b}[]-> c", "column 1 of the formula: PSL"},
      {"a |=> b", "PSL"},
      {"a[*2]", "SERE"},
      {"\\forall a: Ga", "quantifiers are not supported"},
  };
  for (const auto& [text, message] : mistakes) {
    EXPECT_THAT(refusal_of(text), HasSubstr(message));
  }
}

TEST(Formula, RefusesWhatIsPastItsLimits) {
  EXPECT_EQ(parse_formula(series("p{0}", 64, "|")).atoms.size(), 64);
  EXPECT_THAT(refusal_of(series("p{0}", 65, "|")), HasSubstr("over 64 different atoms"));
  for (const char* opening : {"(", "!", "G", "a U ", "a -> "}) {
    EXPECT_THAT(refusal_of(series(opening, 10'000, "") + "a"), HasSubstr("nested more than 200 deep")) << opening;
  }
  EXPECT_THAT(refusal_of(series("a", 10'000, "&")), HasSubstr("over 4000 operators and atoms"));
  EXPECT_THAT(refusal_of("F[0:3000]a"), HasSubstr("over 4000 operators and atoms"));
  EXPECT_THAT(refusal_of("X[99999999999999999999999]a"), HasSubstr("this bound is over 4000"));
  EXPECT_THAT(refusal_of(std::string(1 << 20, 'a')), HasSubstr("over 64 KiB"));
}

}  // namespace
}  // namespace chanwatch::ltl
