#include "monitor/finding_store.hpp"

#include <gmock/gmock.h>

namespace chanwatch {
namespace {

using testing::ElementsAre;
using testing::Field;
using testing::IsEmpty;

Finding idle_worker(const char* persistence, std::uint64_t goroutine) {
  Finding finding{.id = "0badcafe", .kind = Kind::PartialDeadlock, .goroutines = {GoroutineId(goroutine)}};
  finding.persistence = persistence;
  return finding;
}

TEST(FindingStore, ALingeringFindingIsNewsAgainWhenItComesToCount) {
  FindingStore store;
  store.record(idle_worker("lingers", 7));
  EXPECT_THAT(store.take_news(), ElementsAre(Field(&Finding::persistence, "lingers")));
  store.record(idle_worker("lingers", 7));
  EXPECT_THAT(store.take_news(), IsEmpty());
  store.record(idle_worker("", 7));
  EXPECT_THAT(store.take_news(), ElementsAre(Field(&Finding::persistence, "")));
}

TEST(FindingStore, AFindingThatCountsNeverLingersAgain) {
  FindingStore store;
  store.record(idle_worker("", 7));
  store.record(idle_worker("lingers", 8));
  EXPECT_THAT(store.take_news(), ElementsAre(Field(&Finding::persistence, "")));
}

}  // namespace
}  // namespace chanwatch
