// The instructions that neither branch, call nor communicate.
#include <fmt/core.h>

#include <algorithm>
#include <bit>

#include "static/futures/executor.hpp"

namespace chanwatch::futures {
namespace {

using ir::TypeKind;
using Kind = Datum::Kind;

bool is_nil(const Datum& datum) {
  std::int64_t flag = 1;
  return datum.kind == Kind::Pointer || datum.kind == Kind::Slice
             ? datum.object == no_object
             : !datum.terms.empty() && datum.terms[0].is_numeral_i64(flag) && flag == 0;
}

void require_plain_map(const GoTypes& types, ir::TypeId type) {
  if (types[type].kind != TypeKind::Map || !types.is_plain(types[type].key) || !types.is_plain(types[type].elem)) {
    throw Obstacle{types[type].kind == TypeKind::Map ? "a map that holds references is not followed"
                                                     : "the bytes of a string are not followed"};
  }
}

}  // namespace

Datum Executor::operand(Path& path, ir::ValueId id) {
  if (id == ir::none) {
    return {};
  }
  const ir::Value& value = function_of(path).values[id];
  if (value.op == ir::Op::Const) {
    return constant_of(path, value);
  }
  if (value.op == ir::Op::Function) {
    return {.kind = Kind::Closure, .type = value.type, .function = value.numbers[0]};
  }
  if (value.op != ir::Op::Global) {
    return path.frames.back().values.at(id);
  }
  const ir::Global& global = program_.globals[value.numbers[0]];
  if (memory_.types.is_group(global.type)) {
    return vague(path, value.type, "the package variable " + global.name);
  }
  path.heap.push_back({Object::State::Wild, global.name, global.type});
  return {Kind::Pointer, global.type, {logic_.number(1)}, {}, static_cast<std::int32_t>(path.heap.size()) - 1};
}

Datum Executor::constant_of(Path& path, const ir::Value& value) {
  const std::optional<Sort> sort = memory_.types.sort(value.type);
  if (memory_.types.holds_sync(value.type)) {
    throw Obstacle{"it copies a WaitGroup or a mutex"};
  }
  if (value.texts.empty() || !sort) {
    return memory_.zero(path, value.type);
  }
  const std::string& text = value.texts[0];
  if (sort == Sort::Int && text.find_first_not_of("-0123456789") != std::string::npos) {
    return vague(path, value.type, "the constant " + text);
  }
  return memory_.scalar(value.type, sort == Sort::Int    ? logic_.number(text)
                                    : sort == Sort::Bool ? logic_.number(text == "true" ? 1 : 0)
                                                         : logic_.string(text));
}

Datum Executor::checked(Path& path, const Datum& pointer) {
  if (pointer.kind == Kind::Scalar) {
    throw Obstacle{"it copies or overwrites a WaitGroup"};
  }
  if (pointer.kind == Kind::Pointer) {
    require(path, pointer.terms[0] != 0, "panics on a nil pointer");
  }
  return pointer;
}

Datum Executor::load(Path& path, const ir::Value& value, const Datum& pointer) {
  if (memory_.types[value.type].name == "strings.Builder") {
    throw Obstacle{"it copies a strings.Builder, which can then panic"};
  }
  Datum read = memory_.load(path, pointer);
  if (read.kind == Kind::Opaque && surroundings_.is_never_nil(function_of(path), value.operands[0])) {
    set(read.terms[0], logic_.number(1));
  }
  const auto id = static_cast<ir::ValueId>(&value - function_of(path).values.data());
  if (path.heap[pointer.object].state == Object::State::Wild ||
      !surroundings_.is_read_in_open_order(path.frames.back().function, id)) {
    return read;
  }
  const std::string doubt = "whether a read comes before or after a call in its statement, which Go leaves open";
  if (!memory_.types.is_plain(value.type)) {
    throw Obstacle{"what it does depends on " + doubt};
  }
  return vague(path, value.type, doubt);
}

Datum Executor::evaluate(Path& path, const ir::Value& value, const std::vector<Datum>& operands) {
  const GoTypes& types = memory_.types;
  switch (value.op) {
    case ir::Op::Alloc:
      return memory_.allocate(path, types[value.type].elem, value.texts.empty() ? "" : value.texts[0]);
    case ir::Op::BinOp:
      return binary(path, value, operands[0], operands[1]);
    case ir::Op::UnOp:
      return unary(path, value, operands[0]);
    case ir::Op::ChangeInterface:
      return operands[0];
    case ir::Op::ChangeType:
    case ir::Op::Convert:
      return convert(path, value, operands[0]);
    case ir::Op::Extract:
    case ir::Op::Field:
      if (operands[0].kind != Kind::Tuple) {
        throw Obstacle{"it uses a field of a library's struct"};
      }
      return operands[0].parts[value.numbers[0]];
    case ir::Op::FieldAddr:
      return memory_.field_address(path, checked(path, operands[0]), value.numbers[0]);
    case ir::Op::Index:
    case ir::Op::IndexAddr: {
      if (operands[0].kind != Kind::Slice) {
        throw Obstacle{"the elements of this string, slice or array are not followed"};
      }
      const expr& index = memory_.term_of(operands[1]);
      require(path, index >= 0 && index < operands[0].terms[1], "panics on an index out of range");
      const Datum address = memory_.element_address(operands[0], index);
      return value.op == ir::Op::Index ? memory_.load(path, address) : address;
    }
    case ir::Op::Load:
      return load(path, value, checked(path, operands[0]));
    case ir::Op::Store:
      memory_.store(path, checked(path, operands[0]), operands[1]);
      return {};
    case ir::Op::MakeClosure: {
      Datum closure = operands[0];
      closure.parts.assign(operands.begin() + 1, operands.end());
      return closure;
    }
    case ir::Op::MakeInterface:
      return {Kind::Boxed, function_of(path).values[value.operands[0]].type, {}, operands};
    case ir::Op::MakeSlice: {
      const expr& length = memory_.term_of(operands[0]);
      require(path, length >= 0 && length <= memory_.term_of(operands[1]), "panics on the size of a slice");
      return memory_.make_slice(path, types[value.type].elem, length);
    }
    case ir::Op::Slice:
      return slice(path, value, operands);
    case ir::Op::TypeAssert:
      return assert_type(path, value, operands[0]);
    case ir::Op::MakeMap:
    case ir::Op::MapUpdate:
    case ir::Op::Lookup:
    case ir::Op::Range:
    case ir::Op::Next:
      return use_map(path, value, operands);
    default:
      throw Obstacle{"this conversion is not followed"};
  }
}

// As Go wraps it. Mostly it cannot overflow, and then the term stays linear.
Datum Executor::wrapped(Path& path, ir::TypeId type, const expr& exact) {
  const expr fits = memory_.in_range(exact, type);
  if (logic_.must(path, fits)) {
    return memory_.scalar(type, exact);
  }
  const Width width = *memory_.types.width(type);
  const expr span = logic_.power_of_two(width.bits);
  const expr shift = width.is_signed ? logic_.power_of_two(width.bits - 1) : logic_.number(0);
  return memory_.scalar(type, z3::ite(fits, exact, z3::mod(exact + shift, span) - shift));
}

expr Executor::equality(Path& path, const Datum& left, const Datum& right) {
  if (left.kind == Kind::Scalar && right.kind == Kind::Scalar) {
    return left.terms[0] == right.terms[0];
  }
  if (left.kind == Kind::Tuple && right.kind == Kind::Tuple) {
    std::vector<expr> fields;
    for (std::size_t i = 0; i < left.parts.size(); ++i) {
      if (memory_.types[left.type].fields[i].name != "_") {
        fields.push_back(equality(path, left.parts[i], right.parts[i]));
      }
    }
    return logic_.all(fields);
  }
  const auto is_reference = [&](const Datum& datum) {
    const TypeKind kind = memory_.types[datum.type].kind;
    return datum.kind != Kind::Opaque ||
           (kind != TypeKind::Basic && kind != TypeKind::Struct && kind != TypeKind::Array);
  };
  if (is_reference(left) && is_reference(right) && (is_nil(left) || is_nil(right))) {
    const Datum& other = is_nil(left) ? right : left;
    if (other.kind == Kind::Pointer || other.kind == Kind::Opaque) {
      return other.terms[0] == 0;
    }
    if (other.kind != Kind::Slice || is_nil(other)) {
      return logic_.always(other.kind == Kind::Slice);
    }
  } else if (left.kind == Kind::Boxed || right.kind == Kind::Boxed ||
             (left.kind == Kind::Opaque && !memory_.types.is_plain(left.type))) {
    throw Obstacle{"it compares values that may hold interfaces, which can panic"};
  }
  return logic_.fresh(false, "a comparison of pointers, slices or floats") != 0;
}

Datum Executor::binary(Path& path, const ir::Value& value, const Datum& left, const Datum& right) {
  const std::string& op = value.texts[0];
  if (op == "==" || op == "!=") {
    const expr equal = equality(path, left, right);
    return memory_.scalar(value.type, logic_.flag(op == "==" ? equal : !equal));
  }
  if (!memory_.types.width(left.type)) {
    return vague(path, value.type, "an operation on strings or floats");
  }
  const expr& a = memory_.term_of(left);
  const expr& b = memory_.term_of(right);
  if (op == "<" || op == "<=" || op == ">" || op == ">=") {
    return memory_.scalar(value.type, logic_.flag(op == "<"    ? a < b
                                                  : op == "<=" ? a <= b
                                                  : op == ">"  ? a > b
                                                               : a >= b));
  }
  if (op == "+" || op == "-" || op == "*") {
    return wrapped(path, value.type, op == "+" ? a + b : op == "-" ? a - b : a * b);
  }
  if (op != "/" && op != "%") {
    return bitwise(path, value, a, b);
  }
  require(path, b != 0, "panics on a division by zero");
  return op == "/" ? wrapped(path, value.type, quotient(a, b)) : memory_.scalar(value.type, remainder(a, b));
}

Datum Executor::bitwise(Path& path, const ir::Value& value, const expr& left, const expr& right) {
  const std::string& op = value.texts[0];
  std::uint64_t amount = 0;
  const bool is_fixed = right.is_numeral_u64(amount);
  if (op == "<<" || op == ">>") {
    require(path, right >= 0, "panics on a negative shift");
    if (is_fixed && amount <= 64) {
      const expr factor = logic_.power_of_two(static_cast<int>(amount));
      return wrapped(path, value.type, op == "<<" ? left * factor : left / factor);
    }
  } else if (op == "&" && is_fixed && std::has_single_bit(amount + 1)) {
    return memory_.scalar(value.type, z3::mod(left, right + 1));
  }
  return vague(path, value.type, fmt::format("the operator {}", op));
}

Datum Executor::unary(Path& path, const ir::Value& value, const Datum& given) {
  if (given.kind != Kind::Scalar) {
    return vague(path, value.type, "an operation on floats");
  }
  const expr& term = given.terms[0];
  return value.texts[0] == "!" ? memory_.scalar(value.type, logic_.flag(term == 0))
                               : wrapped(path, value.type, value.texts[0] == "-" ? -term : -term - 1);
}

Datum Executor::convert(Path& path, const ir::Value& value, Datum given) {
  const GoTypes& types = memory_.types;
  const ir::TypeId source = function_of(path).values[value.operands[0]].type;
  const ir::Type& from = types[source];
  const ir::Type& to = types[value.type];
  if (types.width(source) && types.width(value.type)) {
    return wrapped(path, value.type, memory_.term_of(given));
  }
  if (value.op == ir::Op::Convert && (from.kind == TypeKind::Basic || from.kind == TypeKind::Slice) &&
      (to.kind == TypeKind::Basic || to.kind == TypeKind::Slice)) {
    return memory_.any(path, value.type, {"a conversion of a float or a string", Object::State::Own});
  }
  // Memory is told apart by its type, and a WaitGroup or a library's struct by its name.
  const bool keeps_layout =
      to.kind == TypeKind::Pointer || to.kind == TypeKind::Slice
          ? from.elem == to.elem
          : to.kind != TypeKind::Struct || (!types.is_library_struct(source) && !types.is_library_struct(value.type));
  if (value.op == ir::Op::Convert || !keeps_layout) {
    throw Obstacle{fmt::format("this conversion to {} is not followed", types.name(value.type))};
  }
  if (given.kind != Kind::Pointer && given.kind != Kind::Slice && given.kind != Kind::Boxed) {
    given.type = value.type;
  }
  return given;
}

Datum Executor::slice(Path& path, const ir::Value& value, const std::vector<Datum>& operands) {
  Datum part = operands[0];
  if (part.kind != Kind::Slice) {
    throw Obstacle{"a part of this string or array is not followed"};
  }
  const auto bound = [&](std::size_t index, const expr& otherwise) {
    return value.operands[index] == ir::none ? otherwise : memory_.term_of(operands[index]);
  };
  const expr low = bound(1, logic_.number(0));
  const expr high = bound(2, part.terms[1]);
  const expr most = bound(3, high);
  if (!logic_.must(path, most <= part.terms[1])) {
    throw Obstacle{"it may extend a slice into its capacity, which is not followed"};
  }
  require(path, low >= 0 && low <= high && high <= most, "panics on the bounds of a slice");
  set(part.terms[0], (part.terms[0] + low).simplify());
  set(part.terms[1], (high - low).simplify());
  return part;
}

// A map of plain values is allowed, and what it holds is forgotten.
Datum Executor::use_map(Path& path, const ir::Value& value, const std::vector<Datum>& operands) {
  const GoTypes& types = memory_.types;
  const ir::TypeId type = value.op == ir::Op::MakeMap ? value.type : operands[0].type;
  if (types[type].kind != TypeKind::Map && value.op != ir::Op::Lookup) {
    return value.op == ir::Op::Next ? vague(path, value.type, "what a string holds") : operands[0];
  }
  require_plain_map(types, type);
  if (value.op == ir::Op::MakeMap) {
    return memory_.opaque(type, logic_.number(1), true);
  }
  if (value.op == ir::Op::MapUpdate) {
    change_map(operands[0]);
    require(path, operands[0].terms[0] != 0, "panics on a nil map");
  }
  return value.op == ir::Op::Lookup || value.op == ir::Op::Next ? vague(path, value.type, "what a map holds")
                                                                : operands[0];
}

void Executor::change_map(const Datum& map) const {
  require_plain_map(memory_.types, map.type);
  if (!map.is_harmless) {
    throw Obstacle{"it writes to a map that other goroutines may use"};
  }
}

Datum Executor::assert_type(Path& path, const ir::Value& value, const Datum& given) {
  const ir::TypeId wanted = value.numbers[0];
  if (given.kind != Kind::Boxed || memory_.types[wanted].kind == TypeKind::Interface) {
    throw Obstacle{"the dynamic type of this interface is not followed"};
  }
  const bool fits = given.type == wanted;
  if (value.type == wanted) {
    require(path, logic_.always(fits), "panics on a type assertion");
    return given.parts[0];
  }
  return {Kind::Tuple,
          value.type,
          {},
          {fits ? given.parts[0] : memory_.zero(path, wanted),
           memory_.scalar(memory_.types[value.type].fields[1].type, logic_.number(fits ? 1 : 0))}};
}

}  // namespace chanwatch::futures
