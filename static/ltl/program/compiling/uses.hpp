#pragma once

#include "static/ltl/program/compiling/compiler.hpp"

namespace chanwatch::data {

// Which of a function's values the model needs. It does without what is only printed, and what an input replaces.
class Uses {
 public:
  Uses(Compiler& compiler, const ir::Function& function);

  bool is_needed(ir::ValueId value) const { return needed_[value]; }
  bool escapes(ir::ValueId variable) const { return escapes_[variable]; }  // Its address is used as a value.
  bool is_skipped(ir::ValueId call) const { return skipped_[call]; }       // It has no effect, so needs no arguments.
  const Variable* input_of(ir::ValueId store) const { return inputs_.contains(store) ? inputs_.at(store) : nullptr; }
  bool is_pure(ir::ValueId id) const;
  bool is_shared(ir::ValueId address) const;  // Whether any other code may have it.

 private:
  ir::ValueId root(ir::ValueId address) const { return effects::root_of(compiler_.program, function_, address); }
  const ir::Value& at(ir::ValueId value) const { return function_.values[value]; }
  bool is_unobserved(ir::ValueId value) const;
  bool is_valid_address(ir::ValueId address) const;
  bool has_no_effect(const ir::Value& call) const;
  void find_inputs();
  void replace(ir::ValueId value);
  void need(ir::ValueId first);

  Compiler& compiler_;
  const ir::Function& function_;
  std::vector<bool> needed_;
  std::vector<bool> escapes_;
  std::vector<bool> skipped_;
  std::vector<bool> replaced_;
  std::map<ir::ValueId, std::vector<ir::ValueId>> stores_;  // By root.
  std::map<ir::ValueId, const Variable*> inputs_;
};

}  // namespace chanwatch::data
