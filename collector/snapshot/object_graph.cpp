#include "collector/snapshot/object_graph.hpp"

#include <bit>

namespace chanwatch {
namespace {

// An integer within a word. Masks are in the word's own positions.
struct IntegerBits {
  const Contents::Word* word = nullptr;
  unsigned shift = 0;
  std::uint64_t mask = 0;

  bool knows(std::uint64_t bits) const { return (word->known & bits) == bits; }
  std::uint64_t ones(std::uint64_t bits) const { return word->value & word->known & bits; }

  // One that has been used already gives nothing more away.
  void use_one_of(std::uint64_t bits) const {
    if ((word->used & bits) == 0) word->used |= bits & -bits;
  }
};

std::optional<IntegerBits> integer_at(const Contents& contents, std::uint64_t offset, std::uint32_t size) {
  if (!std::has_single_bit(size) || size > 8 || offset % size != 0 || offset / 8 >= contents.words.size()) {
    return std::nullopt;
  }
  const unsigned shift = offset % 8 * 8;
  return IntegerBits{&contents.words[offset / 8], shift, UINT64_MAX >> (64 - 8 * size) << shift};
}

}  // namespace

std::optional<bool> Contents::bit(std::uint64_t offset, std::uint32_t size, std::uint32_t index) const {
  const auto integer = integer_at(*this, offset, size);
  if (!integer || index >= 8 * size) return std::nullopt;
  const std::uint64_t wanted = std::uint64_t{1} << (integer->shift + index);
  if (!integer->knows(wanted)) return std::nullopt;
  integer->word->used |= wanted;
  return integer->ones(wanted) != 0;
}

std::optional<bool> Contents::is_zero(std::uint64_t offset, std::uint32_t size) const {
  const auto integer = integer_at(*this, offset, size);
  if (!integer) return std::nullopt;
  if (const std::uint64_t ones = integer->ones(integer->mask); ones != 0) {
    integer->use_one_of(ones);
    return false;
  }
  if (!integer->knows(integer->mask)) return std::nullopt;
  integer->word->used |= integer->mask;
  return true;
}

std::optional<std::int32_t> Contents::small(std::uint64_t offset, std::uint32_t size, bool is_signed) const {
  const auto integer = integer_at(*this, offset, size);
  if (!integer || !integer->knows(integer->mask)) return std::nullopt;
  const std::uint64_t bits = integer->ones(integer->mask) >> integer->shift;
  const unsigned spare = is_signed ? 64 - 8 * size : 0;
  const std::int64_t value = static_cast<std::int64_t>(bits << spare) >> spare;
  if (value < (is_signed ? -128 : 0) || value > 255) return std::nullopt;
  integer->word->used |= integer->mask;
  return static_cast<std::int32_t>(value);
}

bool Contents::is_no_address(std::uint64_t offset) const {
  constexpr std::uint64_t low = 4095;
  constexpr std::uint64_t high = UINT64_MAX << 48;
  constexpr std::uint64_t middle = ~(low | high);
  const auto integer = integer_at(*this, offset, 8);
  if (!integer) return false;
  if (integer->ones(high) != 0) {
    integer->use_one_of(integer->ones(high));
    return true;
  }
  // It is then too small or too large, whatever its high bits are.
  if (integer->ones(low) == 0 || !integer->knows(middle) || integer->ones(middle) != 0) return false;
  integer->word->used |= middle;
  integer->use_one_of(integer->ones(low));
  return true;
}

}  // namespace chanwatch
