#include "static/ltl/program/compiling/builder.hpp"

#include <algorithm>

#include "static/ltl/program/compiling/library.hpp"

namespace chanwatch::data {

Builder::Builder(Compiler& owner, const ir::Function& source, Routine& target)
    : Assembler(target, source.file, source.line),
      compiler(owner),
      types(owner.types),
      function(source),
      uses(owner, source),
      places_(source.values.size()) {}

Integer Builder::integer_of(ir::ValueId id) const {
  const std::optional<Integer> integer = types.integer(at(id).type);
  return integer ? *integer : throw Unsupported{"this operation on a " + types.name(at(id).type) + " is not modelled"};
}

bool Builder::is_in_registers(ir::ValueId address) const {
  return at(root(address)).op == ir::Op::Alloc && !uses.escapes(root(address));
}

Range Builder::place_of(ir::ValueId id) {
  if (!places_[id]) {
    places_[id] = at(id).type == ir::none ? Range{}
                  : is_in_registers(id)   ? word()
                                          : registers(types.cells(at(id).type));
  }
  return *places_[id];
}

Range Builder::content_of(ir::ValueId id) {
  if (!contents_.contains(id)) {
    contents_.emplace(id, registers(types.cells(at(id).op == ir::Op::Phi ? at(id).type : type_of(id).elem)));
  }
  return contents_[id];
}

// A constant is loaded at each use, so that no state has to keep it.
Range Builder::operand(ir::ValueId id) {
  const ir::Value& value = at(id);
  const Range place = place_of(id);
  if (const auto address = as_if<ir::GlobalAddress>(value)) {
    const ObjectId global = compiler.object_of_global(address->global);
    if (uses.escapes(id)) {
      compiler.note_escape(global);
    }
    emit({Op::Constant, place, {}, pointer_to(global)});
  } else if (const auto named = as_if<ir::FunctionValue>(value)) {
    if (const ir::Function& callee = compiler.program.functions[named->function];
        effects::formats(compiler.program, callee) && !only_formats(compiler.program, callee) &&
        !compiler.formatting.is_harmless_for_any_value()) {
      throw Unsupported{printing_may_matter(callee)};
    }
    emit({.op = Op::Closure, .out = place, .target = compiler.routine_as_value(named->function)});
  } else if (value.op == ir::Op::Alloc ? is_in_registers(id) : is_nil(value)) {
    emit({Op::Constant, place});
  } else if (value.op == ir::Op::Const) {
    load_constant(value, place);
  }
  return place;
}

void Builder::load_constant(const ir::Value& value, Range place) {
  const std::string_view text = as<ir::Const>(value).text;
  if (types.is_string(value.type)) {
    emit({.op = Op::Text, .out = place, .text = ir::bytes_of_string(text)});
  } else if (const std::optional<Word> number = parse_constant(text);
             number && (*number == 0 || types.is_boolean(value.type) || types.integer(value.type))) {
    emit({Op::Constant, place, {}, *number});
  } else {
    throw Unsupported{types.name(value.type) + " is not modelled"};
  }
}

std::vector<Range> Builder::operands(std::span<const ir::ValueId> ids) {
  std::vector<Range> ranges;
  std::ranges::transform(ids, std::back_inserter(ranges), [&](ir::ValueId id) { return operand(id); });
  return ranges;
}

Range Builder::allocate(ir::TypeId element, Range count, bool is_channel, std::optional<Range> spare) {
  const std::uint32_t kind = compiler.add_kind({.type = element, .is_channel = is_channel, .is_array = !is_channel});
  const Range result = word(is_channel ? Cell::Channel : Cell::Pointer);
  return emit({Op::Allocate, result, {count, spare ? *spare : constant(0)}, 0, kind}).out;
}

}  // namespace chanwatch::data
