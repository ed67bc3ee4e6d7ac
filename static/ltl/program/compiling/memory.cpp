#include "static/ltl/program/compiling/memory.hpp"

#include "static/go/control_flow.hpp"
#include "static/ltl/program/compiling/reordering.hpp"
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

}  // namespace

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

}  // namespace chanwatch::data
