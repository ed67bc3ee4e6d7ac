#include <gmock/gmock.h>

#include <regex>

#include "static/go/source.hpp"
#include "static/inference/infer.hpp"
#include "tests/collector/go_build.hpp"

namespace chanwatch {
namespace {

constexpr const char* directory = CHANWATCH_TESTS_DIR "/static/testdata/loopholes";

struct Scenario {
  std::string function;
  std::string file;
  std::uint32_t line = 0;
  std::string mark;
};

std::vector<Scenario> read_scenarios() {
  const std::regex header(R"(^func (\w+)\(\) \{)");
  const std::regex mark(R"(// (released|hidden|overwritten|stuck|intact|unbounded)$)");
  std::vector<Scenario> scenarios;
  for (const auto& entry : std::filesystem::directory_iterator(directory)) {
    std::ifstream file(entry.path());
    Scenario next{.file = entry.path()};
    for (std::string text; ++next.line, std::getline(file, text);) {
      if (std::smatch found; std::regex_search(text, found, header)) {
        next.function = "main." + found.str(1);
      }
      if (std::smatch found; std::regex_search(text, found, mark)) {
        next.mark = found.str(1);
        scenarios.push_back(next);
      }
    }
  }
  return scenarios;
}

bool releases(Action action, Action wait) {
  switch (wait) {
    case Action::Receive:
      return action == Action::Send || action == Action::Close;
    case Action::Send:
      return action == Action::Receive || action == Action::Close;
    case Action::Lock:
      return action == Action::Unlock;
    case Action::GroupWait:
      return action == Action::GroupAdd;
    default:
      return false;
  }
}

// A lock is taken and a group is counted up before the wait, in the scenario's own function. That releases nobody.
bool has_counterpart(const Model& model, const Point& wait, const Scenario& scenario) {
  return std::ranges::any_of(model.points, [&](const Point& point) {
    const auto own = model.list(wait.targets);
    const bool sets_up = point.action == Action::GroupAdd && model.function_of(point.routine).name == scenario.function;
    return releases(point.action, wait.action) && !sets_up &&
           std::ranges::find_first_of(model.list(point.targets), own) != model.list(point.targets).end();
  });
}

void check(const Model& model, const Scenario& scenario) {
  ASSERT_EQ(!model.unbounded.empty(), scenario.mark == "unbounded") << model.unbounded;
  if (scenario.mark == "unbounded") {
    return;
  }
  const auto wait = std::ranges::find_if(model.points, [&](const Point& point) {
    const std::uint32_t file = model.function_of(point.routine).file;
    return acts_on_objects(point.action) && point.line == scenario.line && file != no_id &&
           model.files[file] == scenario.file;
  });
  ASSERT_NE(wait, model.points.end());
  ASSERT_NE(wait->targets, 0);
  const auto any_is = [&](bool Object::* flag) {
    return std::ranges::any_of(model.list(wait->targets), [&](ObjectId id) { return model.objects[id].*flag; });
  };
  if (scenario.mark == "overwritten" || scenario.mark == "intact") {
    EXPECT_EQ(any_is(&Object::single), scenario.mark == "intact");
    EXPECT_EQ(wait->pair != 0, scenario.mark == "intact" && wait->action == Action::Lock);
    return;
  }
  EXPECT_EQ(has_counterpart(model, *wait, scenario), scenario.mark != "stuck");
  if (scenario.mark != "released") {
    EXPECT_EQ(any_is(&Object::hidden), scenario.mark == "hidden");
  }
}

// The analysis starts from main, so making each scenario main in turn keeps one's casts from covering for another's.
TEST(Loopholes, EachScenarioAloneIsModelledAsMarked) {
  const Progress quiet = [](const auto&) {};
  ir::Program program = load_source(CHANWATCH_BUILD_DIR "/chanwatch-frontend", {.pattern = directory}, quiet);
  const std::vector<Scenario> scenarios = read_scenarios();
  ASSERT_GE(scenarios.size(), 50);
  for (const Scenario& scenario : scenarios) {
    SCOPED_TRACE(scenario.function + " is " + scenario.mark);
    const auto main = std::ranges::find(program.functions, scenario.function, &ir::Function::name);
    ASSERT_NE(main, program.functions.end()) << "main does not list it";
    program.main = static_cast<ir::FunctionId>(main - program.functions.begin());
    check(infer_model(program, quiet), scenario);
  }
}

TEST(Loopholes, WhatIsMarkedAsReleasedReallyIs) {
  EXPECT_EQ(test::run_command({"timeout", "60", test::build_go(directory)}), "all released\n");
}

}  // namespace
}  // namespace chanwatch
