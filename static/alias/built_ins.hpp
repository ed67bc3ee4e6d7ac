#pragma once

#include "static/alias/analysis.hpp"

namespace chanwatch::alias {

// One call of a function whose Go code the analysis cannot or need not read: the runtime, reflect, the sync
// primitives, assembly and C. It applies what the table of the standard library says.
class BuiltIns {
 public:
  using Operand = Analysis::Operand;

  // No function for a method of reflect.Type, or for a function value that has no code in the program.
  BuiltIns(Analysis& analysis, Analysis::Call& call, ir::FunctionId function = ir::none,
           std::optional<Operand> receiver = {});
  // Whether the call is applied here, whatever the function's source says.
  static bool replace(const ir::Function& function, const stdlib::Function& known);
  // If not, all that it is given escapes, unexported fields too, and may be operated on or called, now or later.
  static bool understand(const stdlib::Function& known);
  static std::optional<Action> action_of(stdlib::Operation operation);

  void apply(const stdlib::Function& known);
  void apply(Stub stub);

 private:
  void apply_cond_wait();
  void apply_container(stdlib::Operation operation);
  void apply_timer_start();
  void apply_timer_reset();
  void apply_escaping(const stdlib::Function& known);
  void apply_unknown(bool is_c);
  void apply_foreign_operations(NodeId channels, NodeId primitives);
  void keep();
  void overwrite_target();
  void overwrite_escaped();
  void call_arguments(bool later);
  void return_function(Stub stub);
  void invoke_escaped();
  bool is_called_by_program();
  void perform(Action action, NodeId objects, bool indirect = false);
  Analysis::Call& nested_call(Targets* targets, std::vector<Operand> arguments, Operand result = {});
  Operand load_field(Operand pointer, std::string_view name);
  const ir::Function* caller() const;  // Null for a root.
  stdlib::Function known_caller() const;

  Analysis& analysis_;
  ConstraintGraph& graph_ = analysis_.graph_;
  Escapes& escapes_ = analysis_.escapes_;
  const ir::Program& program_ = analysis_.program_;
  ir::FunctionId id_;
  const ir::Function* function_ = id_ == ir::none ? nullptr : &program_.functions[id_];
  Targets& targets_;
  InstanceId caller_;
  std::vector<Operand> arguments_;  // The receiver first.
  Operand result_;
};

}  // namespace chanwatch::alias
