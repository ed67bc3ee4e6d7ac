// Elements and parts of slices. A part keeps the arrays of the whole and starts further in, as the code's does.
#include <fmt/core.h>

#include "static/futures/reader.hpp"

namespace chanwatch::futures {

// The slice's text starts at `mark`.
Reader::Value Reader::subscript(const Value& slice, std::size_t mark) {
  if (sort_of(slice) != Sort::Slice) {
    tokens_.refuse(tokens_.peek(), fmt::format("{} is not a slice", tokens_.text_since(mark)));
  }
  tokens_.take();
  const Operand length = slice.parts[0];
  const Operand low = tokens_.at(":") ? constant(0) : typed(basic(Sort::Int)).parts[0];
  const bool is_part = tokens_.accept(":");
  const Operand high = is_part && !tokens_.at("]") ? typed(basic(Sort::Int)).parts[0] : length;
  tokens_.expect("]");
  const std::string complaint =
      fmt::format("{} of {} is out of range", is_part ? "a bound" : "the index", tokens_.text_since(mark));
  insist(is_at_most(constant(0), low), complaint);
  if (!is_part) {
    insist(calculate(Op::Less, low, length).parts[0], complaint);
    return element(slice, low);
  }
  insist(is_at_most(low, high), complaint);
  insist(is_at_most(high, length), complaint);
  return part(slice, low, high);
}

Reader::Value Reader::element(const Value& slice, Operand index) {
  Value item = temporary(spec_.types[slice.type].element);
  item.index = calculate(Op::Add, slice.parts[1], index).parts[0];
  for (std::size_t i = 0; i < item.home.size(); ++i) {
    emit({Op::Element, {slice.parts[first_array + i], *item.index}, {item.home[i]}});
  }
  item.home.assign(slice.home.empty() ? slice.home.end() : slice.home.begin() + first_array, slice.home.end());
  return item;
}

Reader::Value Reader::part(const Value& slice, Operand low, Operand high) {
  std::vector<Operand> parts = slice.parts;
  parts[0] = calculate(Op::Subtract, high, low).parts[0];
  parts[1] = calculate(Op::Add, slice.parts[1], low).parts[0];
  const Value result = temporary(slice.type);
  emit({Op::Move, parts, result.home});

  // The composition moves the elements to the front, so that a queue has finitely many states.
  const NodeId guard = emit({Op::Ghost, {}, {}, {here() + 1, 0}});
  const Value packed = temporary(slice.type);
  emit({Op::Move, zero(slice.type).parts, packed.home});
  const NodeId head = emit({Op::Loop});
  const NodeId more = test(calculate(Op::Less, packed.parts[0], result.parts[0]).parts[0]);
  emit({Op::Move, appended(packed, element(result, packed.parts[0])).parts, packed.home, {head}});
  land(more, 1);
  future_->nodes[head].target = here();
  emit({Op::Move, packed.parts, result.home});
  land(guard, 1);
  return {result.type, result.parts};
}

Reader::Value Reader::appended(const Value& slice, const Value& item) {
  const Value room = temporary(slice.type);
  const Operand end = calculate(Op::Add, slice.parts[1], slice.parts[0]).parts[0];
  for (std::size_t i = 0; i < item.parts.size(); ++i) {
    emit({Op::Update, {slice.parts[first_array + i], end, item.parts[i]}, {room.home[first_array + i]}});
  }
  Value longer{slice.type, room.parts};
  longer.parts[0] = calculate(Op::Add, slice.parts[0], constant(1)).parts[0];
  longer.parts[1] = slice.parts[1];
  return longer;
}

}  // namespace chanwatch::futures
