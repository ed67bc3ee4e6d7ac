#include <fmt/format.h>
#include <gtest/gtest.h>

#include <cstdlib>
#include <filesystem>
#include <fstream>
#include <map>
#include <set>
#include <sstream>

#include "static/checker/export.hpp"
#include "static/checker/flatten.hpp"
#include "tests/static/checker/assemble.hpp"
#include "tests/static/checker/random_system.hpp"

namespace chanwatch::checker {
namespace {

// Counts the verdicts, to show that a run met both of each.
class Tally {
 public:
  void add(const std::string& verdicts) {
    for (std::size_t property = 0; property < verdicts.size(); ++property) {
      ++counts_[{property, verdicts[property]}];
    }
  }

  void expect_both(Property property) {
    const auto index = static_cast<std::size_t>(property);
    const int held = counts_[{index, 'Y'}];
    const int failed = counts_[{index, 'N'}];
    fmt::print("{}: {} held, {} failed\n", name_of(property), held, failed);
    EXPECT_GT(held, 0);
    EXPECT_GT(failed, 0);
  }

 private:
  std::map<std::pair<std::size_t, char>, int> counts_;
};

// All but deadlocks, each of which is named after just one of its waiters.
std::set<std::string> failures_of(const Result& result) {
  std::set<std::string> failures;
  for (const Failure& failure : result.failures) {
    if (failure.kind != FailureKind::GlobalDeadlock) {
      failures.insert(fmt::format("{} at {}:{}", name_of(failure.kind), failure.step.procedure, failure.step.step));
    }
  }
  return failures;
}

TEST(RandomModels, ReductionsChangeNoVerdictAndNoFailure) {
  Tally tally;
  for (std::uint32_t seed = 0; seed < random_model_count(500) && !HasFailure(); ++seed) {
    const std::string text = random_system(seed);
    const System system = assemble(text);
    for (const bool classic : {false, true}) {
      SCOPED_TRACE(fmt::format("seed {}, classic {}:\n{}", seed, classic, text));
      const Result reduced = verify(system, {.classic = classic});
      const Result full = verify(system, {.classic = classic, .reductions = false});
      EXPECT_EQ(letters(full).find('?'), std::string::npos) << full.outcomes[0].reason;
      EXPECT_EQ(letters(reduced), letters(full));
      EXPECT_EQ(failures_of(reduced), failures_of(full));
      tally.add(letters(reduced));
    }
  }
  for (std::size_t property = 0; property < property_count; ++property) {
    tally.expect_both(static_cast<Property>(property));
  }
}

TEST(RandomModels, InliningChangesNoVerdict) {
  for (std::uint32_t seed = 0; seed < random_model_count(200) && !HasFailure(); ++seed) {
    const System system = assemble(random_system(seed));
    EXPECT_EQ(letters(verify(flatten(system, "this test").system)), letters(verify(system))) << "seed " << seed;
  }
}

class Spin : public testing::Test {
 protected:
  void SetUp() override {
    folder_ = testing::TempDir() + "chanwatch-spin-XXXXXX";
    ASSERT_NE(::mkdtemp(folder_.data()), nullptr);
    if (run("command -v spin && command -v tcc").find("tcc") == std::string::npos) {
      const char* ci = std::getenv("CI");
      ASSERT_STRNE(ci, "true") << "spin and tcc are not both installed";
      GTEST_SKIP() << "spin and tcc are not both installed";
    }
  }

  void TearDown() override { std::filesystem::remove_all(folder_); }

  // Deadlock freedom and safety, as letters() gives them. tcc compiles a verifier many times faster than gcc does.
  // A few models need more memory than the machine has, so SPIN gives up at a limit, with a question mark.
  std::string verdicts(const System& system, bool classic) {
    std::ofstream model(folder_ + "/model.pml");
    write_promela(model, system, classic);
    model.close();
    const std::string built =
        run("rm -f pan; spin -a model.pml && tcc -w -DSAFETY -DMEMLIM=400 -DVECTORSZ=4096 -o pan pan.c");
    const auto verdict = [&](const char* flag, const char* failure) {
      const std::string output = run(fmt::format("./pan -n -w16 -m100000 {}", flag));
      if (output.find(failure) != std::string::npos) {
        return 'N';
      }
      if (output.find("reached -DMEMLIM bound") != std::string::npos) {
        return '?';
      }
      const bool complete = output.find("errors: 0") != std::string::npos &&
                            output.find("too small") == std::string::npos &&
                            output.find("not completed") == std::string::npos;
      EXPECT_TRUE(complete) << built << output;
      return complete ? 'Y' : '?';
    };
    return {verdict("-A", "pan:1: invalid end state"), verdict("-E", "assertion violated safe")};
  }

 private:
  std::string run(const std::string& command) {
    EXPECT_NE(std::system(fmt::format("cd '{}' && ({}) >output 2>&1", folder_, command).c_str()), -1);
    return (std::ostringstream() << std::ifstream(folder_ + "/output").rdbuf()).str();
  }

  std::string folder_;
};

TEST_F(Spin, AgreesOnDeadlockAndSafetyOfRandomModels) {
  Tally tally;
  std::uint32_t too_large = 0;
  for (std::uint32_t seed = 0; seed < random_model_count(60) + too_large && !HasFailure(); ++seed) {
    const std::string text = random_system(seed);
    const bool classic = seed % 2 != 0;
    SCOPED_TRACE(fmt::format("seed {}, classic {}:\n{}", seed, classic, text));
    const System system = assemble(text);
    const std::string ours = letters(verify(system, {.classic = classic}));
    const std::string theirs = verdicts(system, classic);
    if (theirs.find('?') != std::string::npos) {
      ASSERT_LE(++too_large, 1 + seed / 20);
      continue;
    }
    EXPECT_EQ(theirs, (std::string{ours[0], ours[2]}));
    tally.add(ours);
  }
  fmt::print("too large for SPIN: {}\n", too_large);
  tally.expect_both(Property::DeadlockFreedom);
  tally.expect_both(Property::Safety);
}

}  // namespace
}  // namespace chanwatch::checker
