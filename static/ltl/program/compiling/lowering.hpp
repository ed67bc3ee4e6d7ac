#pragma once

#include "static/ltl/program/compiling/assembler.hpp"
#include "static/ltl/program/compiling/order.hpp"

namespace chanwatch::data {

// Compiles one function. What the model lacks becomes an Op::Lost in its place.
void lower(Compiler& compiler, const ir::Function& function, Routine& routine);

// A variable whose address is never taken lives in registers, and an address within it is an offset.
class Lowering : Assembler {
 public:
  Lowering(Compiler& compiler, const ir::Function& function, Routine& target);

  void run();

 private:
  // lowering.cpp: control and values.
  void lower_body();
  std::set<std::int32_t> loops_that_may_not_end();
  void lower_value(ir::ValueId id, const ir::Block& block);
  void leave(const ir::Value& value, const ir::Block& block);
  Range place_of(ir::ValueId id);
  Range operand(ir::ValueId id);
  Range operand(const ir::Value& value, std::size_t index) { return operand(value.operands[index]); }
  std::vector<Range> operands(const ir::Value& value, std::size_t first = 0);
  ir::TypeId type_of(const ir::Value& value, std::size_t index) const { return at(value.operands[index]).type; }
  const ir::Value& at(ir::ValueId id) const { return function_.values[id]; }
  Integer integer(ir::TypeId type) const;
  Range binary(const ir::Value& value);
  Range unary(const ir::Value& value);
  void assert_type(ir::ValueId id);

  // lowering_order.cpp.
  void evaluate(ir::ValueId id, const ir::Block& block);
  void take(const Order::Step& step, const ir::Block& block);
  Range is_evaluated(ir::ValueId id);

  // lowering_memory.cpp.
  bool is_in_registers(ir::ValueId address) const;
  void declare(ir::ValueId id);
  void load(ir::ValueId id);
  void store(ir::ValueId address, Range value);
  Range content_of(ir::ValueId id);
  void request(Instruction instruction, ir::ValueId address);
  Range checked_index(const ir::Value& value, Range length);
  void index(ir::ValueId id);
  Range address_of_element(const ir::Value& value);
  void slice(ir::ValueId id);
  Range allocate(ir::TypeId element, Range count, bool is_channel = false, std::optional<Range> spare = {});

  // lowering_slices.cpp.
  Range is_open(Range slice) { return compute(Operator::Less, slice.part(2), constant(0)); }
  bool are_same(ir::ValueId one, ir::ValueId other, ir::ValueId append) const;
  Range give_up_old_slice(ir::ValueId id);
  void append(ir::ValueId id);
  Range capacity_of(Range slice);
  void require_capacity(Range slice, Range wanted);

  // lowering_tears.cpp.
  std::uint32_t begin_tear();
  void load_or_store(Instruction whole);
  void copy(Range to, Range from, Range count, ir::TypeId element);

  // lowering_calls.cpp.
  void call(ir::ValueId id);
  void refuse_what_is_hidden(ir::ValueId call);
  void skipped_call(ir::ValueId id);
  void builtin(ir::ValueId id);
  std::uint32_t wrap_builtin(const ir::Value& value);
  Range measure(const ir::Value& value);
  void communicate(ir::ValueId id);

  Compiler& compiler_;
  const Types& types_;
  const ir::Function& function_;
  std::optional<Uses> uses_;
  std::vector<std::optional<Range>> places_;
  std::map<ir::ValueId, Range> contents_;  // Of variables, and what each Phi is about to get.
  std::map<ir::ValueId, Range> evaluated_;
  std::vector<std::uint32_t> jumps_;  // Their targets are blocks until all is laid out.
};

}  // namespace chanwatch::data
