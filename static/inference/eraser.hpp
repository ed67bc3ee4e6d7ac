#pragma once

#include "static/inference/draft.hpp"
#include "static/inference/lock_pairs.hpp"

namespace chanwatch::inference {

// Turns each instance that matters into a routine, by erasing its data. A branch becomes a free choice, except the
// dispatch of a select.
class Eraser {
 public:
  Eraser(Model& model, alias::Analysis& analysis, CallGraph& calls, Tables& tables)
      : model_(model),
        analysis_(analysis),
        calls_(calls),
        tables_(tables),
        routine_ids_(analysis.instances().size(), no_id) {}

  // Adds every routine. The model's functions must be the program's, then one for each root.
  void erase_program();

 private:
  using Node = Draft::Node;
  struct Span {
    Node first;
    Node last;
  };
  // What a go or defer statement runs, when that is more than a choice of functions.
  struct Thunk {
    const alias::Targets* targets;
    Point statement;
    Draft::Lines lines;
  };

  void erase_root(alias::InstanceId root);
  void erase_thunk(const Thunk& thunk);
  void erase_function();
  Node erase_instruction(ir::ValueId at, const ir::Block& block, Node tail);
  Node erase_call(ir::ValueId at, Node tail);
  Node erase_select(ir::ValueId at, const ir::Block& block, Node tail);
  Node adopt_defers(ir::FunctionId loop_body, Node tail);
  void run_defers();

  Span expand(const alias::Targets& targets, Point statement);
  Point postponed(Action action, const alias::Targets& targets, Point statement);
  std::pair<ListId, bool> routines_of(const alias::Targets& targets);
  Node dispatch(ir::ValueId select, const ir::Block& block, std::int64_t chosen) const;
  Draft::Lines lines_of(std::uint32_t line) const;
  Point statement_of(const ir::Value& value);
  const ir::Function& function() const { return program_.functions[analysis_.instances()[instance_].function]; }

  Model& model_;
  alias::Analysis& analysis_;
  const ir::Program& program_ = analysis_.program();
  CallGraph& calls_;
  Tables& tables_;
  std::vector<RoutineId> routine_ids_;
  std::vector<Thunk> thunks_;

  // Of the routine in hand.
  alias::InstanceId instance_ = 0;
  Draft draft_;
  LockPairs lock_pairs_;
  std::vector<Draft::Lines> spans_;
  std::vector<std::pair<Node, std::uint32_t>> returns_;
};

}  // namespace chanwatch::inference
