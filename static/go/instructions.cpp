#include "static/go/instructions.hpp"

#include <absl/strings/escaping.h>

#include <algorithm>
#include <array>
#include <charconv>

namespace chanwatch::ir {
namespace {

// Each is in the order of its enum.
constexpr auto operator_spellings = std::to_array<std::string_view>(
    {"+", "-", "*", "/", "%", "&", "|", "^", "&^", "<<", ">>", "==", "!=", "<", "<=", ">", ">=", "-", "!", "^"});
// clang-format off
constexpr auto op_spellings = std::to_array<std::string_view>({
    "Param", "Capture", "Const", "Global", "Function", "Alloc", "BinOp", "UnOp", "Builtin", "Call", "Invoke",
    "ChangeInterface", "ChangeType", "Convert", "MultiConvert", "SliceToArrayPointer", "Extract", "Field", "FieldAddr",
    "If", "Index", "IndexAddr", "Jump", "Load", "Lookup", "MakeChan", "MakeClosure", "MakeInterface", "MakeMap",
    "MakeSlice", "MapUpdate", "Next", "Panic", "Phi", "Range", "Receive", "Return", "RunDefers", "Select", "Send",
    "Slice", "Store", "TypeAssert"});
constexpr auto builtin_spellings = std::to_array<std::string_view>({
    "append", "cap", "clear", "close", "complex", "copy", "delete", "imag", "len", "max", "min", "panic", "print",
    "println", "real", "recover", "Add", "Slice", "SliceData", "String", "StringData", "ssa:wrapnilchk",
    "ssa:deferstack"});
// clang-format on

Operator for_comparison(const std::array<Operator, 6>& table, Operator comparison) {
  return table.at(static_cast<std::size_t>(comparison) - static_cast<std::size_t>(Operator::Equal));
}

}  // namespace

std::string_view spelling(Op op) { return op_spellings.at(static_cast<std::size_t>(op)); }
std::string_view spelling(Operator op) { return operator_spellings.at(static_cast<std::size_t>(op)); }

Operator operator_spelled(std::string_view text, bool unary) {
  const auto* const first = operator_spellings.begin() + (unary ? static_cast<int>(Operator::Negate) : 0);
  return static_cast<Operator>(std::find(first, operator_spellings.end(), text) - operator_spellings.begin());
}

BuiltinName builtin_named(std::string_view text) {
  return static_cast<BuiltinName>(std::ranges::find(builtin_spellings, text) - builtin_spellings.begin());
}

Operator negated(Operator comparison) {
  using enum Operator;
  return for_comparison({NotEqual, Equal, GreaterEqual, Greater, LessEqual, Less}, comparison);
}

Operator mirrored(Operator comparison) {
  using enum Operator;
  return for_comparison({Equal, NotEqual, Greater, GreaterEqual, Less, LessEqual}, comparison);
}

std::optional<std::int64_t> Const::integer() const {
  std::int64_t number = 0;
  const auto [end, failure] = std::from_chars(text.begin(), text.end(), number);
  return failure == std::errc() && end == text.end() ? std::optional(number) : std::nullopt;
}

std::optional<bool> Const::boolean() const {
  return text == "true" || text == "false" ? std::optional(text == "true") : std::nullopt;
}

ValueId Phi::from(std::int32_t block) const {
  const auto found = std::ranges::find(blocks, block);
  return found == blocks.end() ? none : edges[found - blocks.begin()];
}

Select::Select(Encoded raw) : blocks(raw.number(0) != 0) {
  for (std::size_t i = 0; i < raw.operands().size() / 2; ++i) {
    cases.push_back({.sends = raw.number(1 + (2 * i)) != 0,
                     .channel = raw.operand(2 * i),
                     .value = raw.operand((2 * i) + 1),
                     .line = static_cast<std::uint32_t>(raw.number(2 + (2 * i))),
                     .subject = raw.text(i)});
  }
}

FunctionId function_of(const Function& function, ValueId value) {
  if (const auto closure = as_if<MakeClosure>(function.values[value])) {
    value = closure->function;
  }
  const auto named = as_if<FunctionValue>(function.values[value]);
  return named ? named->function : none;
}

FunctionId static_callee(const Function& function, const Value& call) {
  return call.op == Op::Call ? function_of(function, as<Call>(call).callee) : none;
}

std::optional<std::int64_t> integer_constant(const Value& value) {
  return value.op == Op::Const ? as<Const>(value).integer() : std::nullopt;
}

std::string bytes_of_string(std::string_view text) { return absl::HexStringToBytes({text.data(), text.size()}); }

std::string_view subject_of(const Value& value) {
  if (value.is_call()) {
    return as<AnyCall>(value).subject;
  }
  return value.op == Op::Send || value.op == Op::Receive ? Encoded(value).text(0) : std::string_view();
}

}  // namespace chanwatch::ir
