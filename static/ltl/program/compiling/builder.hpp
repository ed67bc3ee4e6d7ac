#pragma once

#include "static/ltl/program/compiling/assembler.hpp"
#include "static/ltl/program/compiling/uses.hpp"

namespace chanwatch::data {

// An Assembler that knows which registers hold each of a function's values. A variable whose address is never taken
// lives in registers, and an address within it is an offset.
class Builder : public Assembler {
 public:
  Builder(Compiler& owner, const ir::Function& source, Routine& target);

  const ir::Value& at(ir::ValueId id) const { return function.values[id]; }
  const ir::Type& type_of(ir::ValueId id) const { return types[at(id).type]; }
  Integer integer_of(ir::ValueId id) const;  // Throws Unsupported if it is none.
  ir::ValueId root(ir::ValueId address) const { return effects::root_of(compiler.program, function, address); }
  bool is_in_registers(ir::ValueId address) const;

  Range place_of(ir::ValueId id);
  Range content_of(ir::ValueId id);  // Of a variable in registers, or what a Phi is about to get.
  void define(ir::ValueId id, std::vector<Range> parts) { move(place_of(id), std::move(parts)); }
  Range operand(ir::ValueId id);
  std::vector<Range> operands(std::span<const ir::ValueId> ids);
  Range allocate(ir::TypeId element, Range count, bool is_channel = false, std::optional<Range> spare = {});

  Compiler& compiler;
  const Types& types;
  const ir::Function& function;
  const Uses uses;

 private:
  void load_constant(const ir::Value& value, Range place);

  std::vector<std::optional<Range>> places_;
  std::map<ir::ValueId, Range> contents_;
};

}  // namespace chanwatch::data
