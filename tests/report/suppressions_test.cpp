#include "report/suppressions.hpp"

#include <gtest/gtest.h>

namespace chanwatch {
namespace {

bool covers(const Suppression& rule) {
  const Finding finding{.site = {"pool.go", 9, "example.com/shop/pool%2ev2.(*Pool[...]).Put"},
                        .created_at = Position{"main.go", 5, "main.serve"},
                        .stack = {{"chan.go", 1, "runtime.chansend"}, {"main.go", 6, "main.serve.func1"}}};
  return reason_to_suppress({rule}, finding).has_value();
}

TEST(Suppressions, AFunctionIsOfAnyFrame) {
  EXPECT_TRUE(covers({.function = "main.serve.func1"}));
  EXPECT_TRUE(covers({.function = "*.(*Pool[...]).Put"}));
  EXPECT_FALSE(covers({.function = "main.serve"}));
  EXPECT_FALSE(covers({.function = "*.(*ool[...]).Put"}));
}

TEST(Suppressions, OneStackThatNoRuleCoversIsEnough) {
  const std::vector<Position> legacy{{"a.go", 1, "main.wait"}, {"a.go", 2, "main.legacy"}};
  Finding finding{.site = legacy[0], .stack = legacy, .newcomers = {{legacy}}};
  EXPECT_TRUE(reason_to_suppress({{.function = "main.legacy"}}, finding));
  finding.newcomers.push_back({{legacy[0], {"a.go", 3, "main.checkout"}}});
  EXPECT_FALSE(reason_to_suppress({{.function = "main.legacy"}}, finding));
  EXPECT_TRUE(reason_to_suppress({{.function = "main.legacy"}, {.function = "main.checkout"}}, finding));
}

TEST(Suppressions, APackageIsThatOfTheSite) {
  EXPECT_TRUE(covers({.package = "example.com/shop/pool.v2"}));
  EXPECT_TRUE(covers({.package = "example.com/shop/..."}));
  EXPECT_FALSE(covers({.package = "example.com/sho/..."}));
  EXPECT_FALSE(covers({.package = "example.com/shop"}));
  EXPECT_FALSE(covers({.package = "main"}));
}

TEST(Suppressions, EveryPartMustMatch) {
  EXPECT_TRUE(covers({.creator = "main.serve", .kind = Kind::PartialDeadlock}));
  EXPECT_FALSE(covers({.creator = "main.serve", .kind = Kind::DoubleClose}));
  EXPECT_FALSE(covers({.function = "main.*", .creator = "main.main"}));
}

}  // namespace
}  // namespace chanwatch
