#include <gtest/gtest.h>

#include <algorithm>
#include <random>

#include "base/error.hpp"
#include "tests/collector/go_build.hpp"
#include "tests/fuzz/targets.hpp"

namespace chanwatch::fuzz {
namespace {

class Readers : public testing::TestWithParam<const Target*> {
 protected:
  // Any exception but Error fails the test.
  static bool accepts(std::string_view input) {
    try {
      GetParam()->read(input);
      return true;
    } catch (const Error& error) {
      EXPECT_STRNE(error.what(), "");
      return false;
    }
  }
};

TEST_P(Readers, AcceptOrRefuseSeededMutations) {
  constexpr int mutations = 100;
  const std::vector<std::string> seeds = GetParam()->seeds();
  EXPECT_TRUE(std::ranges::any_of(seeds, accepts));
  std::mt19937 random(1);
  for (int round = 0; round < mutations; ++round) {
    std::string input = seeds[round % seeds.size()];
    input[random() % input.size()] = static_cast<char>(random());
    EXPECT_NO_THROW(accepts(input)) << "round " << round;
  }
}

// Each file in found/ once crashed, hung or exhausted its reader.
TEST_P(Readers, SurviveWhatFuzzingFound) {
  for (const auto& file : std::filesystem::directory_iterator(CHANWATCH_TESTS_DIR "/fuzz/found")) {
    if (file.path().filename().string().starts_with(GetParam()->name)) {
      EXPECT_NO_THROW(accepts(test::read_file(file.path()))) << file.path();
    }
  }
}

INSTANTIATE_TEST_SUITE_P(Fuzz, Readers, testing::ValuesIn(targets()),
                         [](const auto& each) { return std::string(each.param->name); });

}  // namespace
}  // namespace chanwatch::fuzz
