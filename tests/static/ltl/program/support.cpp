#include "tests/static/ltl/program/support.hpp"

#include <gtest/gtest.h>

#include <algorithm>
#include <fstream>
#include <sstream>

#include "static/go/source.hpp"
#include "tests/static/ltl/formula/oracles.hpp"

namespace chanwatch::data {

ir::Program load_text(const std::string& source) {
  std::string folder = testing::TempDir() + "chanwatch-data-XXXXXX";
  EXPECT_NE(mkdtemp(folder.data()), nullptr);
  std::ofstream(folder + "/go.mod") << "module sample\n\ngo 1.22\n";
  std::ofstream(folder + "/main.go") << source;
  const SourceRequest request{.pattern = folder, .survey = [](const std::string&) { return true; }, .data = true};
  ir::Program program = load_source(CHANWATCH_BUILD_DIR "/chanwatch-frontend", request, [](const std::string&) {});
  std::filesystem::remove_all(folder);
  return program;
}

std::string example(const std::string& name) {
  std::ostringstream text;
  text << std::ifstream(CHANWATCH_TESTS_DIR "/../examples/ltl/" + name + "/main.go").rdbuf();
  return text.str();
}

void start_at(ir::Program& program, const std::string& function) {
  program.main =
      std::ranges::find(program.functions, "main." + function, &ir::Function::name) - program.functions.begin();
  ASSERT_LT(program.main, std::ssize(program.functions));
}

void Fairness::note(const Stepper& stepper, const Move& taken) {
  moved_ |= taken.movers();
  always_able_ &= stepper.able;
  for (const Move& move : stepper.moves) {
    if (move.needs_both()) {
      meetings_.push_back(move.movers());
    }
  }
}

bool Fairness::holds() const {
  return moved_ == 0 || ((always_able_ & ~moved_) == 0 &&
                         std::ranges::all_of(meetings_, [&](Slots pair) { return (pair & moved_) != 0; }));
}

void replay(const Model& model, const Lasso& lasso, const ltl::Formula& formula, bool fair) {
  Stepper stepper(model, {});
  ASSERT_EQ(std::ranges::count(stepper.initial_states([] { return false; }), lasso.start), 1);
  ASSERT_TRUE(lasso.cycle_from || lasso.settled_after);
  const std::size_t cycle = lasso.cycle_from.value_or(lasso.moves.size());
  std::vector<std::vector<std::uint8_t>> states{lasso.start};
  std::vector<ltl::Letter> letters;
  Fairness fairness;
  for (const Move& move : lasso.moves) {
    stepper.open(states.back());
    ASSERT_EQ(std::ranges::count(stepper.moves, move), 1) << "move " << letters.size() << " cannot be made";
    if (letters.size() >= cycle) {
      fairness.note(stepper, move);
    }
    letters.push_back(model.atoms.letter_of(stepper.state, model.store));
    stepper.take(move);
    const Bytes next = stepper.state.pack();
    states.emplace_back(next.begin(), next.end());
  }
  ASSERT_EQ(states.back(), states[cycle]) << "the cycle does not close";
  if (cycle == lasso.moves.size()) {
    stepper.open(states.back());
    ASSERT_TRUE(!lasso.cycle_from || (stepper.moves.empty() && !stepper.loss)) << "the run is not over";
    letters.push_back(model.atoms.letter_of(stepper.state, model.store));
  }
  EXPECT_TRUE(!fair || fairness.holds());
  EXPECT_FALSE(ltl::satisfies(formula, std::span(letters).first(cycle), std::span(letters).subspan(cycle)));
}

}  // namespace chanwatch::data
