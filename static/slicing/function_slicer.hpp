#pragma once

#include "static/go/control_flow.hpp"
#include "static/slicing/habits.hpp"

namespace chanwatch::slicing {

// Translates one function. An address is worked out again wherever it is used, so the register that lasts is that of
// the whole object, and what is learnt of it at one use holds at the next.
class FunctionSlicer {
 public:
  FunctionSlicer(const Context& context, const Habits& habits, ir::FunctionId id)
      : context_(context), habits_(habits), id_(id), operands_(function_.values.size()) {}

  slice::Function translate() &&;

 private:
  using Flags = std::uint16_t;
  struct Access {
    ir::ValueId root = ir::none;
    std::uint32_t offset = 0;
    std::uint32_t stride = 0;
    std::size_t first_leaf = 0;  // Among those of the root's variable.
    bool stable = true;
    std::string_view name;
  };
  // An object that is made once its first values are known, as it is followed only if one of them is.
  struct Pending {
    ir::ValueId alloc = ir::none;
    TypeTable::Cells cells;
    Operands values;
    std::vector<slice::Operand> witnesses;
  };

  // function_slicer.cpp: values and control.
  void declare(slice::Function& record);
  std::vector<std::uint32_t> captured_functions();
  void add_copies(ir::TypeId type, std::span<const slice::Operand> leaves);
  void emit_replacement();
  void emit_blocks();
  void emit_edge(ir::BlockId from, ir::BlockId to);
  void emit_branch(ir::BlockId block, ir::ValueId condition);
  void emit(ir::ValueId at);
  ir::ValueId round_trip(ir::ValueId at) const;
  bool goes_nowhere(ir::ValueId at) const;
  void emit_conversion(ir::ValueId at);
  void emit_comparison(ir::ValueId at);
  void emit_assertion(ir::ValueId at);
  Operands operands(ir::ValueId value);
  slice::Operand operand(ir::ValueId value);
  Operands find_operands(ir::ValueId value);
  Operands leaves_of_part(ir::ValueId whole, std::size_t field, ir::TypeId type);
  bool is_followed(ir::ValueId value) const;
  bool may_recover(ir::FunctionId id) const;

  // memory_accesses.cpp
  Access access(ir::ValueId address);
  Places::Storage storage(ir::ValueId root) const;
  void emit_alloc(ir::ValueId at);
  void emit_load(ir::ValueId at);
  void emit_store(ir::ValueId at);
  void emit_map_access(ir::ValueId at);
  void emit_append(ir::ValueId at);
  void copy_elements(ir::ValueId to, ir::ValueId from);
  void add_witnesses(Pending& object);
  void emit_pending(const ir::Value& next);
  TypeTable::Cells cells_behind(ir::ValueId holder, Places::Class part);
  TypeTable::Cells element_cells(ir::ValueId slice);
  TypeTable::Cells made_as(ir::ValueId address, TypeTable::Cells cells);
  Flags shared(ir::ValueId address) const;
  Flags load_flags(ir::ValueId address, const slice::Cell& cell) const;

  // operations.cpp: calls and channels.
  void emit_call(ir::ValueId at);
  void emit_library_call(ir::ValueId at, ir::FunctionId callee, slice::Instruction head);
  void emit_builtin(ir::ValueId at, slice::Instruction head);
  void emit_select(ir::ValueId at, std::span<const ir::SelectCase> cases, bool blocks);
  bool is_error_of_done_context(ir::ValueId at);
  bool calls_only_contexts(ir::ValueId call);
  Operands passed(ir::ValueId value, ir::FunctionId taker);

  const ir::Value& value(ir::ValueId at) const { return function_.values[at]; }
  const ir::Type& type_of(ir::ValueId at) const { return program_.types[value(at).type]; }

  const Context& context_;
  const Habits& habits_;
  ir::FunctionId id_;
  const ir::Program& program_ = context_.program;
  const ir::Function& function_ = program_.functions[id_];
  TypeTable& types_ = context_.types;
  Emitter emitter_{context_.model.slice, types_};
  std::vector<std::optional<Operands>> operands_;
  std::vector<Flags> habit_flags_;
  std::vector<Pending> pending_;
  ir::BlockId recovery_ = ir::none;  // Only if the function may recover.
};

}  // namespace chanwatch::slicing
