// Seeded concurrent programs and formulas, through every configuration that must agree.
#include <fmt/format.h>
#include <gtest/gtest.h>

#include <map>
#include <random>

#include "tests/static/ltl/formula/oracles.hpp"
#include "tests/static/ltl/program/support.hpp"

namespace chanwatch::data {
namespace {

constexpr const char* prelude = R"(package main
import ("math/rand"; "sync"; "sync/atomic")
type pair struct{ left, right int }
var (
  a, b, hidden int
  n atomic.Int32
  mu sync.Mutex
  rw sync.RWMutex
  once sync.Once
  wg sync.WaitGroup
  cond = sync.NewCond(&mu)
  meet = make(chan int)
  queue = make(chan int, 2)
  spare = make(chan int8, 1)
  pointers = make(chan *pair, 1)
  shared = &pair{}
  cells = make([]int, 2)
)
func mix(x int) int { for i := 0; i < 2; i++ { x = (x + i) % 3 }; return x }
func bump(p *int) { *p = (*p + 1) % 3 }
func sum(s []int) (total int) { for _, v := range s { total += v }; return total % 3 }
func coin() bool { return rand.Intn(2) == 0 }
func main() {}
)";

class Generator {
 public:
  explicit Generator(std::uint32_t seed) : random_(seed) {}

  std::string program(int number) {
    theme_ = below(5);
    std::string text =
        fmt::format("func program{}() {{\ncaptured := 0\nown := &pair{{}}\n_, _ = captured, own\n", number);
    for (std::size_t count = 1 + below(2); count > 0; --count) {
      text += fmt::format("go func() {{\n{}}}()\n", body());
    }
    return text + body() + (below(2) == 0 ? "select {}\n}\n" : "}\n");
  }

  std::string formula(int depth) {
    static const std::vector<std::string> shapes{
        "G {0}",       "F {0}",       "G F {0}",     "F G {0}",          "!{0}",
        "({0} U {1})", "({0} & {1})", "({0} | {1})", "G ({0} -> F {1})", "({0} W {1})"};
    static const std::vector<std::string> atoms{"a == 0",           "a == 1",       "a < 2",           "b == 1",
                                                "b <= a",           "n > 0",        "len(queue) == 1", "closed(queue)",
                                                "shared.left == 1", "cells[1] != 0"};
    if (depth == 0) {
      return '"' + pick(atoms) + '"';
    }
    const std::string left = formula(depth - 1);
    const std::string right = formula(static_cast<int>(below(depth)));
    return fmt::format(fmt::runtime(pick(shapes)), left, right);
  }

  std::size_t below(std::size_t bound) { return random_() % bound; }

 private:
  const std::string& pick(const std::vector<std::string>& among) { return among[below(among.size())]; }

  std::string body() {
    std::string text = below(2) == 0 ? "x := 0\n_ = x\nfor {\n" : "x := 1\n_ = x\n{\n";
    for (std::size_t count = 2 + below(3); count > 0; --count) {
      text += statement();
    }
    return text + "}\n";
  }

  // A program keeps to a theme, so that its goroutines have to do with each other.
  std::string statement() {
    static const std::vector<std::string> plain{"a = x",           "a = mix(a)", "b = a",      "x = mix(x)", "x = b",
                                                "a = (x + 1) % 3", "hidden = x", "x = hidden", "b = 1 - b%2"};
    static const std::vector<std::vector<std::string>> themes{
        {"meet <- x", "x = <-meet", "select { case meet <- 1: default: a = 2 }", "select { case x = <-meet: default: }",
         "select { case a = <-meet: case meet <- 2: }", "select { case a = <-meet: case <-spare: }", "spare <- 1"},
        {"queue <- x", "x = <-queue", "a = <-queue", "select { case queue <- 1: default: b = 1 }", "x = len(queue)",
         "if a == 1 { close(queue) }", "spare <- 1", "<-spare", "select { case <-spare: default: a = 1 }"},
        {"mu.Lock(); hidden = mix(hidden); a = hidden; mu.Unlock()",
         "if mu.TryLock() { b = 1; mu.Unlock() } else { a = 2 }", "rw.RLock(); x = hidden; rw.RUnlock()",
         "rw.Lock(); hidden = 2; rw.Unlock()", "mu.Lock(); if hidden == 0 { cond.Wait() }; mu.Unlock()",
         "cond.Signal()", "cond.Broadcast()", "once.Do(func() { bump(&b) })", "wg.Add(1); b = 0; wg.Done()",
         "wg.Wait()"},
        {"bump(&own.left)", "a = own.left", "shared = own", "bump(&shared.left)", "own = &pair{left: x}",
         "pointers <- own", "a = (<-pointers).left", "bump(&captured)", "b = captured", "cells[x%2] = x",
         "a = sum(cells)", "x = sum([]int{x, 1})", "copy(cells, []int{x, x})", "bump(&hidden)"},
        {"n.Store(int32(x))", "if n.CompareAndSwap(0, 1) { a = 1 }", "x = int(n.Swap(0))", "for n.Load() == 0 {}",
         "if coin() { x = 2 }", "for hidden == 1 {}", "if x == 2 { for {} }", "if x == 2 { panic(x) }",
         "func() { defer func() { recover(); b = 1 }(); a = 2 / x }()"}};
    return pick(below(5) < 2 ? plain : themes[theme_]) + '\n';
  }

  std::mt19937 random_;
  std::size_t theme_ = 0;
};

// A verdict of holds is also put to runs that are drawn at random, which owe nothing to the automaton or the product.
void expect_true_of_a_run(const Model& model, const ltl::Formula& formula, bool fair, Generator& random) {
  Stepper stepper(model, {});
  std::map<std::vector<std::uint8_t>, std::size_t> seen;
  std::vector<std::pair<const std::vector<std::uint8_t>*, Move>> run;
  std::vector<ltl::Letter> letters;
  auto at = seen.emplace(stepper.initial_states([] { return false; }).at(0), 0);
  while (at.second) {
    stepper.open(at.first->first);
    letters.push_back(model.atoms.letter_of(stepper.state, model.store));
    if (stepper.moves.empty()) {
      break;
    }
    stepper.take(run.emplace_back(&at.first->first, stepper.moves[random.below(stepper.moves.size())]).second);
    const Bytes next = stepper.state.pack();
    at = seen.emplace(std::vector(next.begin(), next.end()), letters.size());
  }
  const std::size_t cycle = at.first->second;
  Fairness fairness;
  for (const auto& [state, move] : std::span(run).subspan(cycle)) {
    stepper.open(*state);
    fairness.note(stepper, move);
  }
  EXPECT_TRUE((fair && !fairness.holds()) ||
              ltl::satisfies(formula, std::span(letters).first(cycle), std::span(letters).subspan(cycle)));
}

TEST(RandomPrograms, ReductionsAndBlackBoxesChangeNoVerdict) {
  const char* wanted = std::getenv("CHANWATCH_RANDOM_MODELS");
  const int count = wanted != nullptr ? std::stoi(wanted) : 200;
  std::vector<std::string> texts;
  texts.reserve(count);
  for (int seed = 0; seed < count; ++seed) {
    texts.push_back(Generator(seed).program(seed));
  }
  ir::Program program = load_text(fmt::format("{}{}", prelude, fmt::join(texts, "")));
  std::map<checker::Verdict, int> verdicts;
  int changed_by_fairness = 0;
  std::array<std::uint64_t, 2> states{};
  for (int seed = 0; seed < count && !HasFailure(); ++seed) {
    start_at(program, fmt::format("program{}", seed));
    Generator random(seed + 1'000'000);
    Generator walker(seed + 2'000'000);
    for (int round = 0; round < 4; ++round) {
      const std::string text = random.formula(1 + round % 2);
      const ltl::Formula formula = ltl::parse_formula(text);
      const ltl::Automaton bad_runs = ltl::translate(ltl::negation(formula));
      const Model boxed(program, {formula.atoms});
      const Model open(program, {.atoms = formula.atoms, .black_boxes = false});
      std::array<checker::Verdict, 2> by_fairness{};
      for (const bool fair : {false, true}) {
        SCOPED_TRACE(fmt::format("{}{}{}", texts[seed], text, fair ? " --fair" : ""));
        const auto run = [&](const Model& model, bool reductions) {
          const Outcome outcome =
              verify(model, bad_runs, {{.state_limit = 20'000, .threads = 1, .reductions = reductions}, fair});
          if (outcome.counterexample) {
            replay(model, *outcome.counterexample, formula, fair);
          }
          states.at(reductions ? 1 : 0) += &model == &boxed ? outcome.states : 0;
          return outcome.verdict;
        };
        const checker::Verdict verdict = by_fairness.at(fair ? 1 : 0) = run(boxed, true);
        for (const checker::Verdict other : {run(boxed, false), run(open, round < 2)}) {
          EXPECT_TRUE(other == verdict || other == checker::Verdict::Unknown || verdict == checker::Verdict::Unknown);
          ++verdicts[other == verdict ? verdict : checker::Verdict::Unknown];
        }
        for (int walk = 0; walk < 5 && verdict == checker::Verdict::Holds; ++walk) {
          expect_true_of_a_run(boxed, formula, fair, walker);
        }
      }
      EXPECT_FALSE(by_fairness[0] == checker::Verdict::Holds && by_fairness[1] == checker::Verdict::Fails);
      changed_by_fairness += by_fairness[0] != by_fairness[1] ? 1 : 0;
    }
  }
  fmt::print("{} comparisons hold, {} fail and {} meet the limit; fairness changes {} verdicts; {} states become {}\n",
             verdicts[checker::Verdict::Holds], verdicts[checker::Verdict::Fails], verdicts[checker::Verdict::Unknown],
             changed_by_fairness, states[0], states[1]);
  EXPECT_GT(verdicts[checker::Verdict::Holds], 3 * count);
  EXPECT_GT(verdicts[checker::Verdict::Fails], 3 * count);
  EXPECT_LT(verdicts[checker::Verdict::Unknown], count / 2);
  EXPECT_GT(changed_by_fairness, count / 20);
  EXPECT_LT(states[1], states[0]);
}

}  // namespace
}  // namespace chanwatch::data
