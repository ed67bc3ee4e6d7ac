#include <algorithm>

#include "static/ltl/program/running/interpreter.hpp"
#include "static/ltl/program/types.hpp"

namespace chanwatch::data {
namespace {

constexpr const char* cannot_compare = "comparing a formatted value, a time, or what Go cannot compare is not modelled";

}  // namespace

void Interpreter::compute(const Instruction& instruction) {
  Word* r = registers();
  Word* out = r + instruction.out.at;
  const auto in = [&](std::size_t index) { return r[instruction.in[index].at]; };
  const auto text = [&](std::size_t index) { return store_.text_of(in(index)); };
  switch (instruction.op) {
    case Op::Constant:
      for (std::uint32_t i = 0; i < instruction.out.size; ++i) {
        out[i] = i == 0 ? instruction.number : 0;
      }
      break;
    case Op::Text:
      *out = store_.make_string(instruction.text);
      break;
    case Op::Opaque:
      *out = store_.make_box(Box::Tag::Opaque, 0, {}, {});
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
      *out = compare(instruction);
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
      *out = store_.box(in(0)).words()[in(1)];
      break;
    case Op::TextSlice:
      *out = store_.make_string(text(0).substr(in(1), in(2) - in(1)));
      break;
    case Op::TextJoin: {
      const auto is_opaque = [&](Word string) { return string != 0 && !store_.box(string).is_comparable; };
      *out = is_opaque(in(0)) ? in(0) : is_opaque(in(1)) ? in(1) : store_.make_string(text(0) + text(1));
      break;
    }
    case Op::TextOrder:
      *out = std::clamp(text(0).compare(text(1)), -1, 1);
      break;
    case Op::Closure:
      gather(instruction.in);
      *out = store_.make_box(Box::Tag::Closure, instruction.target, words_, cells_);
      break;
    case Op::Interface:
      gather(instruction.in);
      *out = store_.make_box(Box::Tag::Interface, instruction.type, words_, cells_, instruction.number != 0,
                             !instruction.empty_pointers.empty());
      break;
    default:
      assert_type(instruction);
  }
}

// Distinct variables of no size may have one address.
Word Interpreter::compare_empty_pointers(Word left, Word right) const {
  return left == 0 || right == 0                   ? static_cast<Word>(left == right)
         : left == right && !code_.has_empty_parts ? 1
                                                   : either;
}

// Equal boxes are one box, unless they hold such pointers.
Word Interpreter::compare_boxes(Word left, Word right) const {
  const Box& a = store_.box(left);
  const Box& b = store_.box(right);
  if (!a.is_comparable || !b.is_comparable) {
    throw Unsupported{cannot_compare};
  }
  if (!a.has_empty_pointer || !b.has_empty_pointer || a.subject() != b.subject() ||
      (left == right && !code_.has_empty_parts)) {
    return left == right ? 1 : 0;
  }
  if (a.words().size() != 1) {
    throw Unsupported{"comparing interfaces that hold pointers to values of no size among others is not modelled"};
  }
  return a.words()[0] < 0 ? compare_boxes(a.words()[0], b.words()[0])
                          : compare_empty_pointers(a.words()[0], b.words()[0]);
}

Word Interpreter::compare(const Instruction& instruction) {
  const auto [left, right] = std::pair(instruction.in[0], instruction.in[1]);
  const auto is_doubtful = [&](Word word) { return word < 0 && !store_.box(word).is_comparable; };
  Word result = 1;
  for (std::uint32_t i = 0; i < left.size; ++i) {
    const Word a = registers()[left.at + i];
    const Word b = registers()[right.at + i];
    const Cell cell = routine().cells[left.at + i];
    if (is_reference(cell) && cell != Cell::Boxed && (is_doubtful(a) || is_doubtful(b))) {
      throw Unsupported{cannot_compare};
    }
    const Word part = cell == Cell::Boxed && a != 0 && b != 0                  ? compare_boxes(a, b)
                      : std::ranges::count(instruction.empty_pointers, i) != 0 ? compare_empty_pointers(a, b)
                                                                               : static_cast<Word>(a == b);
    if (part == 0) {
      return 0;
    }
    result = std::max(result, part);
  }
  return result;
}

void Interpreter::assert_type(const Instruction& instruction) {
  const Word given = registers()[instruction.in[0].at];
  const std::span<Word> out(registers() + instruction.out.at, instruction.out.size);
  std::ranges::fill(out, 0);
  if (given == 0) {
    return;
  }
  const Box& box = store_.box(given);
  if (box.tag() == Box::Tag::Opaque) {
    throw Unsupported{"the type of an error from fmt or from the runtime is not modelled"};
  }
  const auto selector = [](const auto& method) { return method.first; };
  const ir::Type& wanted = program_.types[instruction.type];
  if (wanted.kind == ir::TypeKind::Interface) {
    if (std::ranges::includes(program_.types[box.subject()].methods, wanted.methods, {}, selector, selector)) {
      out[0] = given;
      out[1] = 1;
    }
  } else if (box.subject() == instruction.type) {
    std::ranges::copy(box.words(), out.begin());
    out.back() = 1;
  }
}

}  // namespace chanwatch::data
