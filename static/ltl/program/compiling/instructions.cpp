#include "static/ltl/program/compiling/instructions.hpp"

#include <algorithm>

#include "static/ltl/program/compiling/calls.hpp"
#include "static/ltl/program/compiling/memory.hpp"
#include "static/ltl/program/compiling/slices.hpp"

namespace chanwatch::data {
namespace {

const char* feature_of(ir::Op op) {
  switch (op) {
    case ir::Op::MakeMap:
    case ir::Op::MapUpdate:
    case ir::Op::Lookup:
      return "maps are";
    case ir::Op::Range:
    case ir::Op::Next:
      return "a range over a string or a map is";
    default:
      return "this conversion is";
  }
}

Operator operator_for(ir::Operator op) {
  static_assert(static_cast<int>(Operator::ShiftRight) == static_cast<int>(ir::Operator::ShiftRight));
  return op <= ir::Operator::ShiftRight                            ? static_cast<Operator>(op)
         : op == ir::Operator::Less || op == ir::Operator::Greater ? Operator::Less
                                                                   : Operator::AtMost;
}

Range lower_binary(Builder& b, const ir::BinOp& binary) {
  const ir::TypeId type = b.at(binary.x).type;
  Range left = b.operand(binary.x);
  Range right = b.operand(binary.y);
  if (binary.op == ir::Operator::Equal || binary.op == ir::Operator::NotEqual) {
    const std::uint32_t words = b.types[type].kind == ir::TypeKind::Slice ? 1 : left.size;
    const bool may_be_open =
        !b.types.empty_pointers(type).empty() || std::ranges::count(b.types.cells(type), Cell::Boxed) != 0;
    const Range same = b.equal(left.part(0, words), right.part(0, words), b.types.empty_pointers(type), may_be_open);
    return binary.op == ir::Operator::Equal ? same : b.negate(same);
  }
  if (binary.op == ir::Operator::Greater || binary.op == ir::Operator::GreaterEqual) {
    std::swap(left, right);
  }
  const Operator op = operator_for(binary.op);
  if (b.types.is_string(type)) {
    const bool joins = op == Operator::Add;
    const Range result = b.word(joins ? Cell::String : Cell::Wide);
    b.emit({joins ? Op::TextJoin : Op::TextOrder, result, {left, right}});
    return joins ? result : b.compute(op, result, b.constant(0));
  }
  const Integer kind = b.integer_of(binary.x);
  if (op == Operator::Divide || op == Operator::Remainder) {
    b.require(right, "integer divide by zero");
  } else if ((op == Operator::ShiftLeft || op == Operator::ShiftRight) && b.integer_of(binary.y).is_signed) {
    b.require_not_negative(right, "negative shift amount");
  }
  return b.compute(op, left, right, kind);
}

Range lower_unary(Builder& b, ir::ValueId id) {
  const auto unary = as<ir::UnOp>(b.at(id));
  const Range given = b.operand(unary.x);
  return unary.op == ir::Operator::Not      ? b.negate(given)
         : unary.op == ir::Operator::Negate ? b.compute(Operator::Subtract, b.constant(0), given, b.integer_of(id))
                                            : b.compute(Operator::Xor, b.constant(-1), given, b.integer_of(id));
}

void lower_conversion(Builder& b, ir::ValueId id) {
  const ir::Value& value = b.at(id);
  const ir::ValueId x = as<ir::Conversion>(value).x;
  const ir::TypeId from = b.at(x).type;
  if (value.op == ir::Op::MakeInterface) {
    b.compiler.note_boxed(from);
    const Word is_comparable = ir::is_comparable(b.compiler.program, from) ? 1 : 0;
    b.emit({Op::Interface, b.place_of(id), {b.operand(x)}, is_comparable, 0, from}).empty_pointers =
        b.types.empty_pointers(from);
  } else if (value.op != ir::Op::Convert) {
    b.define(id, {b.operand(x)});
  } else if (b.types.integer(value.type) && b.types.integer(from)) {
    b.define(id, {b.compute(Operator::Add, b.operand(x), b.constant(0), b.integer_of(id))});
  } else {
    throw Unsupported{"a conversion of " + b.types.name(from) + " to " + b.types.name(value.type) + " is not modelled"};
  }
}

void lower_type_assertion(Builder& b, ir::ValueId id) {
  const auto assertion = as<ir::TypeAssert>(b.at(id));
  std::vector<Cell> cells = b.types.cells(assertion.asserted);
  cells.push_back(Cell::Boolean);
  const Range result = b.registers(cells);
  b.emit({.op = Op::Assert, .out = result, .in = {b.operand(assertion.x)}, .type = assertion.asserted});
  if (b.type_of(id).kind != ir::TypeKind::Tuple) {
    b.require(result.part(result.size - 1), "a type assertion failed");
  }
  b.define(id, {result.part(0, b.place_of(id).size)});
}

}  // namespace

void lower_instruction(Builder& b, ir::ValueId id) {
  const ir::Value& value = b.at(id);
  const auto select_part = [&](ir::ValueId whole, std::int32_t index) {
    b.define(id, {b.operand(whole).part(b.types.offset(b.at(whole).type, index), b.place_of(id).size)});
  };
  switch (value.op) {
    case ir::Op::Alloc:
      return lower_alloc(b, id);
    case ir::Op::Load:
      return lower_load(b, id);
    case ir::Op::Store: {
      const auto store = as<ir::Store>(value);
      const Variable* input = b.uses.input_of(id);
      return lower_store(b, store.address,
                         input != nullptr ? b.choose(*input->input, input->type) : b.operand(store.value));
    }
    case ir::Op::FieldAddr:
      return b.define(id, {address_of_field(b, id)});
    case ir::Op::IndexAddr:
      return b.define(id, {address_of_element(b, id)});
    case ir::Op::Index:
      return lower_index(b, id);
    case ir::Op::Slice:
      return lower_slice(b, id);
    case ir::Op::Field:
      return select_part(as<ir::FieldAccess>(value).base, as<ir::FieldAccess>(value).field);
    case ir::Op::Extract:
      return select_part(as<ir::Extract>(value).tuple, as<ir::Extract>(value).index);
    case ir::Op::BinOp:
      return b.define(id, {lower_binary(b, as<ir::BinOp>(value))});
    case ir::Op::UnOp:
      return b.define(id, {lower_unary(b, id)});
    case ir::Op::ChangeType:
    case ir::Op::ChangeInterface:
    case ir::Op::Convert:
    case ir::Op::MakeInterface:
      return lower_conversion(b, id);
    case ir::Op::MakeSlice: {
      const Range length = b.operand(as<ir::MakeSlice>(value).length);
      const Range capacity = b.operand(as<ir::MakeSlice>(value).capacity);
      b.require_not_negative(length, "the length of a slice is negative");
      b.require(b.compute(Operator::AtMost, length, capacity), "the length of a slice is above its capacity");
      return b.define(id, {b.allocate(b.type_of(id).elem, capacity), length, capacity});
    }
    case ir::Op::MakeChan: {
      const Range capacity = b.operand(as<ir::MakeChan>(value).capacity);
      b.require_not_negative(capacity, "the capacity of a channel is negative");
      return b.define(id, {b.allocate(b.type_of(id).elem, capacity, true)});
    }
    case ir::Op::MakeClosure:
      b.emit({Op::Closure, b.place_of(id), b.operands(as<ir::MakeClosure>(value).bindings), 0,
              b.compiler.routine_as_value(ir::function_of(b.function, id))});
      return;
    case ir::Op::TypeAssert:
      return lower_type_assertion(b, id);
    case ir::Op::Phi:
      return b.define(id, {b.content_of(id)});
    case ir::Op::Call:
    case ir::Op::Invoke:
    case ir::Op::Builtin:
      return lower_call(b, id);
    case ir::Op::Send:
    case ir::Op::Receive:
    case ir::Op::Select:
      return lower_communication(b, id);
    case ir::Op::RunDefers:
      if (b.routine.unwind != 0) {
        b.emit({Op::RunDefers});
      }
      return;
    case ir::Op::Return:
      b.emit({Op::Return, {}, b.operands(as<ir::Return>(value).results)});
      return;
    case ir::Op::Panic:
      if (value.line == 0) {  // The SSA has a string for what is a runtime.Error.
        b.require(b.constant(0), "a range function does not stop when it must");
      }
      b.emit({Op::Panic, {}, {b.operand(as<ir::Panic>(value).value)}});
      return;
    default:
      throw Unsupported{std::string(feature_of(value.op)) + " not modelled"};
  }
}

}  // namespace chanwatch::data
