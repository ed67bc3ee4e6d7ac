#include "static/futures/reader/expressions.hpp"

#include <absl/strings/numbers.h>
#include <absl/strings/str_replace.h>

#include <algorithm>

namespace chanwatch::futures::reader {
namespace {

int precedence_of(std::string_view symbol) {
  static const std::map<std::string_view, int> table{{"||", 1}, {"&&", 2}, {"==", 3}, {"!=", 3}, {"<", 3},
                                                     {"<=", 3}, {">", 3},  {">=", 3}, {"+", 4},  {"-", 4},
                                                     {"*", 5},  {"/", 5},  {"%", 5},  {"<<", 5}};
  const auto found = table.find(symbol);
  return found == table.end() ? 0 : found->second;
}

}  // namespace

Value ExpressionReader::expression(int least_precedence) {
  Value left = unary();
  while (precedence_of(tokens_.peek().text) >= least_precedence) {
    const Token op = tokens_.take();
    const int precedence = precedence_of(op.text);
    left =
        precedence <= 2 ? logical(op, left, precedence) : code_.binary(op, op.text, left, expression(precedence + 1));
  }
  return left;
}

Value ExpressionReader::typed(TypeId wanted, int least_precedence) {
  const Token start = tokens_.peek();
  return code_.converted(expression(least_precedence), wanted, start);
}

Value ExpressionReader::logical(const Token& op, const Value& left, int precedence) {
  const Value first = code_.converted(left, bool_type, op);
  const Value result = code_.temporary(bool_type);
  code_.emit({Op::Move, first.parts, result.home});
  const NodeId test = code_.emit({Op::Branch, first.parts, {}, {code_.here() + 1, code_.here() + 1}});
  code_.emit({Op::Move, typed(bool_type, precedence + 1).parts, result.home});
  code_.land(test, op.text == "&&" ? 1 : 0);
  return {bool_type, result.parts};
}

Value ExpressionReader::unary() {
  const Tokens::Nesting nesting = tokens_.nest();
  const Token start = tokens_.peek();
  if (tokens_.accept("-")) {
    return code_.binary(start, "-", code_.zero(int_type), unary());
  }
  if (tokens_.accept("!")) {
    return {bool_type, {code_.negation(code_.converted(unary(), bool_type, start).parts[0])}};
  }
  if (tokens_.accept("&") || tokens_.accept("*")) {
    return unary();
  }
  if (tokens_.accept("<-")) {
    const std::size_t mark = tokens_.mark();
    const Value channel = unary();
    return code_.receive(channel, tokens_.text_since(mark), start);
  }
  const std::size_t mark = tokens_.mark();
  Value value = primary();
  while (tokens_.sees("[") || (tokens_.sees(".") && code_.sort_of(value) != Sort::Group)) {
    value = tokens_.accept(".") ? code_.field(value, tokens_.name()) : subscript(value, mark);
  }
  return value;
}

// The slice's text starts at `mark`.
Value ExpressionReader::subscript(const Value& slice, std::size_t mark) {
  if (code_.sort_of(slice) != Sort::Slice) {
    tokens_.refuse(fmt::format("{} is not a slice", tokens_.text_since(mark)));
  }
  tokens_.take();
  const Operand length = slice.parts[0];
  const Operand low = tokens_.sees(":") ? constant(0) : integer();
  const bool is_part = tokens_.accept(":");
  const Operand high = is_part && !tokens_.sees("]") ? integer() : length;
  tokens_.expect("]");
  const std::string complaint =
      fmt::format("{} of {} is out of range", is_part ? "a bound" : "the index", tokens_.text_since(mark));
  code_.insist(code_.is_at_most(constant(0), low), complaint);
  if (!is_part) {
    code_.insist(code_.calculate(Op::Less, low, length), complaint);
    return code_.element(slice, low);
  }
  code_.insist(code_.is_at_most(low, high), complaint);
  code_.insist(code_.is_at_most(high, length), complaint);
  return code_.part(slice, low, high);
}

Value ExpressionReader::primary() {
  const Token start = tokens_.peek();
  if (start.kind == Token::Kind::Number) {
    return number();
  }
  if (start.kind == Token::Kind::String) {
    const std::int64_t id = std::ranges::find(file_.spec.strings, tokens_.take().text) - file_.spec.strings.begin();
    file_.spec.strings.resize(std::max<std::size_t>(file_.spec.strings.size(), id + 1), std::string(start.text));
    return {basic(Sort::String), {constant(id)}};
  }
  if (tokens_.accept("true") || tokens_.accept("false")) {
    return {bool_type, {constant(start.text == "true" ? 1 : 0)}};
  }
  if (tokens_.accept("nil")) {
    return code_.zero(basic(Sort::Nil));
  }
  if (tokens_.sees("[") || tokens_.sees("struct")) {
    return literal(file_.types.type());
  }
  if (tokens_.sees("make") || tokens_.sees("any")) {
    return tokens_.sees("make") ? make() : any();
  }
  if ((tokens_.sees("min") || tokens_.sees("max")) && tokens_.sees("(", 1)) {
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
  const Token argument = tokens_.peek();
  Value slice = expression();
  tokens_.require(code_.sort_of(slice) == Sort::Slice, argument, "{} takes a slice", start.text);
  while (start.text == "append" && tokens_.accept(",")) {
    slice = code_.appended(slice, typed(code_.type_of(slice).element));
  }
  tokens_.expect(")");
  return start.text == "len" ? Value{int_type, {slice.parts[0]}} : slice;
}

Value ExpressionReader::named() {
  if (!tokens_.sees(Token::Kind::Word)) {
    tokens_.unexpected("an expression");
  }
  const Token word = tokens_.name();
  const Name* name = file_.scopes.find(word.text);
  tokens_.require(name != nullptr, word, "{} is not declared", word.text);
  tokens_.require(name->kind != Name::Kind::Future, word, "{} is a future, which has no value", word.text);
  if (name->kind != Name::Kind::Ghost) {
    return name->kind == Name::Kind::Type ? literal(name->id) : name->value;
  }
  tokens_.require(sees_ghosts, word, "{} is a ghost, which only an assertion can read", word.text);
  const Value value = code_.temporary(basic(file_.spec.ghosts[name->id].sort));
  code_.emit({.op = Op::Read, .results = value.home, .target = name->id});
  return {value.type, value.parts};
}

Value ExpressionReader::number() {
  const Token token = tokens_.take();
  std::int64_t value = 0;
  tokens_.require(token.text.size() == 1 || token.text[0] != '0', token, "a number is decimal, with no leading zero");
  const bool is_whole = absl::SimpleAtoi(absl::StrReplaceAll(std::string(token.text), {{"_", ""}}), &value);
  tokens_.require(is_whole && value <= largest_number, token, "this is not a whole number of at most 1<<60");
  return {int_type, {constant(value)}};
}

Value ExpressionReader::literal(TypeId type) {
  const Tokens::Nesting nesting = tokens_.nest();
  const Type shape = file_.spec.types[type];
  tokens_.require(shape.sort == Sort::Struct || shape.sort == Sort::Slice, tokens_.peek(), "there is no literal of {}",
                  shape.name);
  Value whole = code_.zero(type);
  Value offsets = whole;
  for (std::int64_t i = 0; Operand & part : offsets.parts) {
    part = constant(i++);
  }
  tokens_.expect("{");
  for (std::size_t count = 0; !tokens_.accept("}"); ++count) {
    if (shape.sort == Sort::Slice) {
      whole = code_.appended(whole, tokens_.sees("{") ? literal(shape.element) : typed(shape.element));
    } else {
      Token name = tokens_.peek();
      if (tokens_.sees(":", 1)) {
        tokens_.seek(tokens_.mark() + 2);
      } else if (count < shape.fields.size()) {
        name.text = shape.fields[count].first;
      } else {
        tokens_.refuse_at(name, fmt::format("{} has no more fields", shape.name));
      }
      const Value place = code_.field(offsets, name);
      const Value given = typed(place.type);
      for (std::size_t i = 0; i < given.parts.size(); ++i) {
        whole.parts[place.parts[i].constant] = given.parts[i];
      }
    }
    tokens_.end_item(",", "}");
  }
  return whole;
}

Value ExpressionReader::make() {
  tokens_.take();
  tokens_.expect("(");
  const Token start = tokens_.peek();
  Value made = code_.zero(file_.types.type());
  tokens_.require(code_.sort_of(made) == Sort::Chan || code_.sort_of(made) == Sort::Slice, start,
                  "make takes a channel or a slice");
  const Operand size = tokens_.accept(",") ? integer() : constant(0);
  if (code_.sort_of(made) == Sort::Slice && tokens_.accept(",")) {
    typed(int_type);
  }
  code_.insist(code_.is_at_most(constant(0), size), "the size is negative");
  if (code_.sort_of(made) == Sort::Slice) {
    made.parts[0] = size;
  } else {
    const Value channel = code_.temporary(made.type);
    code_.emit(
        {.op = Op::Make, .operands = {size}, .results = channel.home, .text = target.empty() ? "a channel" : target});
    made.parts = channel.parts;
  }
  tokens_.expect(")");
  return made;
}

Value ExpressionReader::extreme() {
  const bool is_min = tokens_.take().text == "min";
  tokens_.expect("(");
  Operand best = integer();
  while (tokens_.accept(",")) {
    const Operand other = integer();
    best = code_.calculate(is_min ? Op::Least : Op::Greatest, best, other);
  }
  tokens_.expect(")");
  return {int_type, {best}};
}

Value ExpressionReader::any() {
  tokens_.take();
  Node node{.op = Op::Any, .text = target.empty() ? "any" : target};
  if (tokens_.accept("(")) {
    std::vector<std::string> bounds;
    for (const char* closer : {",", ")"}) {
      const std::size_t mark = tokens_.mark();
      node.operands.push_back(integer());
      bounds.push_back(tokens_.text_since(mark));
      tokens_.expect(closer);
    }
    code_.insist(code_.is_at_most(node.operands[0], node.operands[1]), "the range is empty");
    file_.spec.ranges.push_back(fmt::format("{} in {}..{}", node.text, bounds[0], bounds[1]));
  }
  const Value value = code_.temporary(int_type);
  node.results = value.home;
  code_.emit({});
  code_.emit(std::move(node));
  return {int_type, value.parts};
}

}  // namespace chanwatch::futures::reader
