#include "projection/automata/flow.hpp"

#include <gmock/gmock.h>

namespace chanwatch {
namespace {

std::vector<std::string> transitions_of(const Chart& chart) {
  std::vector<std::string> texts;
  texts.reserve(chart.transitions.size());
  for (const auto& [from, to, label, line, awaited] : chart.transitions) {
    texts.push_back(std::to_string(from) + " " + label + " " + std::to_string(to) + (awaited ? " !" : ""));
  }
  return texts;
}

TEST(Flow, SkipsSilentPointsAndMarksTheAwaitedAction) {
  const std::vector<FlowNode> loop{
      {.next = {1, 3}}, {"receive", 1, {2}}, {"send", 2, {0}, false, true}, {"close", 3, {4}}, {.ends = true}};
  const Chart chart = chart_of(loop, 0, {}).value();
  EXPECT_THAT(transitions_of(chart), testing::ElementsAre("0 receive 1", "0 close 2", "1 send 0 !"));
  EXPECT_THAT(chart.may_end, testing::ElementsAre(false, false, true));
  EXPECT_EQ(chart.start, 0U);
  EXPECT_FALSE(chart.truncated);
}

TEST(Flow, KeepsTheSurroundingsOfTheAwaitedActionInALongFunction) {
  for (const std::uint32_t awaited : {500U, 4'000U}) {
    std::vector<FlowNode> line;
    line.reserve(5'000);
    for (std::uint32_t id = 0; id < 5'000; ++id) {
      line.push_back({"send", id, {id + 1}, false, id == awaited});
    }
    const Chart chart = chart_of(line, 0, {}).value();
    EXPECT_TRUE(chart.truncated);
    EXPECT_LE(chart.may_end.size(), 40U);
    EXPECT_EQ(std::ranges::count(chart.transitions, true, &Chart::Transition::awaited), 1);
    EXPECT_FALSE(chart.start);
  }
}

TEST(Flow, DrawsNothingIfNothingIsAwaited) { EXPECT_FALSE(chart_of({{"send", 1, {0}}}, 0, {})); }

}  // namespace
}  // namespace chanwatch
