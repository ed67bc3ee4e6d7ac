#include "base/strong_types.hpp"

#include <gtest/gtest.h>

#include <concepts>
#include <unordered_set>

namespace chanwatch {
namespace {

template <typename Left, typename Right>
concept Subtractable = requires(Left left, Right right) { left - right; };

static_assert(sizeof(Address) == sizeof(std::uint64_t) && std::is_trivially_copyable_v<Address>);
static_assert(!std::is_convertible_v<std::uint64_t, Pc> && !std::is_constructible_v<std::uint64_t, Pc>);
static_assert(!std::is_constructible_v<Address, Pc> && !std::equality_comparable_with<Address, GoroutineId>);
static_assert(Subtractable<Pc, Pc> && !Subtractable<Address, Pc>);

TEST(StrongNumber, MovesByOffsetsAndWraps) {
  const Address address(0x1234);
  EXPECT_EQ(address + 8 - 4, Address(0x1238));
  EXPECT_EQ(address - (address + 1), UINT64_MAX);
  EXPECT_EQ(address.rounded_down(0x100) + address % 0x100, address);
  EXPECT_EQ(address / 0x100, 0x12U);
  EXPECT_TRUE(Address() == 0 && address != 0);
}

TEST(StrongNumber, IsFormattedAndHashedAsANumber) {
  EXPECT_EQ(fmt::format("{} {:#x}", GoroutineId(17), Address(255)), "17 0xff");
  EXPECT_EQ((std::unordered_set{Pc(1), Pc(2), Pc(1)}).size(), 2U);
}

}  // namespace
}  // namespace chanwatch
