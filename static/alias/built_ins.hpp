#pragma once

#include "static/alias/analysis.hpp"

namespace chanwatch::alias {

// One call of a function whose Go code the analysis cannot or need not read: the runtime, reflect, the sync
// primitives, assembly and C.
class BuiltIns {
 public:
  static bool covers(const ir::Function& function);
  // A call through an interface that only an opaque package implements, such as reflect.Type.
  static void call_opaque_method(Analysis& analysis, Analysis::Call& call, ir::SelectorId selector);

  BuiltIns(Analysis& analysis, Analysis::Call& call, ir::FunctionId function,
           std::optional<Analysis::Operand> receiver);
  void apply();

 private:
  using Operand = Analysis::Operand;

  bool apply_lock();
  bool apply_container();
  bool apply_timer();
  void apply_reflect(std::string_view name);
  void apply_unknown();
  void hand_over();
  void perform(Action action, NodeId objects, bool indirect = false);
  Analysis::Call& nested_call(Targets* targets, std::vector<Operand> arguments, Operand result = {});
  Operand load_field(Operand pointer, std::string_view name);

  Analysis& analysis_;
  ConstraintGraph& graph_;
  Escapes& escapes_;
  const ir::Program& program_;
  const ir::Function& function_;
  Targets& targets_;
  InstanceId caller_;
  std::vector<Operand> arguments_;  // The receiver first.
  Operand result_;
};

}  // namespace chanwatch::alias
