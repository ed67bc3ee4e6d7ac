#include <algorithm>

#include "static/ltl/program/compiling/lowering.hpp"
#include "static/ltl/program/compiling/reordering.hpp"
#include "static/termination/loops.hpp"

namespace chanwatch::data {
namespace {

// Whether its name always stands for one variable. Two closures of one function may each capture their own.
bool is_made_once(const ir::Program& program, const ir::Function& function, ir::ValueId variable) {
  const ir::Value& value = function.values[variable];
  if (value.op == ir::Op::Alloc && &function == &program.functions[program.main]) {
    const termination::LoopNest nest(function);
    return nest.innermost(nest.block_of(variable)) == nullptr;
  }
  if (value.op != ir::Op::Capture || function.parent == ir::none) {
    return value.op == ir::Op::Global;
  }
  const ir::Function& parent = program.functions[function.parent];
  const auto closure = std::ranges::find_if(parent.values, [&](const ir::Value& each) {
    return each.op == ir::Op::MakeClosure &&
           &program.functions[parent.values[each.operands[0]].numbers[0]] == &function;
  });
  return closure != parent.values.end() &&
         is_made_once(program, parent, closure->operands[1 + variable - function.params]);
}

}  // namespace

bool Lowering::is_in_registers(ir::ValueId address) const {
  const ir::ValueId root = root_of(compiler_.program, function_, address);
  return at(root).op == ir::Op::Alloc && !uses_->escapes(root);
}

Range Lowering::content_of(ir::ValueId id) {
  if (!contents_.contains(id)) {
    const ir::TypeId type = at(id).op == ir::Op::Phi ? at(id).type : types_[at(id).type].elem;
    contents_.emplace(id, registers(types_.cells(type)));
  }
  return contents_[id];
}

void Lowering::declare(ir::ValueId id) {
  const ir::Value& value = at(id);
  const ir::TypeId type = types_[value.type].elem;
  const Declared declared = declaration_of(value);
  const ObjectId mirror = compiler_.mirror_of(value);
  if (is_in_registers(id)) {
    emit({Op::Constant, content_of(id)});
  } else {
    const std::string name = declared == Declared::Temporary ? "" : value.texts[0];
    const std::uint32_t kind =
        compiler_.add_kind({.type = type, .name = name, .is_watched = mirror != 0, .mirror = mirror});
    emit({Op::Allocate, place_of(id), {constant(1), constant(0)}, 0, kind});
  }
  // One that is declared with a value is never seen to be zero.
  if (const Variable* input = compiler_.input_at(value); declared == Declared::Zero && input != nullptr) {
    store(id, choose(*input->input, type));
  } else if (declared == Declared::Zero && mirror != 0) {
    store(id, emit({Op::Constant, registers(types_.cells(type))}).out);
  }
}

void Lowering::request(Instruction instruction, ir::ValueId address) {
  const ir::Value& root = at(root_of(compiler_.program, function_, address));
  instruction.in.insert(instruction.in.begin(), operand(address));
  instruction.type = types_[at(address).type].elem;
  instruction.global = root.op == ir::Op::Global ? compiler_.object_of_global(root.numbers[0]) : 0;
  if (types_.size(types_[root.type].elem) == 1 && types_.size(instruction.type) == 1 &&
      is_made_once(compiler_.program, function_, root_of(compiler_.program, function_, address))) {
    instruction.variable = compiler_.effects.place_of(function_, address).variable;
  }
  require_not_nil(instruction.in[0]);
  load_or_store(std::move(instruction));
}

void Lowering::load(ir::ValueId id) {
  const ir::ValueId address = at(id).operands[0];
  const ir::ValueId root = root_of(compiler_.program, function_, address);
  if (!is_in_registers(address)) {
    const bool is_contended = uses_->is_shared(address) && compiler_.effects.may_others_write(function_, address);
    return request({.op = Op::Load, .out = place_of(id), .number = is_contended ? others_may_write : 0}, address);
  }
  const Range variable = content_of(root);
  emit({Op::ReadLocal, place_of(id), {variable, operand(address)}});
}

void Lowering::store(ir::ValueId address, Range value) {
  const ir::ValueId root = root_of(compiler_.program, function_, address);
  // A blank field stays zero, as == ignores it.
  for (ir::ValueId part = address; part != root; part = at(part).operands[0]) {
    if (const ir::Value& step = at(part);
        step.op == ir::Op::FieldAddr && types_[types_[type_of(step, 0)].elem].fields[step.numbers[0]].name == "_") {
      return;
    }
  }
  if (!is_in_registers(address)) {
    return request({.op = Op::Store, .in = {value}}, address);
  }
  const ir::TypeId type = types_[at(root).type].elem;
  const Range variable = content_of(root);
  Instruction& write = root == address ? emit({Op::Move, variable, {value}})
                                       : emit({Op::WriteLocal, {}, {variable, operand(address), value}});
  write.assigns = declaration_of(at(root)) != Declared::Temporary;
  if (const ObjectId mirror = compiler_.mirror_of(at(root)); mirror != 0) {
    access({.op = Op::Store,
            .in = {constant(pointer_to(mirror), Cell::Pointer), variable},
            .type = type,
            .global = mirror,
            .access = Access::Mirror},
           types_.cells(type));
  }
}

Range Lowering::checked_index(const ir::Value& value, Range length) {
  const Range place = operand(value, 1);
  require(compute(Operator::Less, place, length, unsigned_word), "index out of range");
  return place;
}

void Lowering::index(ir::ValueId id) {
  const ir::Value& value = at(id);
  const Range whole = operand(value, 0);
  if (types_.is_string(type_of(value, 0))) {
    const Range length = emit({Op::TextLength, word(), {whole}}).out;
    emit({Op::TextByte, place_of(id), {whole, checked_index(value, length)}});
  } else {
    const Range place = checked_index(value, constant(types_[type_of(value, 0)].length));
    emit({Op::ReadLocal, place_of(id), {whole, offset(constant(0), place, place_of(id).size)}});
  }
}

Range Lowering::address_of_element(const ir::Value& value) {
  const ir::Type& type = types_[type_of(value, 0)];
  const Range base = operand(value, 0);
  const bool is_slice = type.kind == ir::TypeKind::Slice;
  if (!is_slice && !is_in_registers(value.operands[0])) {
    require_not_nil(base);
  }
  const Range place = checked_index(value, is_slice ? base.part(1) : constant(types_[type.elem].length));
  return offset(base.part(0), place, types_.size(types_[value.type].elem));
}

void Lowering::slice(ir::ValueId id) {
  const ir::Value& value = at(id);
  const ir::Type& type = types_[type_of(value, 0)];
  const Range base = operand(value, 0);
  const bool is_string = type.kind == ir::TypeKind::Basic;
  const bool is_slice = type.kind == ir::TypeKind::Slice;
  if (type.kind == ir::TypeKind::Pointer) {
    require_not_nil(base);
  }
  const Range length = is_string  ? emit({Op::TextLength, word(), {base}}).out
                       : is_slice ? base.part(1)
                                  : constant(types_[type.elem].length);
  const Range capacity = is_slice ? base.part(2) : length;
  const auto bound = [&](std::size_t i, Range usual) {
    return value.operands[i] == ir::none ? usual : operand(value, i);
  };
  const Range low = bound(1, constant(0));
  const Range high = bound(2, length);
  const Range most = bound(3, capacity);
  if (is_slice && value.operands[2] != ir::none) {
    require_capacity(base, value.operands[3] == ir::none ? high : most);
  }
  for (const auto& [less, more] : {std::pair{most, capacity}, {high, most}, {low, high}}) {
    require(compute(Operator::AtMost, less, more, unsigned_word), "slice bounds out of range");
  }
  if (is_string) {
    emit({Op::TextSlice, place_of(id), {base, low, high}});
  } else {
    move(place_of(id),
         {offset(base.part(0), low, types_.size(types_[value.type].elem)), compute(Operator::Subtract, high, low),
          compute(Operator::Max, compute(Operator::Subtract, most, low), constant(open_capacity))});
  }
}

Range Lowering::allocate(ir::TypeId element, Range count, bool is_channel, std::optional<Range> spare) {
  const std::uint32_t kind = compiler_.add_kind({.type = element, .is_channel = is_channel, .is_array = !is_channel});
  return emit({Op::Allocate,
               word(is_channel ? Cell::Channel : Cell::Pointer),
               {count, spare ? *spare : constant(0)},
               0,
               kind})
      .out;
}

}  // namespace chanwatch::data
