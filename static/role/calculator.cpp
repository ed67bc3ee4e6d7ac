#include <absl/strings/numbers.h>

#include <algorithm>

#include "static/role/values.hpp"

namespace chanwatch::role {
namespace {

using Kind = Fact::Kind;

constexpr std::int64_t largest_operand = 1 << 30;
constexpr std::int64_t fits_every_type = 127;
constexpr std::int64_t longest = std::int64_t{1} << 56;  // No string or slice is as long.
constexpr std::size_t most_excluded = 32;

bool is_integer(std::string_view type) {
  return type.find("int") != std::string_view::npos || type == "byte" || type == "rune";
}

bool is_comparison(std::string_view sign) {
  return sign == "==" || sign == "!=" || sign == "<" || sign == "<=" || sign == ">" || sign == ">=";
}

std::string_view negated(std::string_view sign) {
  return sign == "==" ? "!=" : sign == "!=" ? "==" : sign == "<" ? ">=" : sign == "<=" ? ">" : sign == ">" ? "<=" : "<";
}

}  // namespace

std::string_view mirrored(std::string_view sign) {
  return sign == "<" ? ">" : sign == "<=" ? ">=" : sign == ">" ? "<" : sign == ">=" ? "<=" : sign;
}

std::string_view Calculator::basic_name(ir::TypeId type) const {
  const ir::Type& underlying = program_.types[program_.types[type].underlying];
  return underlying.kind == ir::TypeKind::Basic ? std::string_view(underlying.name) : "";
}

Fact Calculator::zero(ir::TypeId type) {
  const std::string_view name = basic_name(type);
  const ir::TypeKind kind = program_.types[type].kind;
  if (name.ends_with("string")) {
    return {Kind::Text, texts_.try_emplace("\"\"", texts_.size()).first->second};
  }
  return is_integer(name) || name.ends_with("bool") ? Fact::of(0)
         : kind == ir::TypeKind::Interface || kind == ir::TypeKind::Chan || kind == ir::TypeKind::Pointer
             ? Fact{Kind::Nil}
             : Fact{};
}

Fact Calculator::constant(const ir::Value& value) {
  if (value.texts.empty()) {
    return zero(value.type);
  }
  const std::string& text = value.texts[0];
  if (std::int64_t number = 0; is_integer(basic_name(value.type)) && absl::SimpleAtoi(text, &number)) {
    return number > -largest_operand && number < largest_operand ? Fact::of(number) : Fact{};
  }
  return text == "true" || text == "false" ? Fact::of(text == "true" ? 1 : 0)
         : text.starts_with('"')           ? Fact{Kind::Text, texts_.try_emplace(text, texts_.size()).first->second}
                                           : Fact{};
}

Fact Calculator::bounded(ir::TypeId type, std::int64_t number) const {
  const bool is_signed = basic_name(type).starts_with("int");
  return number <= largest_ && number >= (is_signed ? -largest_ : 0) ? Fact::of(number) : Fact{};
}

Fact Calculator::any(ir::TypeId type, std::int64_t input) const {
  Fact fact{.kind = input == 0 ? Kind::Unknown : Kind::Bounded, .input = input};
  const std::string_view name = input == 0 ? "" : basic_name(type);
  if (name.starts_with("uint") || name == "byte" || name == "bool") {
    fact.low = 0;
    fact.high = name == "bool"                      ? 1
                : name == "uint8" || name == "byte" ? UINT8_MAX
                : name == "uint16"                  ? UINT16_MAX
                                                    : fact.high;
  } else if (name == "int8" || name == "int16") {
    fact.high = name == "int8" ? INT8_MAX : INT16_MAX;
    fact.low = -fact.high - 1;
  }
  return fact;
}

Fact Calculator::length_of(const Fact& whole) {
  return whole.is_fresh() ? Fact{.kind = Kind::Bounded, .input = whole.input, .low = 0, .high = longest} : Fact{};
}

std::optional<Fact> Calculator::narrowed(ir::TypeId type, Fact value, std::string_view sign, const Fact& known,
                                         bool holds) const {
  sign = holds ? sign : negated(sign);
  const bool is_ordered = sign != "==" && sign != "!=";
  if (known.kind == Kind::Nil) {
    return sign == "==" ? known : Fact{.kind = Kind::NotNil, .input = value.input};
  }
  if (known.kind != Kind::Number && (known.kind != Kind::Text || is_ordered)) {
    return sign == "==" ? Fact{known.kind, known.number} : Fact{};
  }
  if (value.kind != Kind::Bounded) {
    value = any(type, 1);
    value.input = 0;
  }
  value.is_tested = true;
  if (sign == "!=") {
    value.excluded.insert(std::ranges::lower_bound(value.excluded, known.number), known.number);
    value.excluded.erase(std::ranges::unique(value.excluded).begin(), value.excluded.end());
  }
  if (sign == "==" || sign.starts_with('<')) {
    value.high = std::min(value.high, known.number - (sign == "<" ? 1 : 0));
  }
  if (sign == "==" || sign.starts_with('>')) {
    value.low = std::max(value.low, known.number + (sign == ">" ? 1 : 0));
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

Fact Calculator::compared(ir::TypeId type, const Fact& value, std::string_view sign, const Fact& known) const {
  const bool may_hold = narrowed(type, value, sign, known, true).has_value();
  if (!may_hold || !narrowed(type, value, sign, known, false)) {
    return Fact::of(may_hold ? 1 : 0);
  }
  return value.input == 0 || known.kind > Kind::Nil
             ? Fact{}
             : Fact{.kind = Kind::Bounded, .input = value.input, .low = 0, .high = 1};
}

// Arithmetic on an input, where the result can still be all that its bounds allow.
Fact Calculator::derived(const ir::Value& value, const Fact& left, const Fact& right) const {
  const std::string& sign = value.texts[0];
  const bool is_sum = sign == "+" || sign == "-";
  if (left.kind != Kind::Bounded || !left.is_fresh() || !is_integer(basic_name(value.type))) {
    return {};
  }
  if (is_sum && left == any(value.type, left.input) &&
      (right.kind == Kind::Number || (right.input != 0 && right.input != left.input))) {
    return left;
  }
  if (right.kind != Kind::Number || left.high < longest) {
    return {};
  }
  Fact result = left;
  if (is_sum && left.high == longest) {
    result.low += sign == "+" ? right.number : -right.number;
    return std::abs(result.low) <= largest_ ? result : Fact{};
  }
  result.high = right.number - 1;
  result.low = left.low < 0 ? -result.high : 0;
  return sign == "%" && right.number > 1 ? result : Fact{};
}

Fact Calculator::binary(const ir::Value& value, ir::TypeId of_operands, const Fact& left, const Fact& right) const {
  const std::string& sign = value.texts[0];
  if (!left.is_known() || !right.is_known()) {
    return !is_comparison(sign) ? derived(value, left, right)
           : right.is_known()   ? compared(of_operands, left, sign, right)
           : left.is_known()    ? compared(of_operands, right, mirrored(sign), left)
                                : Fact{};
  }
  if (sign == "==" || sign == "!=") {
    // Two interfaces of one type may yet hold different values.
    const bool are_held = left.kind >= Kind::Typed && right.kind >= Kind::Typed;
    const bool are_alike = left.kind == right.kind && left.number == right.number;
    return are_held && (are_alike || left.kind != right.kind) ? Fact{} : Fact::of(are_alike == (sign == "==") ? 1 : 0);
  }
  if (left.kind != Kind::Number || right.kind != Kind::Number) {
    return {};
  }
  const std::int64_t a = left.number;
  const std::int64_t b = right.number;
  if (sign == "<" || sign == "<=" || sign == ">" || sign == ">=") {
    return Fact::of((a == b ? sign.ends_with('=') : (a < b) == sign.starts_with('<')) ? 1 : 0);
  }
  return sign == "+"             ? bounded(value.type, a + b)
         : sign == "-"           ? bounded(value.type, a - b)
         : sign == "*"           ? bounded(value.type, a * b)
         : sign == "/" && b != 0 ? bounded(value.type, a / b)
         : sign == "%" && b != 0 ? bounded(value.type, a % b)
                                 : Fact{};
}

Fact Calculator::unary(const ir::Value& value, const Fact& operand) const {
  if (value.texts[0] == "!" && operand.is_fresh()) {
    return operand;
  }
  return operand.kind != Kind::Number ? Fact{}
         : value.texts[0] == "!"      ? Fact::of(1 - operand.number)
         : value.texts[0] == "-"      ? bounded(value.type, -operand.number)
                                      : Fact{};
}

Fact Calculator::converted(ir::TypeId from, ir::TypeId to, const Fact& operand) const {
  const std::string_view source = basic_name(from);
  if (operand.kind == Kind::Bounded && (basic_name(to) == "int" || basic_name(to) == "int64") &&
      (source == "int" || source == "int64" ||
       (is_integer(source) && operand.high < longest && operand.low > -longest))) {
    return operand;
  }
  const bool fits = operand.kind == Kind::Number && operand.number >= 0 && operand.number <= fits_every_type;
  return fits && is_integer(basic_name(to)) ? operand : Fact{};
}

}  // namespace chanwatch::role
