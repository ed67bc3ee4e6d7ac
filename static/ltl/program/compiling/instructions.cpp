#include <algorithm>

#include "static/go/control_flow.hpp"
#include "static/ltl/program/compiling/lowering.hpp"
#include "static/ltl/program/compiling/reordering.hpp"
#include "static/ltl/program/compiling/slices.hpp"
#include "static/ltl/program/compiling/tearing.hpp"

namespace chanwatch::data {
namespace {

// Whether its name always stands for one variable. Two closures of one function may each capture their own.
bool is_made_once(const Compiler& compiler, const ir::Function& function, ir::ValueId variable) {
  const ir::Program& program = compiler.program;
  const ir::Op op = function.values[variable].op;
  if (op == ir::Op::Alloc && &function == &program.functions[program.main]) {
    return ir::ControlFlow(function).innermost(ir::block_of(function, variable)) == nullptr;
  }
  if (op != ir::Op::Capture || function.parent == ir::none) {
    return op == ir::Op::Global;
  }
  const ir::Function& parent = program.functions[function.parent];
  const auto [maker, closure] = compiler.effects.calls().maker_of(&function - program.functions.data());
  return maker == function.parent &&
         is_made_once(compiler, parent,
                      as<ir::MakeClosure>(parent.values[closure]).bindings[variable - function.params]);
}

void request_at(Builder& b, ir::ValueId address, Instruction instruction) {
  const ir::ValueId whole = b.root(address);
  const auto named = as_if<ir::GlobalAddress>(b.at(whole));
  instruction.in.insert(instruction.in.begin(), b.operand(address));
  instruction.type = b.type_of(address).elem;
  instruction.global = named ? b.compiler.object_of_global(named->global) : 0;
  if (b.types.size(b.type_of(whole).elem) == 1 && b.types.size(instruction.type) == 1 &&
      is_made_once(b.compiler, b.function, whole)) {
    instruction.variable = b.compiler.effects.place_of(b.function, address).variable;
  }
  b.require_not_nil(instruction.in[0]);
  load_or_store(b, std::move(instruction));
}

Range checked_index(Builder& b, ir::ValueId index, Range length) {
  const Range place = b.operand(index);
  b.require(b.compute(Operator::Less, place, length, unsigned_word), "index out of range");
  return place;
}

void lower_load(Builder& b, ir::ValueId id) {
  const ir::ValueId address = as<ir::Load>(b.at(id)).address;
  if (!b.is_in_registers(address)) {
    const bool is_contended = b.uses.is_shared(address) && b.compiler.effects.may_others_write(b.function, address);
    return request_at(b, address,
                      {.op = Op::Load, .out = b.place_of(id), .number = is_contended ? others_may_write : 0});
  }
  const Range variable = b.content_of(b.root(address));
  b.emit({Op::ReadLocal, b.place_of(id), {variable, b.operand(address)}});
}

void lower_store(Builder& b, ir::ValueId address, Range value) {
  const ir::ValueId whole = b.root(address);
  // A blank field stays zero, as == ignores it.
  for (ir::ValueId part = address; part != whole; part = as<ir::Part>(b.at(part)).base) {
    if (b.at(part).op == ir::Op::FieldAddr &&
        effects::field_addressed_by(b.compiler.program, b.function, b.at(part)).name == "_") {
      return;
    }
  }
  if (!b.is_in_registers(address)) {
    return request_at(b, address, {.op = Op::Store, .in = {value}});
  }
  const ir::TypeId type = b.type_of(whole).elem;
  const Range variable = b.content_of(whole);
  Instruction& write = whole == address ? b.emit({Op::Move, variable, {value}})
                                        : b.emit({Op::WriteLocal, {}, {variable, b.operand(address), value}});
  write.assigns = as<ir::Alloc>(b.at(whole)).declared != ir::Declaration::Temporary;
  if (const ObjectId mirror = b.compiler.mirror_of(b.at(whole)); mirror != 0) {
    const Range shown = b.constant(pointer_to(mirror), Cell::Pointer);
    b.access({.op = Op::Store, .in = {shown, variable}, .type = type, .global = mirror, .access = Access::Mirror},
             b.types.cells(type));
  }
}

void lower_alloc(Builder& b, ir::ValueId id) {
  const auto alloc = as<ir::Alloc>(b.at(id));
  const ir::TypeId type = b.type_of(id).elem;
  const ObjectId mirror = b.compiler.mirror_of(b.at(id));
  if (b.is_in_registers(id)) {
    b.emit({Op::Constant, b.content_of(id)});
  } else {
    const std::string name(alloc.declared == ir::Declaration::Temporary ? "" : alloc.name);
    const std::uint32_t kind =
        b.compiler.add_kind({.type = type, .name = name, .is_watched = mirror != 0, .mirror = mirror});
    b.emit({Op::Allocate, b.place_of(id), {b.constant(1), b.constant(0)}, 0, kind});
  }
  // One that is declared with a value is never seen to be zero.
  if (const Variable* input = b.compiler.input_at(b.at(id));
      alloc.declared == ir::Declaration::Zero && input != nullptr) {
    lower_store(b, id, b.choose(*input->input, type));
  } else if (alloc.declared == ir::Declaration::Zero && mirror != 0) {
    lower_store(b, id, b.emit({Op::Constant, b.registers(b.types.cells(type))}).out);
  }
}

Range address_of_field(Builder& b, ir::ValueId id) {
  const auto part = as<ir::FieldAccess>(b.at(id));
  const Range base = b.operand(part.base);
  if (!b.is_in_registers(id)) {
    b.require_not_nil(base);
  }
  return b.offset(base, b.constant(b.types.offset(b.type_of(part.base).elem, part.field)), 1);
}

Range address_of_element(Builder& b, ir::ValueId id) {
  const auto part = as<ir::IndexAccess>(b.at(id));
  const ir::Type& type = b.type_of(part.base);
  const Range base = b.operand(part.base);
  const bool is_slice = type.kind == ir::TypeKind::Slice;
  if (!is_slice && !b.is_in_registers(part.base)) {
    b.require_not_nil(base);
  }
  const Range place = checked_index(b, part.index, is_slice ? base.part(1) : b.constant(b.types[type.elem].length));
  return b.offset(base.part(0), place, b.types.size(b.type_of(id).elem));
}

void lower_index(Builder& b, ir::ValueId id) {
  const auto part = as<ir::IndexAccess>(b.at(id));
  const Range whole = b.operand(part.base);
  if (b.types.is_string(b.at(part.base).type)) {
    const Range length = b.emit({Op::TextLength, b.word(), {whole}}).out;
    b.emit({Op::TextByte, b.place_of(id), {whole, checked_index(b, part.index, length)}});
  } else {
    const Range place = checked_index(b, part.index, b.constant(b.type_of(part.base).length));
    b.emit({Op::ReadLocal, b.place_of(id), {whole, b.offset(b.constant(0), place, b.place_of(id).size)}});
  }
}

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
