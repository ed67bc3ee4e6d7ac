#pragma once

#include "static/alias/analysis.hpp"

namespace chanwatch::alias {

// What the unsafe code of one instance says. A cast is followed only if it views memory as a type that is there.
// Otherwise the memory escapes, and the result may be anything of its type that has.
class Casts {
 public:
  using Operand = Analysis::Operand;

  Casts(Analysis& analysis, InstanceId instance) : analysis_(analysis), instance_(instance) {}

  void convert(ir::ValueId conversion);
  void span(Operand slice, ir::ValueId call);  // unsafe.Slice
  void offset(NodeId to, NodeId from);         // unsafe.Add
  // Records which objects have a pointer into them that the analysis does not follow, as it leads to plain data.
  void note_inner_pointers();
  // A program that finds or rewrites machine code may run any function from anywhere.
  void note_uses_of_code();

 private:
  void lose(NodeId pointer);  // It goes where no type follows it.
  void make_unsafe(Operand to, ir::ValueId conversion);
  void view(Operand to, NodeId from, bool as_array);
  bool points_at_plain_integers(ir::ValueId pointer) const;  // Right at them, with no offset.
  std::vector<NodeId> bases_of(ir::ValueId address);         // The unsafe pointers from which it is worked out.
  void stay_forged(NodeId to, NodeId from);
  void note_origin(ir::ValueId pointer);
  NodeId enclosing(ir::ValueId pointer);
  NodeId enclosing_any(ir::TypeId pointee);
  static void reinterpret(Analysis& analysis, Location location, ir::TypeId type);

  Analysis& analysis_;
  ConstraintGraph& graph_ = analysis_.graph_;
  Escapes& escapes_ = analysis_.escapes_;
  const ir::Program& program_ = analysis_.program_;
  InstanceId instance_;
  const ir::Function& function_ = program_.functions[analysis_.instances_[instance_].function];
};

}  // namespace chanwatch::alias
