#pragma once

#include <fmt/format.h>

#include <compare>
#include <cstdint>
#include <functional>
#include <iosfwd>
#include <stdexcept>
#include <utility>

namespace chanwatch {

// A 64-bit number that does not mix with numbers of other kinds. Zero means none.
template <typename Tag>
class StrongNumber {
  struct Zero {
    consteval Zero(int literal) {
      if (literal != 0) throw std::logic_error("the only plain number that it compares with is 0");
    }
  };

 public:
  constexpr StrongNumber() = default;
  constexpr explicit StrongNumber(std::uint64_t value) : value_(value) {}

  constexpr std::uint64_t value() const { return value_; }  // For the kernel, a file or raw memory.

  constexpr bool operator==(const StrongNumber&) const = default;
  constexpr std::strong_ordering operator<=>(const StrongNumber&) const = default;
  constexpr bool operator==(Zero) const { return value_ == 0; }

  // These wrap around, as unsigned numbers do.
  constexpr StrongNumber operator+(std::uint64_t offset) const { return StrongNumber(value_ + offset); }
  constexpr StrongNumber operator-(std::uint64_t offset) const { return StrongNumber(value_ - offset); }
  constexpr StrongNumber& operator+=(std::uint64_t offset) { return *this = *this + offset; }
  constexpr std::uint64_t operator-(StrongNumber earlier) const { return value_ - earlier.value_; }

  // The number of the aligned block that it is in, its offset in that block, and the block's start.
  constexpr std::uint64_t operator/(std::uint64_t block) const { return value_ / block; }
  constexpr std::uint64_t operator%(std::uint64_t block) const { return value_ % block; }
  constexpr StrongNumber rounded_down(std::uint64_t block) const { return *this - value_ % block; }

  template <typename Hash>
  friend Hash AbslHashValue(Hash hash, StrongNumber number) {
    return Hash::combine(std::move(hash), number.value_);
  }

  template <typename Char>
  friend std::basic_ostream<Char>& operator<<(std::basic_ostream<Char>& out, StrongNumber number) {
    return out << number.value_;
  }

 private:
  std::uint64_t value_ = 0;
};

// In the target's memory.
using Address = StrongNumber<struct AddressTag>;

// A link-time code address. The same instruction has the same Pc in every process of a binary.
using Pc = StrongNumber<struct PcTag>;

// As Go numbers them. A counterexample numbers its own in the same way.
using GoroutineId = StrongNumber<struct GoroutineIdTag>;

inline constexpr GoroutineId main_goroutine{1};

template <typename Bound>
struct BasicRange {
  Bound begin{};
  Bound end{};

  bool contains(Bound place) const { return place >= begin && place < end; }
  std::uint64_t size() const { return end - begin; }
};

using AddressRange = BasicRange<Address>;

}  // namespace chanwatch

template <typename Tag>
struct std::hash<chanwatch::StrongNumber<Tag>> {
  std::size_t operator()(chanwatch::StrongNumber<Tag> number) const noexcept { return number.value(); }
};

template <typename Tag>
struct fmt::formatter<chanwatch::StrongNumber<Tag>> : formatter<std::uint64_t> {
  template <typename Context>
  auto format(chanwatch::StrongNumber<Tag> number, Context& context) const {
    return formatter<std::uint64_t>::format(number.value(), context);
  }
};
