#include <algorithm>

#include "static/data/interpreter.hpp"
#include "static/data/types.hpp"

namespace chanwatch::data {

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
      *out = are_equal(instruction) ? 1 : 0;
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
      *out = grown_capacity(in(0), in(1), instruction.number, instruction.target != 0);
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
      *out = store_.make_box(Box::Tag::Interface, instruction.type, words_, cells_, instruction.number != 0);
      break;
    default:
      assert_type(instruction);
  }
}

// Equal boxes are one box.
bool Interpreter::are_equal(const Instruction& instruction) {
  const auto [left, right] = std::pair(instruction.in[0], instruction.in[1]);
  const auto is_doubtful = [&](Word word) { return word < 0 && !store_.box(word).is_comparable; };
  for (std::uint32_t i = 0; i < left.size; ++i) {
    const Word a = registers()[left.at + i];
    const Word b = registers()[right.at + i];
    const Cell cell = routine().cells[left.at + i];
    const bool is_test_for_nil = cell == Cell::Boxed && (a == 0 || b == 0);
    if (is_reference(cell) && !is_test_for_nil && (is_doubtful(a) || is_doubtful(b))) {
      throw Unsupported{"comparing a formatted value, a time, or what Go cannot compare is not modelled"};
    }
    if (a != b) {
      return false;
    }
  }
  return true;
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
