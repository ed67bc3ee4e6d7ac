#include "static/termination/termination.hpp"

#include <absl/strings/str_split.h>
#include <gmock/gmock.h>

#include <array>
#include <fstream>

#include "static/go/control_flow.hpp"
#include "static/go/source.hpp"

namespace chanwatch::termination {
namespace {

// Outer ones first.
std::vector<Judgement> judge_loops(const ir::Program& program, ir::FunctionId function, const Options& options = {}) {
  const ir::ControlFlow flow(program.functions[function]);
  std::vector<Judgement> judgements;
  for (const ir::Loop& loop : flow.loops()) {
    judgements.push_back(judge_loop(program, function, loop.header, options));
  }
  return judgements;
}

using testing::HasSubstr;

const ir::Program& program() {
  static const ir::Program loaded =
      load_source(CHANWATCH_BUILD_DIR "/chanwatch-frontend", {.pattern = CHANWATCH_TESTS_DIR "/static/testdata/loops"},
                  [](const auto&) {});
  return loaded;
}

ir::FunctionId function_named(const std::string& name) {
  return std::ranges::find(program().functions, "loops." + name, &ir::Function::name) - program().functions.begin();
}

std::string name_of(Verdict verdict) {
  return std::array{"terminates", "diverges", "may-diverge", "unknown"}[static_cast<int>(verdict)];
}

struct Want {
  std::string verdict;
  std::string unbounded;
  bool plain = false;
  std::string reason;
};

std::map<std::uint32_t, Want> read_wants() {
  std::map<std::uint32_t, Want> wants;
  std::ifstream source(CHANWATCH_TESTS_DIR "/static/testdata/loops/loops.go");
  std::string text;
  for (std::uint32_t line = 1; std::getline(source, text); ++line) {
    if (const std::size_t start = text.find(" // want "); start != std::string::npos) {
      const std::vector<std::string> parts = absl::StrSplit(text.substr(start), '"');
      const std::vector<std::string> words = absl::StrSplit(parts[0], absl::ByAnyChar(" :"), absl::SkipEmpty());
      wants[line] = {words[2], words.size() > 4 ? words[4] : words[2], words.back() == "plain",
                     parts.size() > 1 ? parts[1] : ""};
    }
  }
  return wants;
}

TEST(Termination, EachLoopGetsTheVerdictBesideIt) {
  std::map<std::uint32_t, Want> wants = read_wants();
  ASSERT_GT(wants.size(), 40);
  for (ir::FunctionId id = 0; id < std::ssize(program().functions); ++id) {
    if (program().origin_of(program().functions[id]) != ir::Origin::Main) {
      continue;
    }
    for (const Judgement& loop : judge_loops(program(), id)) {
      SCOPED_TRACE(testing::Message() << "loops.go:" << loop.line << ": " << loop.reason);
      const Want want = wants[loop.line];
      wants.erase(loop.line);
      EXPECT_EQ(name_of(loop.verdict), want.verdict);
      EXPECT_THAT(loop.reason, HasSubstr(want.reason));
      EXPECT_EQ(loop.used_solver, !want.plain && want.reason != "goto");
      const Judgement unbounded = judge_loop(program(), id, loop.header, {.unbounded = true});
      EXPECT_EQ(name_of(unbounded.verdict), want.unbounded) << unbounded.reason;
    }
  }
  for (const auto& [line, want] : wants) {
    ADD_FAILURE() << "no loop was found at loops.go:" << line;
  }
}

// One test, as each runs in a process of its own and loads the package again.
TEST(Termination, UsesWhatTheCallerKnows) {
  const auto verdict_on = [](const std::string& function, std::size_t loop, const Options& options) {
    std::vector<Judgement> loops = judge_loops(program(), function_named(function), options);
    std::ranges::sort(loops, {}, &Judgement::line);
    return name_of(loops.at(loop).verdict);
  };
  EXPECT_EQ(verdict_on("UpToTheLargest", 0, {.known = {{0, 50}}}), "terminates");
  EXPECT_EQ(verdict_on("UpToTheLargest", 0, {.known = {{0, INT64_MAX}}}), "diverges");
  EXPECT_EQ(verdict_on("Fields", 2, {.is_constant = [](ir::ValueId) { return true; }}), "terminates");
  EXPECT_EQ(judge_loop(program(), function_named("Counted"), 0).verdict, Verdict::Unknown);
}

}  // namespace
}  // namespace chanwatch::termination
