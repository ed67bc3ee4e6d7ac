// A struct, an array or a run of elements is read or written in one step, which is true enough until another goroutine
// stands at an access that races with it. The search may then go to the request's `target`, which does it part by part.
// That finds violations, but Go has still more orders, so the parts are Unordered.
#include <algorithm>

#include "static/ltl/program/compiling/lowering.hpp"

namespace chanwatch::data {
namespace {

constexpr std::uint32_t most_torn_words = 64;
constexpr const char* from_the_end = "copies from the end, as Go may";

struct Part {
  ir::TypeId type;
  std::uint32_t offset;
};

bool is_wide(const Types& types, ir::TypeId type) {
  return types.is_string(type) || types[type].kind == ir::TypeKind::Slice ||
         types[type].kind == ir::TypeKind::Interface || types[type].name == "time.Time";
}

// A wide part stays whole, as a torn one would point anywhere. See Races.
void add_parts(const Types& types, Part whole, std::vector<Part>& parts) {
  const ir::Type& type = types[whole.type];
  if (types.size(whole.type) == 0) {
    return;
  }
  if (type.kind == ir::TypeKind::Array) {
    for (std::uint32_t i = 0; i < type.length; ++i) {
      add_parts(types, {type.elem, whole.offset + i * types.size(type.elem)}, parts);
    }
  } else if (type.kind == ir::TypeKind::Struct && !types.is_primitive(whole.type) && type.name != "time.Time") {
    for (std::size_t i = 0; i < type.fields.size(); ++i) {
      add_parts(types, {type.fields[i].type, whole.offset + types.offset(whole.type, i)}, parts);
    }
  } else {
    parts.push_back(whole);
  }
}

}  // namespace

// Returns the jump over what follows, whose target is still to be set.
std::uint32_t Lowering::begin_tear() {
  routine.code.back().target = here() + 1;
  emit({Op::Jump});
  return here() - 1;
}

void Lowering::load_or_store(Instruction whole) {
  whole.access = std::max(whole.access, is_wide(types_, whole.type) ? Access::Wide : Access::Plain);
  access(whole, types_.cells(whole.type));
  const bool is_large = types_.size(whole.type) > most_torn_words;
  std::vector<Part> parts;
  if (!is_large) {
    add_parts(types_, {whole.type, 0}, parts);
  }
  if (!is_large && parts.size() < 2) {
    if (!parts.empty() && is_wide(types_, parts[0].type)) {
      routine.code.back().access = Access::Wide;
    }
    return;
  }
  const std::uint32_t jump = begin_tear();
  if (is_large) {
    emit({.op = Op::Lost, .number = 1, .text = "a race on a value of more than 64 words is not modelled"});
  }
  const auto access_parts = [&] {
    for (const auto& [type, first] : parts) {
      Instruction part{.op = whole.op,
                       .in = {offset(whole.in[0], constant(first), 1)},
                       .type = type,
                       .global = whole.global,
                       .access = is_wide(types_, type) ? Access::Wide : Access::Unordered};
      if (whole.op == Op::Load) {
        part.out = whole.out.part(first, types_.size(type));
      } else {
        part.in.push_back(whole.in[1].part(first, types_.size(type)));
      }
      access(std::move(part), types_.cells(type));
    }
  };
  // Between them, the two directions have each pair of parts in both orders.
  const std::uint32_t forwards = skip_unless(either_way(from_the_end));
  std::ranges::reverse(parts);
  access_parts();
  const std::uint32_t done = skip_unless(constant(0));
  land(forwards);
  std::ranges::reverse(parts);
  access_parts();
  land(done);
  land(jump);
}

void Lowering::copy(Range to, Range from, Range count, ir::TypeId element) {
  const Word stride = types_.size(element);
  const Range words = offset(constant(0), count, stride);
  const std::uint32_t branch = here();
  emit({Op::Branch, {}, {words}});
  access({.op = Op::Copy, .in = {to, from, words}, .type = element, .access = Access::Plain}, types_.cells(element));
  const std::uint32_t jump = begin_tear();

  // It may go either way, but never so as to overwrite what it has yet to read.
  const auto is_within = [&](Range place, Range run) {
    return compute(Operator::Less, compute(Operator::Subtract, place, run), words, unsigned_word);
  };
  const Range backwards = compute(Operator::Or, is_within(to, from),
                                  compute(Operator::AndNot, either_way(from_the_end), is_within(from, to)));
  const Range last = compute(Operator::Subtract, count, constant(1));
  const Range index = compute(Operator::Multiply, backwards, last);
  const Range direction = offset(constant(1), backwards, -2);
  const std::uint32_t again = here();
  emit({Op::Loop});
  const Range value = registers(types_.cells(element));
  load_or_store({.op = Op::Load,
                 .out = value,
                 .in = {offset(from, index, stride)},
                 .type = element,
                 .access = Access::Unordered});
  load_or_store(
      {.op = Op::Store, .in = {offset(to, index, stride), value}, .type = element, .access = Access::Unordered});
  move(index, {compute(Operator::Add, index, direction)});
  emit({.op = Op::Branch, .in = {compute(Operator::Less, last, index, unsigned_word)}, .target = again});
  routine.code[branch].target = routine.code[jump].target = here();
}

}  // namespace chanwatch::data
