#pragma once

#include "static/slicing/type_table.hpp"

namespace chanwatch::slicing {

using Operands = absl::InlinedVector<slice::Operand, 2>;

// The code of one function under construction. What nothing uses is dropped when it is finished.
class Emitter {
 public:
  using Label = std::uint32_t;

  Emitter(slice::Slice& code, TypeTable& types) : code_(code), types_(types) {}

  slice::Operand add_register(slice::TypeId type, std::uint32_t flags = 0);
  Operands add_registers(ir::TypeId type, std::uint32_t flags = 0);  // One for each leaf.
  std::uint32_t register_count() const { return registers_.size(); }

  void set_line(std::uint32_t line) { line_ = line; }
  void emit(slice::Instruction head, Operands uses = {}, Operands results = {});
  slice::Operand compute(slice::Instruction head, Operands uses, slice::TypeId type);
  slice::Operand load(slice::Operand address, const slice::Cell& cell, std::uint16_t flags = 0);
  void store(slice::Operand address, const slice::Cell& cell, slice::Operand value, std::uint16_t flags = 0);
  void call(slice::Instruction head, const slice::Site& site, Operands uses, Operands results = {});

  Label add_label();
  void place(Label label) { labels_[label] = drafts_.size(); }
  void jump(Label to) { emit({.op = slice::Op::Jump, .x = to}); }
  void branch(slice::Operand condition, Label yes, Label no);

  // Appends the code and the registers to the slice. The function has its parameters and captures counted already.
  void finish(slice::Function& function, Label recovery = slice::none);

 private:
  struct Draft {
    slice::Instruction head;
    Operands uses;
    Operands results;
  };

  std::vector<bool> find_used(const slice::Function& function) const;
  static bool prune(Draft& draft, const std::vector<bool>& used);  // Whether anything is left.

  slice::Slice& code_;
  TypeTable& types_;
  std::vector<Draft> drafts_;
  std::vector<slice::Register> registers_;
  std::vector<std::uint32_t> labels_;
  std::uint32_t line_ = 0;
};

}  // namespace chanwatch::slicing
