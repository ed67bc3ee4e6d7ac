// Go does not say what capacity `append` gives, and it differs between releases and between the stack and the heap. So
// such a slice has `open_capacity`, and its array has only the elements that it is known to have. See Op::Stretch.
#include <algorithm>

#include "static/ltl/program/compiling/lowering.hpp"

namespace chanwatch::data {

// Whether these two operands of an append's statement have one value, in whichever order it is evaluated.
bool Lowering::are_same(ir::ValueId one, ir::ValueId other, ir::ValueId append) const {
  const ir::Value& a = at(one);
  const ir::Value& b = at(other);
  if (one == other || a.op != b.op) {
    return one == other;
  }
  switch (a.op) {
    case ir::Op::Const:
      return a.texts == b.texts;
    case ir::Op::FieldAddr:
      return a.numbers[0] == b.numbers[0] && are_same(a.operands[0], b.operands[0], append);
    case ir::Op::IndexAddr:
      return are_same(a.operands[0], b.operands[0], append) && are_same(a.operands[1], b.operands[1], append);
    case ir::Op::Load: {
      const auto may_act = [&](const ir::Value& each) {
        return each.op == ir::Op::Call || each.op == ir::Op::Invoke || each.op == ir::Op::Receive ||
               each.op == ir::Op::If;
      };
      return are_same(a.operands[0], b.operands[0], append) &&
             (is_in_registers(a.operands[0]) || !compiler_.effects.is_written_again(function_, a.operands[0]) ||
              (std::min(one, other) < append && std::none_of(&at(std::min(one, other)), &at(append), may_act)));
    }
    default:
      return false;
  }
}

// In `s = append(s, x)`, nothing can see the old array through s again. Gives the word of memory to disregard, if any.
Range Lowering::give_up_old_slice(ir::ValueId id) {
  const ir::Value& old = at(at(id).operands[1]);
  ir::ValueId next = id + 1;
  while (at(next).op == ir::Op::FieldAddr || at(next).op == ir::Op::IndexAddr) {
    ++next;
  }
  if (old.op != ir::Op::Load || at(next).op != ir::Op::Store || at(next).operands[1] != id ||
      !are_same(old.operands[0], at(next).operands[0], id)) {
    return constant(0);
  }
  const Range address = operand(old, 0);
  if (!is_in_registers(old.operands[0])) {
    return address;
  }
  const ir::ValueId root = root_of(compiler_.program, function_, old.operands[0]);
  emit({Op::WriteLocal, {}, {content_of(root), address, constant(0)}});
  const ObjectId mirror = compiler_.mirror_of(at(root));
  return mirror == 0 ? constant(0) : offset(constant(pointer_to(mirror)), address, 1);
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
  const Range largest = emit({Op::Grow, word(), {length}, types_.bytes(element)}).out;
  const Range room = compute(Operator::Subtract, compute(Operator::Less, old.part(2), length), constant(1));
  const std::uint32_t is_known = skip_unless(is_open(old));
  const Range disregarded = give_up_old_slice(id);
  emit({Op::Stretch, room, {old.part(0), length, largest, disregarded}});
  land(is_known);

  move(result, {old.part(0), length, old.part(2)});
  const std::uint32_t fits = skip_unless(compute(Operator::Less, constant(has_room), room));
  const Range spare = compute(Operator::Subtract, compute(Operator::Max, largest, room), length);
  move(result,
       {allocate(element, length, false, spare), length, types_.size(element) == 0 ? length : constant(open_capacity)});
  copy(result.part(0), old.part(0), old.part(1), element);
  land(fits);
  copy(offset(result.part(0), old.part(1), types_.size(element)), more.part(0), more.part(1), element);
}

Range Lowering::capacity_of(Range slice) {
  const Range capacity = word();
  move(capacity, {slice.part(2)});
  const std::uint32_t is_known = skip_unless(is_open(slice));
  emit({Op::Settle, capacity, {slice.part(0)}});
  land(is_known);
  return capacity;
}

// An open capacity passes every other check of the bounds.
void Lowering::require_capacity(Range slice, Range wanted) {
  const std::uint32_t is_known = skip_unless(
      compute(Operator::And, is_open(slice), compute(Operator::Less, slice.part(1), wanted, unsigned_word)));
  const Range room = emit({Op::Stretch, word(), {slice.part(0), wanted, constant(0), constant(0)}}).out;
  require(compute(Operator::AtMost, room, constant(has_room)), "slice bounds out of range");
  land(is_known);
}

}  // namespace chanwatch::data
