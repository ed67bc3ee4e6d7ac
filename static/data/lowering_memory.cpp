#include <algorithm>

#include "static/data/lowering.hpp"

namespace chanwatch::data {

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
    emit({Op::Allocate, place_of(id), {constant(1)}, 0, kind});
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
  require_not_nil(instruction.in[0]);
  load_or_store(instruction);
}

void Lowering::load(ir::ValueId id) {
  const ir::ValueId address = at(id).operands[0];
  const ir::ValueId root = root_of(compiler_.program, function_, address);
  if (!is_in_registers(address)) {
    return request({Op::Load, place_of(id)}, address);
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
    return request({Op::Store, {}, {value}}, address);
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
            .global = mirror},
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
  for (const auto& [less, more] : {std::pair{most, capacity}, {high, most}, {low, high}}) {
    require(compute(Operator::AtMost, less, more, unsigned_word), "slice bounds out of range");
  }
  if (is_string) {
    emit({Op::TextSlice, place_of(id), {base, low, high}});
  } else {
    move(place_of(id), {offset(base.part(0), low, types_.size(types_[value.type].elem)),
                        compute(Operator::Subtract, high, low), compute(Operator::Subtract, most, low)});
  }
}

Range Lowering::allocate(ir::TypeId element, Range count, bool is_channel) {
  const std::uint32_t kind = compiler_.add_kind({.type = element, .is_channel = is_channel, .is_array = !is_channel});
  return emit({Op::Allocate, word(is_channel ? Cell::Channel : Cell::Pointer), {count}, 0, kind}).out;
}

void Lowering::append(ir::ValueId id) {
  const ir::Value& value = at(id);
  const ir::TypeId element = types_[value.type].elem;
  if (types_.is_string(type_of(value, 2))) {
    throw Unsupported{"appending a string to bytes is not modelled"};
  }
  const Range old = operand(value, 1);
  const Range more = operand(value, 2);
  const Range result = place_of(id);
  const Range length = compute(Operator::Add, old.part(1), more.part(1));
  move(result, {old.part(0), length, old.part(2)});
  const Range is_full = compute(Operator::Less, old.part(2), length);
  const std::uint32_t branch = here();
  emit({Op::Branch, {}, {is_full}});
  const bool holds_pointers = std::ranges::any_of(types_.cells(element), is_reference);
  emit({Op::Grow, result.part(2), {old.part(2), length}, types_.bytes(element), holds_pointers ? 1U : 0U});
  move(result.part(0), {allocate(element, result.part(2))});
  copy(result.part(0), old.part(0), old.part(1), element);
  routine.code[branch].target = here();
  copy(offset(result.part(0), old.part(1), types_.size(element)), more.part(0), more.part(1), element);
}

}  // namespace chanwatch::data
