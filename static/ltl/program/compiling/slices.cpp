#include "static/ltl/program/compiling/slices.hpp"

#include <algorithm>

#include "static/ltl/program/compiling/tearing.hpp"

namespace chanwatch::data {
namespace {

Range is_open(Builder& b, Range slice) { return b.compute(Operator::Less, slice.part(2), b.constant(0)); }

// Whether these two operands of an append's statement have one value, in whichever order it is evaluated.
bool are_same(Builder& b, ir::ValueId one, ir::ValueId other, ir::ValueId append) {
  const ir::Value& x = b.at(one);
  const ir::Value& y = b.at(other);
  if (one == other || x.op != y.op) {
    return one == other;
  }
  const auto same_base = [&] { return are_same(b, as<ir::Part>(x).base, as<ir::Part>(y).base, append); };
  switch (x.op) {
    case ir::Op::Const:
      return as<ir::Const>(x).text == as<ir::Const>(y).text;
    case ir::Op::FieldAddr:
      return as<ir::FieldAccess>(x).field == as<ir::FieldAccess>(y).field && same_base();
    case ir::Op::IndexAddr:
      return same_base() && are_same(b, as<ir::IndexAccess>(x).index, as<ir::IndexAccess>(y).index, append);
    case ir::Op::Load: {
      const auto may_act = [&](const ir::Value& each) {
        return each.op == ir::Op::Call || each.op == ir::Op::Invoke || each.op == ir::Op::Receive ||
               each.op == ir::Op::If;
      };
      const ir::ValueId address = as<ir::Load>(x).address;
      return are_same(b, address, as<ir::Load>(y).address, append) &&
             (b.is_in_registers(address) || !b.compiler.effects.is_written_again(b.function, address) ||
              (std::min(one, other) < append && std::none_of(&b.at(std::min(one, other)), &b.at(append), may_act)));
    }
    default:
      return false;
  }
}

// In `s = append(s, x)`, nothing can see the old array through s again. Gives the word of memory to disregard, if any.
Range drop_old_slice(Builder& b, ir::ValueId id) {
  const auto old = as_if<ir::Load>(b.at(as<ir::Builtin>(b.at(id)).arguments[0]));
  ir::ValueId next = id + 1;
  while (b.at(next).op == ir::Op::FieldAddr || b.at(next).op == ir::Op::IndexAddr) {
    ++next;
  }
  const auto store = as_if<ir::Store>(b.at(next));
  if (!old || !store || store->value != id || !are_same(b, old->address, store->address, id)) {
    return b.constant(0);
  }
  const Range address = b.operand(old->address);
  if (!b.is_in_registers(old->address)) {
    return address;
  }
  b.emit({Op::WriteLocal, {}, {b.content_of(b.root(old->address)), address, b.constant(0)}});
  const ObjectId mirror = b.compiler.mirror_of(b.at(b.root(old->address)));
  return mirror == 0 ? b.constant(0) : b.offset(b.constant(pointer_to(mirror)), address, 1);
}

// An open capacity passes every other check of the bounds.
void require_capacity(Builder& b, Range slice, Range wanted) {
  const std::uint32_t is_known = b.skip_unless(
      b.compute(Operator::And, is_open(b, slice), b.compute(Operator::Less, slice.part(1), wanted, unsigned_word)));
  const Range room = b.emit({Op::Reserve, b.word(), {slice.part(0), wanted, b.constant(0), b.constant(0)}}).out;
  b.require(b.compute(Operator::AtMost, room, b.constant(has_room)), "slice bounds out of range");
  b.set_target(is_known);
}

}  // namespace

void lower_slice(Builder& b, ir::ValueId id) {
  const auto slice = as<ir::Slice>(b.at(id));
  const ir::Type& type = b.type_of(slice.base);
  const Range base = b.operand(slice.base);
  const bool is_string = type.kind == ir::TypeKind::Basic;
  const bool is_slice = type.kind == ir::TypeKind::Slice;
  if (type.kind == ir::TypeKind::Pointer) {
    b.require_not_nil(base);
  }
  const Range length = is_string  ? b.emit({Op::TextLength, b.word(), {base}}).out
                       : is_slice ? base.part(1)
                                  : b.constant(b.types[type.elem].length);
  const Range capacity = is_slice ? base.part(2) : length;
  const auto bound = [&](ir::ValueId given, Range usual) { return given == ir::none ? usual : b.operand(given); };
  const Range low = bound(slice.low, b.constant(0));
  const Range high = bound(slice.high, length);
  const Range most = bound(slice.max, capacity);
  if (is_slice && slice.high != ir::none) {
    require_capacity(b, base, slice.max == ir::none ? high : most);
  }
  for (const auto& [less, more] : {std::pair{most, capacity}, {high, most}, {low, high}}) {
    b.require(b.compute(Operator::AtMost, less, more, unsigned_word), "slice bounds out of range");
  }
  if (is_string) {
    b.emit({Op::TextSlice, b.place_of(id), {base, low, high}});
  } else {
    b.define(id,
             {b.offset(base.part(0), low, b.types.size(b.type_of(id).elem)), b.compute(Operator::Subtract, high, low),
              b.compute(Operator::Max, b.compute(Operator::Subtract, most, low), b.constant(open_capacity))});
  }
}

void lower_append(Builder& b, ir::ValueId id) {
  const std::span<const ir::ValueId> arguments = as<ir::Builtin>(b.at(id)).arguments;
  const ir::TypeId element = b.type_of(id).elem;
  if (b.types.is_string(b.at(arguments[1]).type)) {
    throw Unsupported{"appending a string to bytes is not modelled"};
  }
  const Range old = b.operand(arguments[0]);
  const Range more = b.operand(arguments[1]);
  const Range result = b.place_of(id);
  const Range length = b.compute(Operator::Add, old.part(1), more.part(1));
  const Range largest = b.emit({Op::Grow, b.word(), {length}, b.types.bytes(element)}).out;
  const Range room = b.compute(Operator::Subtract, b.compute(Operator::Less, old.part(2), length), b.constant(1));
  const std::uint32_t is_known = b.skip_unless(is_open(b, old));
  const Range disregarded = drop_old_slice(b, id);
  b.emit({Op::Reserve, room, {old.part(0), length, largest, disregarded}});
  b.set_target(is_known);

  b.move(result, {old.part(0), length, old.part(2)});
  const std::uint32_t fits = b.skip_unless(b.compute(Operator::Less, b.constant(has_room), room));
  const Range spare = b.compute(Operator::Subtract, b.compute(Operator::Max, largest, room), length);
  b.move(result, {b.allocate(element, length, false, spare), length,
                  b.types.size(element) == 0 ? length : b.constant(open_capacity)});
  copy_elements(b, result.part(0), old.part(0), old.part(1), element);
  b.set_target(fits);
  copy_elements(b, b.offset(result.part(0), old.part(1), b.types.size(element)), more.part(0), more.part(1), element);
}

Range capacity_of(Builder& b, Range slice) {
  const Range capacity = b.word();
  b.move(capacity, {slice.part(2)});
  const std::uint32_t is_known = b.skip_unless(is_open(b, slice));
  b.emit({Op::FixCapacity, capacity, {slice.part(0)}});
  b.set_target(is_known);
  return capacity;
}

}  // namespace chanwatch::data
