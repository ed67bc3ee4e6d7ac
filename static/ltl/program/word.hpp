#pragma once

#include <cstdint>
#include <string>

// A Go program with its data, as a model for LTL checking. docs/reference/ltl.md says what it means.
namespace chanwatch::data {

// Every value is a row of words. An integer is extended by its sign, if it has one. A reference is zero for nil,
// positive for a place in an object, and negative for a Box.
using Word = std::int64_t;

// What a word holds. Those from Pointer on are references.
enum class Cell : std::uint8_t { Boolean, Narrow, Wide, Length, Pointer, Channel, String, Boxed };
inline bool is_reference(Cell cell) { return cell >= Cell::Pointer; }

// A pool and an index in it. Pool 0 has the globals, and each goroutine allocates from its own, so that the order in
// which two of them allocate leaves no mark on the state.
using ObjectId = std::uint32_t;
inline constexpr int index_bits = 16;
inline constexpr int offset_bits = 20;
inline constexpr Word most_cells = 1 << 16;  // In a value, and in all of memory.

inline constexpr Word open_capacity = -1;  // Of a slice that reaches to the end of an array that `append` made.

inline Word pointer_to(ObjectId object) { return Word{object} << offset_bits; }
inline ObjectId object_of(Word pointer) { return static_cast<ObjectId>(pointer >> offset_bits); }
inline std::uint32_t offset_of(Word pointer) { return pointer & ((1 << offset_bits) - 1); }
inline bool is_global(ObjectId object) { return object >> index_bits == 0; }

struct Integer {
  std::uint8_t bits = 64;
  bool is_signed = true;

  Word wrap(std::uint64_t value) const {
    const int spare = 64 - bits;
    return is_signed ? static_cast<Word>(value << spare) >> spare : static_cast<Word>(value << spare >> spare);
  }
  bool operator==(const Integer&) const = default;
};
inline constexpr Integer unsigned_word{64, false};

enum class Operator : std::uint8_t {
  Add,
  Subtract,
  Multiply,
  Divide,
  Remainder,
  And,
  Or,
  Xor,
  AndNot,
  ShiftLeft,
  ShiftRight,
  Less,
  AtMost,
  Min,
  Max,
};

// As Go computes it. The divisor is not zero, and a shift's count is not negative.
inline Word apply(Operator op, Integer type, Word left, Word right) {
  const auto a = static_cast<std::uint64_t>(left);
  const auto b = static_cast<std::uint64_t>(right);
  const bool less = type.is_signed ? left < right : a < b;
  switch (op) {
    case Operator::Add:
      return type.wrap(a + b);
    case Operator::Subtract:
      return type.wrap(a - b);
    case Operator::Multiply:
      return type.wrap(a * b);
    case Operator::Divide:
      return type.wrap(!type.is_signed ? a / b : right == -1 ? 0 - a : left / right);
    case Operator::Remainder:
      return type.wrap(!type.is_signed ? a % b : right == -1 ? 0 : left % right);
    case Operator::And:
      return left & right;
    case Operator::Or:
      return left | right;
    case Operator::Xor:
      return type.wrap(a ^ b);
    case Operator::AndNot:
      return left & ~right;
    case Operator::ShiftLeft:
      return b >= 64 ? 0 : type.wrap(a << b);
    case Operator::ShiftRight:
      return type.is_signed ? left >> (b >= 64 ? 63 : b) : b >= 64 ? 0 : static_cast<Word>(a >> b);
    case Operator::Less:
      return less ? 1 : 0;
    case Operator::AtMost:
      return less || left == right ? 1 : 0;
    case Operator::Min:
      return less ? left : right;
    case Operator::Max:
      break;
  }
  return less ? right : left;
}

// Thrown where the model cannot follow Go. It becomes an unknown verdict only if a run gets there.
struct Unsupported {
  std::string reason;
};
inline constexpr const char* timers_buffer = "the length and the capacity of a channel of times are not modelled";

}  // namespace chanwatch::data
