#include <absl/strings/numbers.h>
#include <absl/strings/str_replace.h>
#include <fmt/core.h>

#include <algorithm>

#include "static/futures/reader.hpp"

namespace chanwatch::futures {
namespace {

constexpr TypeId int_type = basic(Sort::Int);
constexpr TypeId bool_type = basic(Sort::Bool);

int precedence_of(const std::string& symbol) {
  static const std::map<std::string, int> table{{"||", 1}, {"&&", 2}, {"==", 3}, {"!=", 3}, {"<", 3},
                                                {"<=", 3}, {">", 3},  {">=", 3}, {"+", 4},  {"-", 4},
                                                {"*", 5},  {"/", 5},  {"%", 5},  {"<<", 5}};
  const auto found = table.find(symbol);
  return found == table.end() ? 0 : found->second;
}

bool fits(Op op, std::int64_t left, std::int64_t right) {
  std::int64_t result = 0;
  const bool overflows = op == Op::Add        ? __builtin_add_overflow(left, right, &result)
                         : op == Op::Subtract ? __builtin_sub_overflow(left, right, &result)
                                              : op == Op::Multiply && __builtin_mul_overflow(left, right, &result);
  return !overflows && result >= -largest_number && result <= largest_number;
}

}  // namespace

Reader::Value Reader::expression(int least_precedence) {
  Value left = unary();
  while (precedence_of(tokens_.peek().text) >= least_precedence) {
    const Token& op = tokens_.take();
    const int precedence = precedence_of(op.text);
    left = precedence <= 2 ? logical(op, left, precedence) : binary(op, op.text, left, expression(precedence + 1));
  }
  return left;
}

Reader::Value Reader::typed(TypeId wanted) {
  const Token& start = tokens_.peek();
  Value value = expression();
  convert(value, wanted, start);
  return value;
}

void Reader::convert(Value& value, TypeId wanted, const Token& at) const {
  const Sort sort = spec_.types[wanted].sort;
  if (sort_of(value) == Sort::Nil && (sort == Sort::Chan || sort == Sort::Slice)) {
    value = zero(wanted);
  } else if (value.type != wanted) {
    tokens_.refuse(at,
                   fmt::format("expected {}, but found {}", spec_.types[wanted].name, spec_.types[value.type].name));
  }
}

Reader::Value Reader::logical(const Token& op, const Value& left, int precedence) {
  Value first = left;
  convert(first, bool_type, op);
  const Value result = temporary(bool_type);
  emit({Op::Move, first.parts, result.home});
  const NodeId test = emit({Op::Branch, first.parts, {}, {here() + 1, here() + 1}});
  const Token& start = tokens_.peek();
  Value second = expression(precedence + 1);
  convert(second, bool_type, start);
  emit({Op::Move, second.parts, result.home});
  land(test, op.text == "&&" ? 1 : 0);
  return {bool_type, result.parts};
}

Reader::Value Reader::binary(const Token& op, std::string_view symbol, Value left, Value right) {
  if (symbol == "==" || symbol == "!=") {
    sort_of(left) == Sort::Nil ? convert(left, right.type, op) : convert(right, left.type, op);
    if (sort_of(left) == Sort::Slice || sort_of(left) == Sort::Struct) {
      tokens_.refuse(op, "slices and structs cannot be compared", "compare their lengths, elements or fields");
    }
    const Value equal = calculate(Op::Equal, left.parts[0], right.parts[0]);
    return symbol == "==" ? equal : negation(equal.parts[0]);
  }
  convert(left, int_type, op);
  convert(right, int_type, op);
  const Operand a = left.parts[0];
  Operand b = right.parts[0];
  if (symbol == "<" || symbol == ">") {
    return symbol == "<" ? calculate(Op::Less, a, b) : calculate(Op::Less, b, a);
  }
  if (symbol == "<=" || symbol == ">=") {
    return {bool_type, {symbol == "<=" ? is_at_most(a, b) : is_at_most(b, a)}};
  }
  if (symbol == "<<") {
    if (!b.is_constant() || b.constant < 0 || b.constant > 60) {
      tokens_.refuse(op, "a shift is by a constant from 0 to 60");
    }
    b.constant = std::int64_t{1} << b.constant;
  }
  const Op kind = symbol == "+"   ? Op::Add
                  : symbol == "-" ? Op::Subtract
                  : symbol == "/" ? Op::Divide
                  : symbol == "%" ? Op::Remainder
                                  : Op::Multiply;
  if (kind == Op::Divide || kind == Op::Remainder) {
    if (b.is_constant() && b.constant == 0) {
      tokens_.refuse(op, "this divides by zero");
    }
    insist(negation(negation(b).parts[0]).parts[0], "the divisor is zero");
  }
  if (a.is_constant() && b.is_constant() && !fits(kind, a.constant, b.constant)) {
    tokens_.refuse(op, "this constant is beyond 1<<60");
  }
  return calculate(kind, a, b);
}

Reader::Value Reader::calculate(Op op, Operand left, Operand right) {
  const TypeId type = op == Op::Equal || op == Op::Less ? bool_type : int_type;
  if (left.is_constant() && right.is_constant()) {
    return {type, {constant(compute(op, left.constant, right.constant))}};
  }
  const Value result = temporary(type);
  emit({op, {left, right}, result.home});
  return {type, result.parts};
}

// What would be a panic in Go is an assertion here.
void Reader::insist(Operand condition, std::string otherwise) {
  if (!condition.is_constant() || condition.constant == 0) {
    emit({.op = Op::Assert, .operands = {condition}, .text = std::move(otherwise)});
  }
}

Reader::Value Reader::unary() {
  const Nesting nesting(*this);
  const Token& start = tokens_.peek();
  if (tokens_.accept("-")) {
    return binary(start, "-", zero(int_type), unary());
  }
  if (tokens_.accept("!")) {
    Value flag = unary();
    convert(flag, bool_type, start);
    return negation(flag.parts[0]);
  }
  if (tokens_.accept("&") || tokens_.accept("*")) {
    return unary();
  }
  if (tokens_.accept("<-")) {
    const std::size_t mark = tokens_.mark();
    const Value channel = unary();
    return receive(channel, tokens_.text_since(mark), start);
  }
  const std::size_t mark = tokens_.mark();
  Value value = primary();
  while (tokens_.at("[") || (tokens_.at(".") && sort_of(value) != Sort::Group)) {
    value = tokens_.accept(".") ? field(value, tokens_.name()) : subscript(value, mark);
  }
  return value;
}

Reader::Value Reader::receive(const Value& channel, const std::string& subject, const Token& at) {
  if (sort_of(channel) != Sort::Chan) {
    tokens_.refuse(at, fmt::format("{} is not a channel", subject));
  }
  const Value message = temporary(spec_.types[channel.type].element);
  const SlotId ok = temporary(bool_type).home[0];
  emit(
      {.op = Op::Select,
       .cases = {
           {Case::Kind::Receive, channel.parts[0], message.type, {}, message.home, ok, here() + 1, at.line, subject}}});
  return {.type = message.type, .parts = message.parts, .ok = ok};
}

Reader::Value Reader::field(const Value& whole, const Token& name) const {
  std::ptrdiff_t first = 0;
  for (const auto& [known, id] : spec_.types[whole.type].fields) {
    const std::ptrdiff_t end = first + std::ssize(spec_.types[id].leaves);
    if (known == name.text) {
      Value part{id, {whole.parts.begin() + first, whole.parts.begin() + end}, {}, whole.index};
      if (!whole.home.empty()) {
        part.home.assign(whole.home.begin() + first, whole.home.begin() + end);
      }
      return part;
    }
    first = end;
  }
  tokens_.refuse(name, fmt::format("{} has no field {}", spec_.types[whole.type].name, name.text));
}

Reader::Value Reader::primary() {
  const Token& start = tokens_.peek();
  if (start.kind == Token::Kind::Number) {
    return number();
  }
  if (start.kind == Token::Kind::String) {
    const std::int64_t id = std::ranges::find(spec_.strings, tokens_.take().text) - spec_.strings.begin();
    spec_.strings.resize(std::max<std::size_t>(spec_.strings.size(), id + 1), start.text);
    return {basic(Sort::String), {constant(id)}};
  }
  if (tokens_.accept("true") || tokens_.accept("false")) {
    return {bool_type, {constant(start.text == "true" ? 1 : 0)}};
  }
  if (tokens_.accept("nil")) {
    return zero(basic(Sort::Nil));
  }
  if (tokens_.at("[") || tokens_.at("struct")) {
    return literal(type());
  }
  if (tokens_.at("make") || tokens_.at("any")) {
    return tokens_.at("make") ? make() : any();
  }
  if ((tokens_.at("min") || tokens_.at("max")) && tokens_.peek(1).text == "(") {
    return extreme();
  }
  if (tokens_.accept("(")) {
    Value inner = expression();
    tokens_.expect(")");
    return inner;
  }
  if (!tokens_.accept("len") && !tokens_.accept("append")) {
    return named();
  }
  tokens_.expect("(");
  const Token& argument = tokens_.peek();
  Value slice = expression();
  if (sort_of(slice) != Sort::Slice) {
    tokens_.refuse(argument, fmt::format("{} takes a slice", start.text));
  }
  while (start.text == "append" && tokens_.accept(",")) {
    slice = appended(slice, typed(spec_.types[slice.type].element));
  }
  tokens_.expect(")");
  return start.text == "len" ? Value{int_type, {slice.parts[0]}} : slice;
}

Reader::Value Reader::named() {
  if (tokens_.peek().kind != Token::Kind::Word) {
    tokens_.expected("an expression");
  }
  const Token& word = tokens_.name();
  const Name* name = find(word.text);
  if (name == nullptr) {
    tokens_.refuse(word, fmt::format("{} is not declared", word.text));
  }
  if (name->kind == Name::Kind::Future) {
    tokens_.refuse(word, fmt::format("{} is a future, which has no value", word.text));
  }
  if (name->kind != Name::Kind::Ghost) {
    return name->kind == Name::Kind::Type ? literal(name->id) : name->value;
  }
  if (!sees_ghosts_) {
    tokens_.refuse(word, fmt::format("{} is a ghost, which only an assertion can read", word.text));
  }
  const Value value = temporary(basic(spec_.ghosts[name->id].sort));
  emit({.op = Op::Read, .results = value.home, .target = name->id});
  return {value.type, value.parts};
}

Reader::Value Reader::number() {
  const Token& token = tokens_.take();
  std::int64_t value = 0;
  if (token.text.size() > 1 && token.text[0] == '0') {
    tokens_.refuse(token, "a number is decimal, with no leading zero");
  }
  if (!absl::SimpleAtoi(absl::StrReplaceAll(token.text, {{"_", ""}}), &value) || value > largest_number) {
    tokens_.refuse(token, "this is not a whole number of at most 1<<60");
  }
  return {int_type, {constant(value)}};
}

Reader::Value Reader::literal(TypeId type) {
  const Nesting nesting(*this);
  const Type shape = spec_.types[type];
  if (shape.sort != Sort::Struct && shape.sort != Sort::Slice) {
    tokens_.refuse(tokens_.peek(), fmt::format("there is no literal of {}", shape.name));
  }
  Value whole = zero(type);
  Value offsets = whole;
  for (std::int64_t i = 0; Operand & part : offsets.parts) {
    part = constant(i++);
  }
  tokens_.expect("{");
  for (std::size_t count = 0; !tokens_.accept("}"); ++count) {
    if (shape.sort == Sort::Slice) {
      whole = appended(whole, tokens_.at("{") ? literal(shape.element) : typed(shape.element));
    } else {
      Token name = tokens_.peek();
      if (tokens_.peek(1).text == ":") {
        tokens_.seek(tokens_.mark() + 2);
      } else if (count < shape.fields.size()) {
        name.text = shape.fields[count].first;
      } else {
        tokens_.refuse(name, fmt::format("{} has no more fields", shape.name));
      }
      const Value place = field(offsets, name);
      const Value given = typed(place.type);
      for (std::size_t i = 0; i < given.parts.size(); ++i) {
        whole.parts[place.parts[i].constant] = given.parts[i];
      }
    }
    if (!tokens_.at("}")) {
      tokens_.expect(",");
    }
  }
  return whole;
}

Reader::Value Reader::make() {
  tokens_.take();
  tokens_.expect("(");
  const Token& start = tokens_.peek();
  Value made = zero(type());
  if (sort_of(made) != Sort::Chan && sort_of(made) != Sort::Slice) {
    tokens_.refuse(start, "make takes a channel or a slice");
  }
  const Operand size = tokens_.accept(",") ? typed(int_type).parts[0] : constant(0);
  if (sort_of(made) == Sort::Slice && tokens_.accept(",")) {
    typed(int_type);
  }
  insist(is_at_most(constant(0), size), "the size is negative");
  if (sort_of(made) == Sort::Slice) {
    made.parts[0] = size;
  } else {
    const Value channel = temporary(made.type);
    emit(
        {.op = Op::Make, .operands = {size}, .results = channel.home, .text = target_.empty() ? "a channel" : target_});
    made.parts = channel.parts;
  }
  tokens_.expect(")");
  return made;
}

Reader::Value Reader::extreme() {
  const bool is_min = tokens_.take().text == "min";
  tokens_.expect("(");
  Operand best = typed(int_type).parts[0];
  while (tokens_.accept(",")) {
    const Operand other = typed(int_type).parts[0];
    best = calculate(is_min ? Op::Least : Op::Greatest, best, other).parts[0];
  }
  tokens_.expect(")");
  return {int_type, {best}};
}

Reader::Value Reader::any() {
  tokens_.take();
  Node node{.op = Op::Any, .text = target_.empty() ? "any" : target_};
  if (tokens_.accept("(")) {
    std::vector<std::string> bounds;
    for (const char* closer : {",", ")"}) {
      const std::size_t mark = tokens_.mark();
      node.operands.push_back(typed(int_type).parts[0]);
      bounds.push_back(tokens_.text_since(mark));
      tokens_.expect(closer);
    }
    insist(is_at_most(node.operands[0], node.operands[1]), "the range is empty");
    spec_.ranges.push_back(fmt::format("{} in {}..{}", node.text, bounds[0], bounds[1]));
  }
  const Value value = temporary(int_type);
  node.results = value.home;
  emit({});
  emit(std::move(node));
  return {int_type, value.parts};
}

}  // namespace chanwatch::futures
