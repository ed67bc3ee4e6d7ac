#include <gmock/gmock.h>

#include "tests/static/ltl/formula/lassos.hpp"

namespace chanwatch::ltl {
namespace {

using testing::HasSubstr;

Automaton automaton_of(const std::string& text) { return translate(parse_formula(text)); }

std::string random_formula(std::mt19937& random, unsigned size) {
  constexpr const char* leaves[] = {"a", "b", "c", "a", "b", "c", "!a", "!b", "1", "0"};
  constexpr const char* prefixes[] = {"!", "X", "F", "G", "GF", "FG", "F[0:2]", "G[1:2]"};
  constexpr const char* infixes[] = {"&", "|", "&", "|", "->", "<->", "xor", "U", "R", "W", "M"};
  const auto pick = [&](const auto& choices) { return choices[random() % std::size(choices)]; };
  if (size <= 1) {
    return pick(leaves);
  }
  if (size == 2 || random() % 3 == 0) {
    const std::string operand = random_formula(random, size - 1);
    return fmt::format("{}({})", pick(prefixes), operand);
  }
  const unsigned left_size = 1 + random() % (size - 2);
  const std::string left = random_formula(random, left_size);
  const std::string right = random_formula(random, size - 1 - left_size);
  return fmt::format("({}) {} ({})", left, pick(infixes), right);
}

// Whether some run on these letters reaches a state that accepts everything.
bool is_settled_by(const Automaton& automaton, const std::vector<Letter>& letters) {
  std::vector<std::uint32_t> states = automaton.initial;
  for (const Letter letter : letters) {
    for (const std::uint32_t state : std::exchange(states, {})) {
      for (const Edge& edge : automaton.edges[state]) {
        if (edge.allows(letter)) {
          states.push_back(edge.target);
        }
      }
    }
  }
  return std::ranges::any_of(states, [&](std::uint32_t state) { return automaton.accepts_everything(state); });
}

TEST(Translate, AgreesWithTheDefinitionsOnSeededFormulas) {
  std::mt19937 random(1);
  for (unsigned round = 0; round < 5000; ++round) {
    const std::string text = random_formula(random, 3 + round % 16);
    const Formula formula = parse_formula(text);
    ASSERT_TRUE(agrees(translate(formula), formula, 40)) << text;
  }
}

TEST(Translate, KeepsAPromiseThatAnotherTermImplies) {
  for (const char* text : {"G(b & XFa)", "G(Xb & X(b U a))", "G(c | X(a M b)) & (a M b)", "G(a -> XFb) & GFa"}) {
    EXPECT_TRUE(agrees(automaton_of(text), parse_formula(text))) << text;
  }
}

TEST(Translate, CommonPropertiesGetTheSmallestAutomata) {
  const struct {
    const char* text;
    std::size_t states;
    std::uint32_t sets;
  } cases[] = {
      {"Ga", 1, 0},
      {"!Ga", 2, 1},
      {"a W b", 2, 0},
      {"GFa", 1, 1},
      {"!GFa", 2, 1},
      {"GFa & GFb & GFc", 1, 3},
      {"GFa | GFb", 1, 1},
      {"GFa & GF(a|b)", 1, 1},
      {"FGa & FGb", 2, 1},
      {"G(a -> Fb)", 2, 1},
      {"!G(a -> Fb)", 2, 1},
      {"!(GFa & GFb -> G(c -> Fd))", 2, 2},
      {"Fa & Fb", 4, 1},
      {"G(a -> Xb)", 2, 0},
      {"F[0:9]a", 11, 0},
      {"GF(a & XFb)", 1, 2},
      {"Ga | F!a", 1, 0},
      {"G(a -> F[0:20]b)", 21, 0},
      {"G(a -> G[0:20]b)", 21, 0},
  };
  for (const auto& [text, states, sets] : cases) {
    const Automaton automaton = automaton_of(text);
    EXPECT_EQ(automaton.edges.size(), states) << text;
    EXPECT_EQ(automaton.acceptance_sets, sets) << text;
  }
}

TEST(Translate, AContradictionKeepsItsAtomsAndHasNoEdges) {
  const Automaton automaton = automaton_of("G(b -> Xb) & b & F(a & !b)");
  EXPECT_THAT(automaton.atoms, testing::ElementsAre("b", "a"));
  ASSERT_EQ(automaton.initial.size(), 1);
  EXPECT_THAT(automaton.edges, testing::ElementsAre(testing::IsEmpty()));
  EXPECT_FALSE(automaton.accepts_everything(0));
}

TEST(Translate, ASafetyViolationIsSettledAtOnce) {
  EXPECT_TRUE(is_settled_by(automaton_of("!Ga"), {1, 1, 0}));
  EXPECT_FALSE(is_settled_by(automaton_of("!Ga"), {1, 1, 1}));
  EXPECT_TRUE(is_settled_by(automaton_of("!G(a -> Xb)"), {0, 1, 0}));
  EXPECT_FALSE(is_settled_by(automaton_of("!G(a -> Xb)"), {0, 1}));
  EXPECT_TRUE(is_settled_by(automaton_of("!(Ga & GFb)"), {1, 0}));
  EXPECT_FALSE(is_settled_by(automaton_of("!G(a -> Fb)"), {1, 0, 0}));
}

TEST(Translate, OnlyAFormulaWithoutNextIsStutterInvariant) {
  EXPECT_TRUE(automaton_of("a U b").stutter_invariant);
  EXPECT_FALSE(automaton_of("a U Xb").stutter_invariant);
}

TEST(Translate, TakesWideAndLongFormulas) {
  for (const std::string& text :
       {"!G(" + series("!(p{0} & q{0})", 32, " & ") + ")", "!(" + series("G(p{0} -> Fq{0})", 32, " & ") + ")",
        "GF(" + series("p{0} & q{0}", 32, " | ") + ")", "!(" + series("GFp{0}", 10, " & ") + " -> G(a -> Fb))",
        series("p{0}", 40, " U "), std::string("X[3000]a"), std::string("!G(a -> F[0:1000]b)")}) {
    EXPECT_TRUE(agrees(automaton_of(text), parse_formula(text), 20)) << text;
  }
}

TEST(Translate, RefusesAnAutomatonThatIsTooLarge) {
  for (const std::string& text : {series("Fp{0}", 40, " & "), series("GFp{0}", 40, " & "), series("p{0}", 64, " xor "),
                                  std::string("G(a -> X[40]b)")}) {
    EXPECT_THAT(refusal([&] { automaton_of(text); }), HasSubstr("the formula's automaton is too large: ")) << text;
  }
}

}  // namespace
}  // namespace chanwatch::ltl
