#include "static/role/automaton/calculator.hpp"

#include <algorithm>

namespace chanwatch::role {
namespace {

using ir::Operator;

constexpr std::int64_t largest_operand = 1 << 30;
constexpr std::int64_t fits_every_type = 127;
constexpr std::int64_t longest = std::int64_t{1} << 56;  // No string or slice is as long.
constexpr std::size_t most_excluded = 32;

}  // namespace

Fact Calculator::zero(ir::TypeId type) {
  const ir::Scalar basic = scalar(type);
  const ir::TypeKind kind = program_.types[type].kind;
  if (basic.kind == ir::Scalar::Kind::String) {
    return {Fact::Kind::Text, texts_.try_emplace("\"\"", texts_.size()).first->second};
  }
  return basic.is_integer() || basic.kind == ir::Scalar::Kind::Bool ? Fact::of(0)
         : kind == ir::TypeKind::Interface || kind == ir::TypeKind::Chan || kind == ir::TypeKind::Pointer
             ? Fact{Fact::Kind::Nil}
             : Fact{};
}

Fact Calculator::constant(const ir::Value& value) {
  const auto given = ir::as<ir::Const>(value);
  if (given.is_nil) {
    return zero(value.type);
  }
  if (const std::optional<std::int64_t> number = given.integer(); number && scalar(value.type).is_integer()) {
    return *number > -largest_operand && *number < largest_operand ? Fact::of(*number) : Fact{};
  }
  return given.boolean() ? Fact::of(*given.boolean() ? 1 : 0)
         : given.text.starts_with('"')
             ? Fact{Fact::Kind::Text, texts_.try_emplace(std::string(given.text), texts_.size()).first->second}
             : Fact{};
}

Fact Calculator::bounded(ir::TypeId type, std::int64_t number) const {
  return number <= largest_ && number >= (scalar(type).is_signed ? -largest_ : 0) ? Fact::of(number) : Fact{};
}

Fact Calculator::any(ir::TypeId type, std::int64_t input) const {
  Fact fact{.kind = input == 0 ? Fact::Kind::Unknown : Fact::Kind::Bounded, .input = input};
  const ir::Scalar basic = input == 0 ? ir::Scalar{} : scalar(type);
  if (basic.kind == ir::Scalar::Kind::Bool || (basic.is_integer() && basic.bits <= 16)) {
    fact.high = basic.is_integer() ? (1 << (basic.bits - (basic.is_signed ? 1 : 0))) - 1 : 1;
    fact.low = basic.is_signed ? -fact.high - 1 : 0;
  } else if (basic.is_unsigned()) {
    fact.low = 0;
  }
  return fact;
}

Fact Calculator::length_of(const Fact& whole) {
  return whole.is_fresh() ? Fact{.kind = Fact::Kind::Bounded, .input = whole.input, .low = 0, .high = longest} : Fact{};
}

std::optional<Fact> Calculator::narrowed(ir::TypeId type, Fact value, Operator sign, const Fact& known,
                                         bool holds) const {
  sign = holds ? sign : ir::negated(sign);
  const bool is_ordered = sign != Operator::Equal && sign != Operator::NotEqual;
  if (known.kind == Fact::Kind::Nil) {
    return sign == Operator::Equal ? known : Fact{.kind = Fact::Kind::NotNil, .input = value.input};
  }
  if (known.kind != Fact::Kind::Number && (known.kind != Fact::Kind::Text || is_ordered)) {
    return sign == Operator::Equal ? Fact{known.kind, known.number} : Fact{};
  }
  if (value.kind != Fact::Kind::Bounded) {
    value = any(type, 1);
    value.input = 0;
  }
  value.is_tested = true;
  if (sign == Operator::NotEqual) {
    value.excluded.insert(std::ranges::lower_bound(value.excluded, known.number), known.number);
    value.excluded.erase(std::ranges::unique(value.excluded).begin(), value.excluded.end());
  }
  if (sign == Operator::Equal || sign == Operator::Less || sign == Operator::LessEqual) {
    value.high = std::min(value.high, known.number - (sign == Operator::Less ? 1 : 0));
  }
  if (sign == Operator::Equal || sign == Operator::Greater || sign == Operator::GreaterEqual) {
    value.low = std::max(value.low, known.number + (sign == Operator::Greater ? 1 : 0));
  }
  while (std::erase(value.excluded, value.low) != 0) {
    ++value.low;
  }
  while (std::erase(value.excluded, value.high) != 0) {
    --value.high;
  }
  std::erase_if(value.excluded, [&](std::int64_t each) { return each < value.low || each > value.high; });
  if (value.low > value.high) {
    return std::nullopt;
  }
  return value.low == value.high ? Fact{known.kind, value.low} : value.excluded.size() > most_excluded ? Fact{} : value;
}

Fact Calculator::compared(ir::TypeId type, const Fact& value, Operator sign, const Fact& known) const {
  const bool may_hold = narrowed(type, value, sign, known, true).has_value();
  if (!may_hold || !narrowed(type, value, sign, known, false)) {
    return Fact::of(may_hold ? 1 : 0);
  }
  return value.input == 0 || known.kind > Fact::Kind::Nil
             ? Fact{}
             : Fact{.kind = Fact::Kind::Bounded, .input = value.input, .low = 0, .high = 1};
}

// Arithmetic on an input, where the result can still be all that its bounds allow.
Fact Calculator::derived(const ir::Value& value, const Fact& left, const Fact& right) const {
  const Operator sign = ir::as<ir::BinOp>(value).op;
  const bool is_sum = sign == Operator::Add || sign == Operator::Subtract;
  if (left.kind != Fact::Kind::Bounded || !left.is_fresh() || !scalar(value.type).is_integer()) {
    return {};
  }
  if (is_sum && left == any(value.type, left.input) &&
      (right.kind == Fact::Kind::Number || (right.input != 0 && right.input != left.input))) {
    return left;
  }
  if (right.kind != Fact::Kind::Number || left.high < longest) {
    return {};
  }
  Fact result = left;
  if (is_sum && left.high == longest) {
    result.low += sign == Operator::Add ? right.number : -right.number;
    return std::abs(result.low) <= largest_ ? result : Fact{};
  }
  result.high = right.number - 1;
  result.low = left.low < 0 ? -result.high : 0;
  return sign == Operator::Remainder && right.number > 1 ? result : Fact{};
}

Fact Calculator::binary(const ir::Value& value, ir::TypeId of_operands, const Fact& left, const Fact& right) const {
  const Operator sign = ir::as<ir::BinOp>(value).op;
  if (!left.is_known() || !right.is_known()) {
    return !ir::is_comparison(sign) ? derived(value, left, right)
           : right.is_known()       ? compared(of_operands, left, sign, right)
           : left.is_known()        ? compared(of_operands, right, ir::mirrored(sign), left)
                                    : Fact{};
  }
  if (sign == Operator::Equal || sign == Operator::NotEqual) {
    // Two interfaces of one type may yet hold different values.
    const bool are_held = left.kind >= Fact::Kind::Typed && right.kind >= Fact::Kind::Typed;
    const bool are_alike = left.kind == right.kind && left.number == right.number;
    return are_held && (are_alike || left.kind != right.kind)
               ? Fact{}
               : Fact::of(are_alike == (sign == Operator::Equal) ? 1 : 0);
  }
  if (left.kind != Fact::Kind::Number || right.kind != Fact::Kind::Number) {
    return {};
  }
  const std::int64_t a = left.number;
  const std::int64_t b = right.number;
  if (ir::is_comparison(sign)) {
    const bool holds = sign == Operator::Less        ? a < b
                       : sign == Operator::LessEqual ? a <= b
                       : sign == Operator::Greater   ? a > b
                                                     : a >= b;
    return Fact::of(holds ? 1 : 0);
  }
  return sign == Operator::Add                   ? bounded(value.type, a + b)
         : sign == Operator::Subtract            ? bounded(value.type, a - b)
         : sign == Operator::Multiply            ? bounded(value.type, a * b)
         : sign == Operator::Divide && b != 0    ? bounded(value.type, a / b)
         : sign == Operator::Remainder && b != 0 ? bounded(value.type, a % b)
                                                 : Fact{};
}

Fact Calculator::unary(const ir::Value& value, const Fact& operand) const {
  const Operator sign = ir::as<ir::UnOp>(value).op;
  if (sign == Operator::Not && operand.is_fresh()) {
    return operand;
  }
  return operand.kind != Fact::Kind::Number ? Fact{}
         : sign == Operator::Not            ? Fact::of(1 - operand.number)
         : sign == Operator::Negate         ? bounded(value.type, -operand.number)
                                            : Fact{};
}

Fact Calculator::converted(ir::TypeId from, ir::TypeId to, const Fact& operand) const {
  const auto is_widest = [](ir::Scalar type) { return type.is_signed && type.bits == 64; };
  if (operand.kind == Fact::Kind::Bounded && is_widest(scalar(to)) &&
      (is_widest(scalar(from)) || (scalar(from).is_integer() && operand.high < longest && operand.low > -longest))) {
    return operand;
  }
  const bool fits = operand.kind == Fact::Kind::Number && operand.number >= 0 && operand.number <= fits_every_type;
  return fits && scalar(to).is_integer() ? operand : Fact{};
}

}  // namespace chanwatch::role
