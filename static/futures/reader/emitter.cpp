#include "static/futures/reader/emitter.hpp"

#include <algorithm>

namespace chanwatch::futures::reader {
namespace {

bool fits(Op op, std::int64_t left, std::int64_t right) {
  std::int64_t result = 0;
  const bool overflows = op == Op::Add        ? __builtin_add_overflow(left, right, &result)
                         : op == Op::Subtract ? __builtin_sub_overflow(left, right, &result)
                                              : op == Op::Multiply && __builtin_mul_overflow(left, right, &result);
  return !overflows && result >= -largest_number && result <= largest_number;
}

}  // namespace

void Emitter::grow(std::size_t size) {
  constexpr std::size_t largest_size = 100'000;
  size_ += size;
  if (size_ > largest_size) {
    tokens_.refuse("these futures are too large", "check fewer at once");
  }
}

NodeId Emitter::emit(Node node) {
  grow(1 + node.operands.size());
  if (is_passive && (is_action(node.op) || node.op == Op::Any)) {
    tokens_.refuse("an assertion or a change to a ghost cannot also communicate or choose",
                   "do that first, in a statement of its own");
  }
  if (node.next.empty() && node.op != Op::Select && node.op != Op::Return) {
    node.next = {here() + 1};
  }
  node.line = node.line != 0 ? node.line : line;
  future_->nodes.push_back(std::move(node));
  return here() - 1;
}

// What would be a panic in Go is an assertion here.
void Emitter::insist(Operand condition, std::string otherwise) {
  if (!condition.is_constant() || condition.constant == 0) {
    emit({.op = Op::Assert, .operands = {condition}, .text = std::move(otherwise)});
  }
}

Value Emitter::temporary(TypeId type) {
  Value value{type};
  for (const Leaf& leaf : types_[type].leaves) {
    value.home.push_back(future_->slots.size());
    value.parts.push_back({value.home.back()});
    future_->slots.push_back({leaf.sort, leaf.is_array});
  }
  size_ += value.home.size();
  return value;
}

Value Emitter::variable(Scopes& scopes, const Token& name, TypeId type) {
  Value value = temporary(type);
  for (std::size_t i = 0; i < value.home.size() && name.text != "_"; ++i) {
    future_->slots[value.home[i]].name = std::string(name.text) + types_[type].leaves[i].name;
  }
  scopes.declare(name, {.value = value});
  return value;
}

Value Emitter::converted(Value value, TypeId wanted, const Token& at) const {
  if (sort_of(value) == Sort::Nil && (types_[wanted].sort == Sort::Chan || types_[wanted].sort == Sort::Slice)) {
    return zero(wanted);
  }
  tokens_.require(value.type == wanted, at, "expected {}, but found {}", types_[wanted].name, type_of(value).name);
  return value;
}

Value Emitter::field(const Value& whole, const Token& name) const {
  std::ptrdiff_t first = 0;
  for (const auto& [known, id] : type_of(whole).fields) {
    const std::ptrdiff_t end = first + std::ssize(types_[id].leaves);
    if (known == name.text) {
      Value found{id, {whole.parts.begin() + first, whole.parts.begin() + end}, {}, whole.index};
      if (!whole.home.empty()) {
        found.home.assign(whole.home.begin() + first, whole.home.begin() + end);
      }
      return found;
    }
    first = end;
  }
  tokens_.refuse_at(name, fmt::format("{} has no field {}", type_of(whole).name, name.text));
}

// Elements go first, while the indices and values are still the old ones.
void Emitter::assign(const std::vector<Value>& targets, const std::vector<Value>& values, const Token& at) {
  Node move;
  const bool has_element = std::ranges::any_of(targets, [](const Value& target) { return target.index.has_value(); });
  for (std::size_t i = 0; i < targets.size(); ++i) {
    const Value& target = targets[i];
    if (sort_of(target) == Sort::Nil) {
      continue;
    }
    const Value value = converted(values[i], target.type, at);
    tokens_.require(target.home.size() == target.parts.size(), at, "this is not a variable");
    tokens_.require(!has_element || sort_of(target) != Sort::Slice, at,
                    "a slice and an element cannot be assigned at once");
    for (std::size_t leaf = 0; leaf < target.home.size(); ++leaf) {
      if (target.index) {
        emit({Op::Update, {{target.home[leaf]}, *target.index, value.parts[leaf]}, {target.home[leaf]}});
      } else {
        move.operands.push_back(value.parts[leaf]);
        move.results.push_back(target.home[leaf]);
      }
    }
  }
  emit(std::move(move));
}

Operand Emitter::calculate(Op op, Operand left, Operand right) {
  if (left.is_constant() && right.is_constant()) {
    return constant(compute(op, left.constant, right.constant));
  }
  const Value result = temporary(op == Op::Equal || op == Op::Less ? bool_type : int_type);
  emit({op, {left, right}, result.home});
  return result.parts[0];
}

Value Emitter::binary(const Token& op, std::string_view symbol, Value left, Value right) {
  if (symbol == "==" || symbol == "!=") {
    if (sort_of(left) == Sort::Nil) {
      left = converted(left, right.type, op);
    }
    right = converted(right, left.type, op);
    if (sort_of(left) == Sort::Slice || sort_of(left) == Sort::Struct) {
      tokens_.refuse_at(op, "slices and structs cannot be compared", "compare their lengths, elements or fields");
    }
    const Operand equal = calculate(Op::Equal, left.parts[0], right.parts[0]);
    return {bool_type, {symbol == "==" ? equal : negation(equal)}};
  }
  const Operand a = converted(left, int_type, op).parts[0];
  Operand b = converted(right, int_type, op).parts[0];
  if (symbol == "<" || symbol == ">") {
    return {bool_type, {symbol == "<" ? calculate(Op::Less, a, b) : calculate(Op::Less, b, a)}};
  }
  if (symbol == "<=" || symbol == ">=") {
    return {bool_type, {symbol == "<=" ? is_at_most(a, b) : is_at_most(b, a)}};
  }
  if (symbol == "<<") {
    tokens_.require(b.is_constant() && b.constant >= 0 && b.constant <= 60, op,
                    "a shift is by a constant from 0 to 60");
    b.constant = std::int64_t{1} << b.constant;
  }
  const Op kind = symbol == "+"   ? Op::Add
                  : symbol == "-" ? Op::Subtract
                  : symbol == "/" ? Op::Divide
                  : symbol == "%" ? Op::Remainder
                                  : Op::Multiply;
  if (kind == Op::Divide || kind == Op::Remainder) {
    tokens_.require(!b.is_constant() || b.constant != 0, op, "this divides by zero");
    insist(negation(negation(b)), "the divisor is zero");
  }
  tokens_.require(!a.is_constant() || !b.is_constant() || fits(kind, a.constant, b.constant), op,
                  "this constant is beyond 1<<60");
  return {int_type, {calculate(kind, a, b)}};
}

Value Emitter::receive(const Value& channel, const std::string& subject, const Token& at) {
  tokens_.require(sort_of(channel) == Sort::Chan, at, "{} is not a channel", subject);
  const Value message = temporary(type_of(channel).element);
  const SlotId ok = temporary(bool_type).home[0];
  Case receipt{Case::Kind::Receive, channel.parts[0], message.type, {}, message.home, ok, here() + 1, at.line, subject};
  emit({.op = Op::Select, .cases = {std::move(receipt)}});
  return {.type = message.type, .parts = message.parts, .ok = ok};
}

Value Emitter::element(const Value& slice, Operand index) {
  Value item = temporary(type_of(slice).element);
  item.index = calculate(Op::Add, slice.parts[1], index);
  for (std::size_t i = 0; i < item.home.size(); ++i) {
    emit({Op::Element, {slice.parts[first_array + i], *item.index}, {item.home[i]}});
  }
  item.home.assign(slice.home.empty() ? slice.home.end() : slice.home.begin() + first_array, slice.home.end());
  return item;
}

Value Emitter::part(const Value& slice, Operand low, Operand high) {
  std::vector<Operand> parts = slice.parts;
  parts[0] = calculate(Op::Subtract, high, low);
  parts[1] = calculate(Op::Add, slice.parts[1], low);
  const Value result = temporary(slice.type);
  emit({Op::Move, parts, result.home});

  // The composition moves the elements to the front, so that a queue has finitely many states.
  const NodeId guard = emit({Op::Ghost, {}, {}, {here() + 1, 0}});
  const Value packed = temporary(slice.type);
  emit({Op::Move, zero(slice.type).parts, packed.home});
  const NodeId head = emit({Op::Loop});
  const NodeId more = test(calculate(Op::Less, packed.parts[0], result.parts[0]));
  emit({Op::Move, appended(packed, element(result, packed.parts[0])).parts, packed.home, {head}});
  land(more, 1);
  future_->nodes[head].target = here();
  emit({Op::Move, packed.parts, result.home});
  land(guard, 1);
  return {result.type, result.parts};
}

Value Emitter::appended(const Value& slice, const Value& item) {
  const Value room = temporary(slice.type);
  const Operand end = calculate(Op::Add, slice.parts[1], slice.parts[0]);
  for (std::size_t i = 0; i < item.parts.size(); ++i) {
    emit({Op::Update, {slice.parts[first_array + i], end, item.parts[i]}, {room.home[first_array + i]}});
  }
  Value longer{slice.type, room.parts};
  longer.parts[0] = calculate(Op::Add, slice.parts[0], constant(1));
  longer.parts[1] = slice.parts[1];
  return longer;
}

}  // namespace chanwatch::futures::reader
