#include "static/futures/conformance/evaluator.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <bit>

#include "static/go/data_flow.hpp"

namespace chanwatch::futures {
namespace {

using ir::Operator;
using ir::TypeKind;
using Kind = Datum::Kind;

bool is_known_nil(const Datum& datum) {
  std::int64_t flag = 1;
  return datum.kind == Kind::Pointer || datum.kind == Kind::Slice
             ? datum.object == no_object
             : !datum.terms.empty() && datum.terms[0].is_numeral_i64(flag) && flag == 0;
}

void require_plain_map(const GoTypes& types, ir::TypeId type) {
  if (types[type].kind != TypeKind::Map || !types.is_plain(types[type].key) || !types.is_plain(types[type].elem)) {
    throw Unsupported{types[type].kind == TypeKind::Map ? "a map that holds references is not followed"
                                                        : "the bytes of a string are not followed"};
  }
}

}  // namespace

Datum Evaluator::operand(Path& path, ir::ValueId id) {
  if (id == ir::none) {
    return {};
  }
  const ir::Value& value = context_.function_of(path).values[id];
  if (value.op == ir::Op::Const) {
    return constant_of(path, value);
  }
  if (const auto named = ir::as_if<ir::FunctionValue>(value)) {
    return {.kind = Kind::Closure, .type = value.type, .function = named->function};
  }
  if (value.op != ir::Op::Global) {
    return path.frames.back().values.at(id);
  }
  const ir::Global& global = context_.program.globals[ir::as<ir::GlobalAddress>(value).global];
  if (types_.is_group(global.type)) {
    return memory_.unknown(path, value.type, "the package variable " + global.name);
  }
  const std::int32_t object = add_object(path, {Object::State::Exposed, global.name, global.type});
  return {Kind::Pointer, global.type, {logic_.number(1)}, {}, object};
}

std::vector<Datum> Evaluator::operands(Path& path, std::span<const ir::ValueId> ids) {
  std::vector<Datum> all;
  std::ranges::transform(ids, std::back_inserter(all), [&](ir::ValueId id) { return operand(path, id); });
  return all;
}

Datum Evaluator::constant_of(Path& path, const ir::Value& value) {
  const std::optional<Sort> sort = types_.sort(value.type);
  if (types_.holds_sync(value.type)) {
    throw Unsupported{"it copies a WaitGroup or a mutex"};
  }
  if (ir::is_nil(value) || !sort) {
    return memory_.zero(path, value.type);
  }
  const std::string text(ir::as<ir::Const>(value).text);
  if (sort == Sort::Int && text.find_first_not_of("-0123456789") != std::string::npos) {
    return memory_.unknown(path, value.type, "the constant " + text);
  }
  return memory_.scalar(value.type, sort == Sort::Int ? logic_.number(text)
                                    : sort == Sort::Bool
                                        ? logic_.number(ir::as<ir::Const>(value).boolean() == true ? 1 : 0)
                                        : logic_.string(text));
}

Datum Evaluator::load(Path& path, ir::ValueId id, const Datum& pointer) {
  const ir::Value& value = context_.function_of(path).values[id];
  if (types_.library_type(value.type) == stdlib::Type::StringBuilder) {
    throw Unsupported{"it copies a strings.Builder, which can then panic"};
  }
  Datum read = memory_.load(path, pointer);
  if (read.kind == Kind::Opaque &&
      context_.environment.is_never_nil(context_.function_of(path), ir::as<ir::Load>(value).address)) {
    set(read.terms[0], logic_.number(1));
  }
  if (path.heap[pointer.object].state == Object::State::Exposed ||
      !context_.environment.is_read_in_open_order(path.frames.back().function, id)) {
    return read;
  }
  const std::string doubt = "whether a read comes before or after a call in its statement, which Go leaves open";
  if (!types_.is_plain(value.type)) {
    throw Unsupported{"what it does depends on " + doubt};
  }
  return memory_.unknown(path, value.type, doubt);
}

Datum Evaluator::evaluate(Path& path, ir::ValueId id) {
  const ir::Function& function = context_.function_of(path);
  const ir::Value& value = function.values[id];
  Operands given;
  for (const ir::Use use : ir::uses_in(value)) {
    given.emplace(use.value, operand(path, use.value));
  }
  const auto field_of = [](const Datum& whole, std::int32_t field) {
    if (whole.kind != Kind::Tuple) {
      throw Unsupported{"it uses a field of a library's struct"};
    }
    return whole.parts[field];
  };
  switch (value.op) {
    case ir::Op::Alloc:
      return memory_.allocate(path, types_[value.type].elem, std::string(ir::as<ir::Alloc>(value).name));
    case ir::Op::BinOp: {
      const auto operation = ir::as<ir::BinOp>(value);
      return binary(path, value.type, operation.op, given[operation.x], given[operation.y]);
    }
    case ir::Op::UnOp:
      return unary(path, value, given[ir::as<ir::UnOp>(value).x]);
    case ir::Op::ChangeInterface:
      return given[ir::as<ir::Conversion>(value).x];
    case ir::Op::ChangeType:
    case ir::Op::Convert:
      return convert(path, value, given[ir::as<ir::Conversion>(value).x]);
    case ir::Op::Extract:
      return field_of(given[ir::as<ir::Extract>(value).tuple], ir::as<ir::Extract>(value).index);
    case ir::Op::Field:
    case ir::Op::FieldAddr: {
      const auto access = ir::as<ir::FieldAccess>(value);
      return value.op == ir::Op::Field
                 ? field_of(given[access.base], access.field)
                 : memory_.field_address(path, obligations_.checked(path, given[access.base]), access.field);
    }
    case ir::Op::Index:
    case ir::Op::IndexAddr: {
      const Datum& whole = given[ir::as<ir::IndexAccess>(value).base];
      if (whole.kind != Kind::Slice) {
        throw Unsupported{"the elements of this string, slice or array are not followed"};
      }
      const expr& index = memory_.term_of(given[ir::as<ir::IndexAccess>(value).index]);
      obligations_.require(path, index >= 0 && index < whole.terms[1], "panics on an index out of range");
      const Datum address = memory_.element_address(whole, index);
      return value.op == ir::Op::Index ? memory_.load(path, address) : address;
    }
    case ir::Op::Load:
      return load(path, id, obligations_.checked(path, given[ir::as<ir::Load>(value).address]));
    case ir::Op::Store: {
      const auto store = ir::as<ir::Store>(value);
      memory_.store(path, obligations_.checked(path, given[store.address]), given[store.value]);
      return {};
    }
    case ir::Op::MakeClosure: {
      Datum closure = given[ir::as<ir::MakeClosure>(value).function];
      for (const ir::ValueId binding : ir::as<ir::MakeClosure>(value).bindings) {
        closure.parts.push_back(given[binding]);
      }
      return closure;
    }
    case ir::Op::MakeInterface: {
      const ir::ValueId held = ir::as<ir::Conversion>(value).x;
      return {Kind::Boxed, function.values[held].type, {}, {given[held]}};
    }
    case ir::Op::MakeSlice: {
      const auto made = ir::as<ir::MakeSlice>(value);
      const expr& length = memory_.term_of(given[made.length]);
      obligations_.require(path, length >= 0 && length <= memory_.term_of(given[made.capacity]),
                           "panics on the size of a slice");
      return memory_.make_slice(path, types_[value.type].elem, length);
    }
    case ir::Op::Slice:
      return slice(path, ir::as<ir::Slice>(value), given);
    case ir::Op::TypeAssert:
      return assert_type(path, value, given[ir::as<ir::TypeAssert>(value).x]);
    case ir::Op::MakeMap:
      require_plain_map(types_, value.type);
      return memory_.opaque(value.type, logic_.number(1), true);
    case ir::Op::MapUpdate: {
      const Datum& map = given[ir::as<ir::MapUpdate>(value).map];
      change_map(map);
      obligations_.require(path, map.terms[0] != 0, "panics on a nil map");
      return {};
    }
    case ir::Op::Lookup:
      return read_map(path, value, given[ir::as<ir::IndexAccess>(value).base]);
    case ir::Op::Range:
      return read_map(path, value, given[ir::as<ir::Range>(value).collection]);
    case ir::Op::Next:
      return read_map(path, value, given[ir::as<ir::Next>(value).range]);
    default:
      throw Unsupported{"this conversion is not followed"};
  }
}

// As Go wraps it. Mostly it cannot overflow, and then the term stays linear.
Datum Evaluator::wrapped(Path& path, ir::TypeId type, const expr& exact) {
  const expr fits = memory_.in_range(exact, type);
  if (logic_.must(path, fits)) {
    return memory_.scalar(type, exact);
  }
  const ir::Scalar width = types_.scalar(type);
  const expr span = logic_.power_of_two(width.bits);
  const expr shift = width.is_signed ? logic_.power_of_two(width.bits - 1) : logic_.number(0);
  return memory_.scalar(type, z3::ite(fits, exact, z3::mod(exact + shift, span) - shift));
}

expr Evaluator::equality(Path& path, const Datum& left, const Datum& right) {
  if (left.kind == Kind::Scalar && right.kind == Kind::Scalar) {
    return left.terms[0] == right.terms[0];
  }
  if (left.kind == Kind::Tuple && right.kind == Kind::Tuple) {
    std::vector<expr> fields;
    for (std::size_t i = 0; i < left.parts.size(); ++i) {
      if (types_[left.type].fields[i].name != "_") {
        fields.push_back(equality(path, left.parts[i], right.parts[i]));
      }
    }
    return logic_.all(fields);
  }
  const auto is_reference = [&](const Datum& datum) {
    const TypeKind kind = types_[datum.type].kind;
    return datum.kind != Kind::Opaque ||
           (kind != TypeKind::Basic && kind != TypeKind::Struct && kind != TypeKind::Array);
  };
  if (is_reference(left) && is_reference(right) && (is_known_nil(left) || is_known_nil(right))) {
    const Datum& other = is_known_nil(left) ? right : left;
    if (other.kind == Kind::Pointer || other.kind == Kind::Opaque) {
      return other.terms[0] == 0;
    }
    if (other.kind != Kind::Slice || is_known_nil(other)) {
      return logic_.always(other.kind == Kind::Slice);
    }
  } else if (left.kind == Kind::Boxed || right.kind == Kind::Boxed ||
             (left.kind == Kind::Opaque && !types_.is_plain(left.type))) {
    throw Unsupported{"it compares values that may hold interfaces, which can panic"};
  }
  return logic_.fresh(false, "a comparison of pointers, slices or floats") != 0;
}

Datum Evaluator::binary(Path& path, ir::TypeId type, Operator op, const Datum& left, const Datum& right) {
  if (op == Operator::Equal || op == Operator::NotEqual) {
    const expr equal = equality(path, left, right);
    return memory_.scalar(type, logic_.flag(op == Operator::Equal ? equal : !equal));
  }
  if (!types_.is_integer(left.type)) {
    return memory_.unknown(path, type, "an operation on strings or floats");
  }
  const expr& a = memory_.term_of(left);
  const expr& b = memory_.term_of(right);
  if (ir::is_comparison(op)) {
    return memory_.scalar(type, logic_.flag(op == Operator::Less        ? a < b
                                            : op == Operator::LessEqual ? a <= b
                                            : op == Operator::Greater   ? a > b
                                                                        : a >= b));
  }
  if (op == Operator::Add || op == Operator::Subtract || op == Operator::Multiply) {
    return wrapped(path, type, op == Operator::Add ? a + b : op == Operator::Subtract ? a - b : a * b);
  }
  if (op != Operator::Divide && op != Operator::Remainder) {
    return bitwise(path, type, op, a, b);
  }
  obligations_.require(path, b != 0, "panics on a division by zero");
  return op == Operator::Divide ? wrapped(path, type, quotient(a, b)) : memory_.scalar(type, remainder(a, b));
}

Datum Evaluator::bitwise(Path& path, ir::TypeId type, Operator op, const expr& left, const expr& right) {
  std::uint64_t amount = 0;
  const bool is_fixed = right.is_numeral_u64(amount);
  if (op == Operator::ShiftLeft || op == Operator::ShiftRight) {
    obligations_.require(path, right >= 0, "panics on a negative shift");
    if (is_fixed && amount <= 64) {
      const expr factor = logic_.power_of_two(static_cast<int>(amount));
      return wrapped(path, type, op == Operator::ShiftLeft ? left * factor : left / factor);
    }
  } else if (op == Operator::And && is_fixed && std::has_single_bit(amount + 1)) {
    return memory_.scalar(type, z3::mod(left, right + 1));
  }
  return memory_.unknown(path, type, fmt::format("the operator {}", ir::spelling(op)));
}

Datum Evaluator::unary(Path& path, const ir::Value& value, const Datum& given) {
  if (given.kind != Kind::Scalar) {
    return memory_.unknown(path, value.type, "an operation on floats");
  }
  const expr& term = given.terms[0];
  const Operator op = ir::as<ir::UnOp>(value).op;
  return op == Operator::Not ? memory_.scalar(value.type, logic_.flag(term == 0))
                             : wrapped(path, value.type, op == Operator::Negate ? -term : -term - 1);
}

Datum Evaluator::convert(Path& path, const ir::Value& value, Datum given) {
  const ir::TypeId source = context_.function_of(path).values[ir::as<ir::Conversion>(value).x].type;
  const ir::Type& from = types_[source];
  const ir::Type& to = types_[value.type];
  if (types_.is_integer(source) && types_.is_integer(value.type)) {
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
          : to.kind != TypeKind::Struct || (!types_.is_library_struct(source) && !types_.is_library_struct(value.type));
  if (value.op == ir::Op::Convert || !keeps_layout) {
    throw Unsupported{fmt::format("this conversion to {} is not followed", types_.name(value.type))};
  }
  if (given.kind != Kind::Pointer && given.kind != Kind::Slice && given.kind != Kind::Boxed) {
    given.type = value.type;
  }
  return given;
}

Datum Evaluator::slice(Path& path, const ir::Slice& bounds, const Operands& given) {
  Datum part = given.at(bounds.base);
  if (part.kind != Kind::Slice) {
    throw Unsupported{"a part of this string or array is not followed"};
  }
  const auto bound = [&](ir::ValueId id, const expr& otherwise) {
    return id == ir::none ? otherwise : memory_.term_of(given.at(id));
  };
  const expr low = bound(bounds.low, logic_.number(0));
  const expr high = bound(bounds.high, part.terms[1]);
  const expr most = bound(bounds.max, high);
  if (!logic_.must(path, most <= part.terms[1])) {
    throw Unsupported{"it may extend a slice into its capacity, which is not followed"};
  }
  obligations_.require(path, low >= 0 && low <= high && high <= most, "panics on the bounds of a slice");
  set(part.terms[0], (part.terms[0] + low).simplify());
  set(part.terms[1], (high - low).simplify());
  return part;
}

// A map of plain values is allowed, and what it holds is forgotten.
Datum Evaluator::read_map(Path& path, const ir::Value& value, const Datum& map) {
  const bool ranges_over_string = types_[map.type].kind != TypeKind::Map && value.op != ir::Op::Lookup;
  if (!ranges_over_string) {
    require_plain_map(types_, map.type);
  }
  return value.op == ir::Op::Range
             ? map
             : memory_.unknown(path, value.type, ranges_over_string ? "what a string holds" : "what a map holds");
}

void Evaluator::change_map(const Datum& map) const {
  require_plain_map(types_, map.type);
  if (!map.is_harmless) {
    throw Unsupported{"it writes to a map that other goroutines may use"};
  }
}

Datum Evaluator::assert_type(Path& path, const ir::Value& value, const Datum& given) {
  const ir::TypeId wanted = ir::as<ir::TypeAssert>(value).asserted;
  if (given.kind != Kind::Boxed || types_[wanted].kind == TypeKind::Interface) {
    throw Unsupported{"the dynamic type of this interface is not followed"};
  }
  const bool fits = given.type == wanted;
  if (value.type == wanted) {
    obligations_.require(path, logic_.always(fits), "panics on a type assertion");
    return given.parts[0];
  }
  return {Kind::Tuple,
          value.type,
          {},
          {fits ? given.parts[0] : memory_.zero(path, wanted),
           memory_.scalar(types_[value.type].fields[1].type, logic_.number(fits ? 1 : 0))}};
}

}  // namespace chanwatch::futures
