#pragma once

#include <cstdint>
#include <cstdlib>

#include "static/checker/system.hpp"

namespace chanwatch::checker {

// An integer, or one of the three below. A reference counts slots inside a Shape, and objects inside a State.
using Value = std::int32_t;

inline constexpr Value unknown_value = 1 << 29;
inline constexpr Value shared_value = unknown_value + 1;
inline constexpr Value first_reference = 1 << 30;

constexpr Value reference(std::size_t index) { return first_reference + static_cast<Value>(index); }
constexpr bool is_reference(Value value) { return value >= first_reference; }
constexpr bool is_integer(Value value) { return value < unknown_value; }
constexpr std::uint32_t index_of(Value value) { return static_cast<std::uint32_t>(value - first_reference); }

// Evaluates one of the binary operations from Op::Add to Op::LessEqual.
inline Value compute(Op op, Value left, Value right, std::int32_t integer_limit) {
  if (left == unknown_value || right == unknown_value) {
    return unknown_value;
  }
  if (op == Op::Equal || op == Op::NotEqual) {
    return (left == right) == (op == Op::Equal);
  }
  if (!is_integer(left) || !is_integer(right) || (right == 0 && (op == Op::Divide || op == Op::Remainder))) {
    return unknown_value;
  }
  if (op == Op::Less || op == Op::LessEqual) {
    return op == Op::Less ? left < right : left <= right;
  }
  const std::int64_t wide = left;
  const std::int64_t result = op == Op::Add        ? wide + right
                              : op == Op::Subtract ? wide - right
                              : op == Op::Multiply ? wide * right
                              : op == Op::Divide   ? wide / right
                                                   : wide % right;
  const bool fits = std::abs(result) <= integer_limit && std::abs(result) <= largest_constant;
  return fits ? static_cast<Value>(result) : unknown_value;
}

}  // namespace chanwatch::checker
