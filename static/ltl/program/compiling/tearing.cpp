#include "static/ltl/program/compiling/tearing.hpp"

#include <algorithm>

namespace chanwatch::data {
namespace {

constexpr std::uint32_t most_torn_words = 64;
constexpr const char* from_the_end = "copies from the end, as Go may";

bool is_wide(const Types& types, ir::TypeId type) {
  return types.is_string(type) || types[type].kind == ir::TypeKind::Slice ||
         types[type].kind == ir::TypeKind::Interface || types.is_time(type);
}

// A wide part stays whole, as a torn one would point anywhere. See Races.
std::vector<ir::Layout::Part> parts_of(const Types& types, ir::TypeId whole) {
  std::vector<ir::Layout::Part> parts;
  types.in_words().for_each_part(whole, [&](const ir::Layout::Part& part) {
    const ir::TypeKind kind = types[part.type].kind;
    const bool splits = kind == ir::TypeKind::Array ||
                        (kind == ir::TypeKind::Struct && !types.is_primitive(part.type) && !is_wide(types, part.type));
    if (!splits && (parts.empty() || part.offset >= parts.back().offset + types.size(parts.back().type))) {
      parts.push_back(part);
    }
  });
  return parts;
}

// Returns the jump over what follows, whose target is still to be set.
std::uint32_t begin_tear(Assembler& b) {
  b.routine.code.back().target = b.here() + 1;
  b.emit({Op::Jump});
  return b.here() - 1;
}

}  // namespace

void load_or_store(Builder& b, Instruction whole) {
  whole.access = std::max(whole.access, is_wide(b.types, whole.type) ? Access::Wide : Access::Plain);
  b.access(whole, b.types.cells(whole.type));
  const bool is_large = b.types.size(whole.type) > most_torn_words;
  std::vector<ir::Layout::Part> parts = is_large ? std::vector<ir::Layout::Part>() : parts_of(b.types, whole.type);
  if (!is_large && parts.size() < 2) {
    if (!parts.empty() && is_wide(b.types, parts[0].type)) {
      b.routine.code.back().access = Access::Wide;
    }
    return;
  }
  const std::uint32_t jump = begin_tear(b);
  if (is_large) {
    b.emit({.op = Op::Lost, .number = 1, .text = "a race on a value of more than 64 words is not modelled"});
  }
  const auto access_parts = [&] {
    for (const ir::Layout::Part& each : parts) {
      const ir::TypeId type = each.type;
      const auto first = static_cast<std::uint32_t>(each.offset);
      Instruction part{.op = whole.op,
                       .in = {b.offset(whole.in[0], b.constant(first), 1)},
                       .type = type,
                       .global = whole.global,
                       .access = is_wide(b.types, type) ? Access::Wide : Access::Unordered};
      if (whole.op == Op::Load) {
        part.out = whole.out.part(first, b.types.size(type));
      } else {
        part.in.push_back(whole.in[1].part(first, b.types.size(type)));
      }
      b.access(std::move(part), b.types.cells(type));
    }
  };
  // Between them, the two directions have each pair of parts in both orders.
  const std::uint32_t forwards = b.skip_unless(b.either_way(from_the_end));
  std::ranges::reverse(parts);
  access_parts();
  const std::uint32_t done = b.skip_unless(b.constant(0));
  b.set_target(forwards);
  std::ranges::reverse(parts);
  access_parts();
  b.set_target(done);
  b.set_target(jump);
}

void copy_elements(Builder& b, Range to, Range from, Range count, ir::TypeId element) {
  const Word stride = b.types.size(element);
  const Range words = b.offset(b.constant(0), count, stride);
  const std::uint32_t branch = b.skip_unless(words);
  b.access({.op = Op::Copy, .in = {to, from, words}, .type = element, .access = Access::Plain}, b.types.cells(element));
  const std::uint32_t jump = begin_tear(b);

  // It may go either way, but never so as to overwrite what it has yet to read.
  const auto is_within = [&](Range place, Range run) {
    return b.compute(Operator::Less, b.compute(Operator::Subtract, place, run), words, unsigned_word);
  };
  const Range backwards = b.compute(Operator::Or, is_within(to, from),
                                    b.compute(Operator::AndNot, b.either_way(from_the_end), is_within(from, to)));
  const Range last = b.compute(Operator::Subtract, count, b.constant(1));
  const Range index = b.compute(Operator::Multiply, backwards, last);
  const Range direction = b.offset(b.constant(1), backwards, -2);
  const std::uint32_t again = b.here();
  b.emit({Op::Loop});
  const Range value = b.registers(b.types.cells(element));
  load_or_store(b, {.op = Op::Load,
                    .out = value,
                    .in = {b.offset(from, index, stride)},
                    .type = element,
                    .access = Access::Unordered});
  load_or_store(
      b, {.op = Op::Store, .in = {b.offset(to, index, stride), value}, .type = element, .access = Access::Unordered});
  b.move(index, {b.compute(Operator::Add, index, direction)});
  b.emit({.op = Op::Branch, .in = {b.compute(Operator::Less, last, index, unsigned_word)}, .target = again});
  b.routine.code[branch].target = b.routine.code[jump].target = b.here();
}

}  // namespace chanwatch::data
