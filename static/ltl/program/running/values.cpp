#include "static/ltl/program/running/values.hpp"

#include <algorithm>

#include "static/ltl/program/types.hpp"

namespace chanwatch::data {
namespace {

constexpr const char* cannot_compare = "comparing a formatted value, a time, or what Go cannot compare is not modelled";

// Distinct variables of no size may have one address.
Word compare_empty_pointers(const Code& code, Word left, Word right) {
  return left == 0 || right == 0                  ? static_cast<Word>(left == right)
         : left == right && !code.has_empty_parts ? 1
                                                  : either;
}

// Equal boxes are one box, unless they hold such pointers.
Word compare_boxes(const Code& code, const Store& store, Word left, Word right) {
  const Box& a = store.box(left);
  const Box& b = store.box(right);
  if (!a.is_comparable || !b.is_comparable) {
    throw Unsupported{cannot_compare};
  }
  if (!a.has_empty_pointer || !b.has_empty_pointer || a.subject() != b.subject() ||
      (left == right && !code.has_empty_parts)) {
    return left == right ? 1 : 0;
  }
  if (a.words().size() != 1) {
    throw Unsupported{"comparing interfaces that hold pointers to values of no size among others is not modelled"};
  }
  return a.words()[0] < 0 ? compare_boxes(code, store, a.words()[0], b.words()[0])
                          : compare_empty_pointers(code, a.words()[0], b.words()[0]);
}

Word compare(const Instruction& instruction, CallStack& stack, const Store& store) {
  const auto [left, right] = std::pair(instruction.in[0], instruction.in[1]);
  const auto is_incomparable = [&](Word word) { return word < 0 && !store.box(word).is_comparable; };
  Word result = 1;
  for (std::uint32_t i = 0; i < left.size; ++i) {
    const Word a = stack.registers()[left.at + i];
    const Word b = stack.registers()[right.at + i];
    const Cell cell = stack.routine().cells[left.at + i];
    if (is_reference(cell) && cell != Cell::Boxed && (is_incomparable(a) || is_incomparable(b))) {
      throw Unsupported{cannot_compare};
    }
    const Word part = cell == Cell::Boxed && a != 0 && b != 0 ? compare_boxes(stack.code, store, a, b)
                      : std::ranges::count(instruction.empty_pointers, i) != 0
                          ? compare_empty_pointers(stack.code, a, b)
                          : static_cast<Word>(a == b);
    if (part == 0) {
      return 0;
    }
    result = std::max(result, part);
  }
  return result;
}

void assert_type(const ir::Program& program, const Instruction& instruction, CallStack& stack, const Store& store) {
  const Word given = stack.registers()[instruction.in[0].at];
  const std::span<Word> out(stack.registers() + instruction.out.at, instruction.out.size);
  std::ranges::fill(out, 0);
  if (given == 0) {
    return;
  }
  const Box& box = store.box(given);
  if (box.tag() == Box::Tag::Opaque) {
    throw Unsupported{"the type of an error from fmt or from the runtime is not modelled"};
  }
  if (program.types[instruction.type].kind == ir::TypeKind::Interface) {
    if (ir::implements(program, static_cast<ir::TypeId>(box.subject()), instruction.type)) {
      out[0] = given;
      out[1] = 1;
    }
  } else if (box.subject() == instruction.type) {
    std::ranges::copy(box.words(), out.begin());
    out.back() = 1;
  }
}

}  // namespace

void compute(const ir::Program& program, const Instruction& instruction, CallStack& stack, Store& store) {
  Word* r = stack.registers();
  Word* out = r + instruction.out.at;
  const auto in = [&](std::size_t index) { return r[instruction.in[index].at]; };
  const auto text = [&](std::size_t index) { return store.text_of(in(index)); };
  switch (instruction.op) {
    case Op::Constant:
      for (std::uint32_t i = 0; i < instruction.out.size; ++i) {
        out[i] = i == 0 ? instruction.number : 0;
      }
      break;
    case Op::Text:
      *out = store.make_string(instruction.text);
      break;
    case Op::Opaque:
      *out = store.make_box(Box::Tag::Opaque, 0, {}, {});
      break;
    case Op::Move:
      for (const Range& range : instruction.in) {
        out = std::copy_n(r + range.at, range.size, out);
      }
      break;
    case Op::Arithmetic:
      *out = apply(instruction.arithmetic, instruction.integer, in(0), in(1));
      break;
    case Op::Equal:
      *out = compare(instruction, stack, store);
      break;
    case Op::Offset:
      *out = in(0) + in(1) * instruction.number;
      break;
    case Op::ReadLocal:
      std::copy_n(r + instruction.in[0].at + in(1), instruction.out.size, out);
      break;
    case Op::WriteLocal:
      std::copy_n(r + instruction.in[2].at, instruction.in[2].size, r + instruction.in[0].at + in(1));
      break;
    case Op::Grow:
      *out = largest_capacity(in(0), instruction.number);
      break;
    case Op::TextLength:
      *out = std::ssize(text(0));
      break;
    case Op::TextByte:
      *out = store.box(in(0)).words()[in(1)];
      break;
    case Op::TextSlice:
      *out = store.make_string(text(0).substr(in(1), in(2) - in(1)));
      break;
    case Op::TextJoin: {
      const auto is_opaque = [&](Word string) { return string != 0 && !store.box(string).is_comparable; };
      *out = is_opaque(in(0)) ? in(0) : is_opaque(in(1)) ? in(1) : store.make_string(text(0) + text(1));
      break;
    }
    case Op::TextOrder:
      *out = std::clamp(text(0).compare(text(1)), -1, 1);
      break;
    case Op::Closure:
      stack.gather(instruction.in);
      *out = store.make_box(Box::Tag::Closure, instruction.target, stack.words, stack.cells);
      break;
    case Op::Interface:
      stack.gather(instruction.in);
      *out = store.make_box(Box::Tag::Interface, instruction.type, stack.words, stack.cells, instruction.number != 0,
                            !instruction.empty_pointers.empty());
      break;
    default:
      assert_type(program, instruction, stack, store);
  }
}

}  // namespace chanwatch::data
