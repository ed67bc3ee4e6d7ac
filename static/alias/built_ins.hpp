#pragma once

#include "static/alias/analysis.hpp"

namespace chanwatch::alias {

// One call of a function whose Go code the analysis cannot or need not read: the runtime, reflect, the sync
// primitives, assembly and C. It applies the function's Meaning.
class BuiltIns {
 public:
  using Operand = Analysis::Operand;

  // No function for a method of reflect.Type, or for a function value that has no code in the program.
  BuiltIns(Analysis& analysis, Analysis::Call& call, ir::FunctionId function = ir::none,
           std::optional<Operand> receiver = {});
  void apply(Meaning meaning);

 private:
  void apply_cond_wait();
  void apply_container(Meaning meaning);
  void apply_timer_start();
  void apply_timer_reset();
  void apply_reflection(Meaning meaning);
  void apply_unknown(bool is_c);
  void apply_foreign_operations(NodeId channels, NodeId primitives);
  void keep();
  void overwrite_target();
  void overwrite_escaped();
  void call_arguments(bool later);
  void return_function(Meaning meaning);
  bool is_called_by_program();
  void perform(Action action, NodeId objects, bool indirect = false);
  Analysis::Call& nested_call(Targets* targets, std::vector<Operand> arguments, Operand result = {});
  Operand load_field(Operand pointer, std::string_view name);
  const ir::Function* caller() const;  // Null for a root.

  Analysis& analysis_;
  ConstraintGraph& graph_;
  Escapes& escapes_;
  const ir::Program& program_;
  const ir::Function* function_;
  Targets& targets_;
  InstanceId caller_;
  std::vector<Operand> arguments_;  // The receiver first.
  Operand result_;
};

}  // namespace chanwatch::alias
