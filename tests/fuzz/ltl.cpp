#include <stdexcept>

#include "tests/fuzz/targets.hpp"
#include "tests/static/ltl/formula/oracles.hpp"

namespace chanwatch::fuzz {
namespace {

constexpr ltl::Letter prefix[] = {0b0110, 0b0001};
constexpr ltl::Letter cycle[] = {0b1011, 0b0100, 0b1101};

void require(bool condition, const char* failure) {
  if (!condition) {
    throw std::logic_error(failure);
  }
}

void read_formula(std::string_view input) {
  const ltl::Formula formula = ltl::negation(ltl::parse_formula(input));
  require(ltl::accepts(ltl::translate(formula), prefix, cycle) == ltl::satisfies(formula, prefix, cycle),
          "the automaton disagrees with its formula");
}

void read_automaton(std::string_view input) {
  const ltl::Automaton automaton = ltl::read_hoa(input, "input.hoa");
  const ltl::Automaton copy = ltl::read_hoa(ltl::write_hoa(automaton), "copy.hoa");
  require(ltl::accepts(automaton, prefix, cycle) == ltl::accepts(copy, prefix, cycle),
          "the automaton disagrees with its copy");
}

std::vector<std::string> formulas() {
  return {R"(G("len(ch) > 0" -> F "s == \"x\"") & (a U b W !c) xor X[2] main.d=0)",
          "GFa && []<>b => (c M d) R F[1:3] G[2:] (a <-> true) /* why */", "□(a → ◇¬b) ∨ ○(c ⊕ 0)"};
}

std::vector<std::string> automata() {
  return {R"(HOA: v1 name: "Rabin" States: 3 Start: 0 Start: 1 AP: 2 "a" "b < \"1\""
Alias: @both 0 & 1 Acceptance: 3 (Fin(0) & Inf(1)) | Inf(!2) properties: stutter-invariant
--BODY-- /* a /* nested */ comment */
State: 0 "first" {0} [@both | !0] 1 {1 2} [t] 0 {2}
State: [!(0 | 1)] 1 2 0 {1}
State: 2 {2} 0 1 2 {1} 2
--END--
)",
          "HOA: v1\r\nStart: 0\r\nAP: 1 \"a\"\r\nAcceptance: 2 Inf(0)&Inf(1)\r\n--BODY--\r\n"
          "State: 0\r\n[0] 0 {0}\r\n[!0] 0 {1}\r\n--END--\r\n"};
}

}  // namespace

const Target formula{"formula", read_formula, formulas};
const Target hoa{"hoa", read_automaton, automata};

}  // namespace chanwatch::fuzz
