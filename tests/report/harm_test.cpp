#include "report/harm.hpp"

#include <gmock/gmock.h>

namespace chanwatch {
namespace {

constexpr std::uint64_t minute = 60'000'000'000;

ShownFinding leak(std::string id, std::uint64_t first, std::uint64_t last, std::optional<std::uint64_t> pinned = {}) {
  return {{.id = std::move(id), .goroutines = std::vector<GoroutineId>(last), .pinned_bytes = pinned},
          {{0, first}, {minute, last}}};
}

TEST(Harm, RanksByCertaintyThenByCountGrowthAndMemoryTogether) {
  std::vector<ShownFinding> findings{leak("few", 2, 2),
                                     leak("many", 100, 100),
                                     leak("growing", 1, 50),
                                     leak("heavy", 1, 1, 1 << 30),
                                     leak("suspected", 9'000, 9'000),
                                     leak("panic", 1, 1)};
  findings[4].finding.certainty = Certainty::Suspected;
  findings[5].finding.kind = Kind::SendOnClosed;
  std::vector<std::string> ids;
  for (const ShownFinding* shown : ranked_by_harm(findings, minute)) {
    ids.push_back(shown->finding.id);
  }
  EXPECT_THAT(ids, testing::ElementsAre("panic", "heavy", "growing", "many", "few", "suspected"));
}

TEST(Harm, GrowthThatHasStoppedFades) {
  EXPECT_DOUBLE_EQ(growth_per_minute(leak("", 1, 51), minute), 50);
  EXPECT_DOUBLE_EQ(growth_per_minute(leak("", 1, 51), 10 * minute), 5);
}

}  // namespace
}  // namespace chanwatch
