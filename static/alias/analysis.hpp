#pragma once

#include <optional>
#include <string>

#include "static/alias/contexts.hpp"
#include "static/alias/escapes.hpp"
#include "static/go/instructions.hpp"
#include "static/model/model.hpp"

namespace chanwatch::alias {

// An operation that a call performs with no Go code that the analysis reads: close, or a method of sync.
struct Effect {
  Action action;
  NodeId objects;
  bool indirect = false;  // As Point::indirect.

  bool operator==(const Effect&) const = default;
};

// All that one call, go or defer statement may run.
struct Targets {
  std::vector<InstanceId> callees;
  std::vector<Effect> effects;
  std::vector<ir::FunctionId> built_ins;  // What has those effects.
  bool opaque = false;                    // It may run a function value that has no code in the program.
  bool optional = false;                  // It may run none of them.
  bool repeats = false;                   // It may run any number of them, in any order.
};

// A function in a context. The roots have no function, and one call, at value 0.
struct Instance {
  ir::FunctionId function = ir::none;
  ContextId context = 0;
  bool reached = false;
  NodeId results = no_node;
  std::vector<NodeId> nodes;
  absl::flat_hash_map<ir::ValueId, Targets*> calls;
};

// Whole-program alias analysis: inclusion-based and field-sensitive, with the call graph found along the way. Every
// answer over-approximates.
class Analysis {
 public:
  enum Root : InstanceId {
    Initializers,
    Main,  // main.main, or all that a library exports.
    Timers,
    Background,
    Foreign,     // What C and assembly can call.
    Reflection,  // What reflect can call.
    Retyped,     // What a call can reach through a cast of a function or an interface.
    root_count,
  };

  explicit Analysis(const ir::Program& program);

  const ir::Program& program() const { return program_; }
  const std::deque<Instance>& instances() const { return instances_; }
  const ConstraintGraph& graph() const { return graph_; }
  const Heap& heap() const { return heap_; }
  const Escapes& escapes() const { return escapes_; }
  Layout& layout() { return layout_; }
  NodeId node(InstanceId instance, ir::ValueId value);
  InstanceId find_instance(ir::FunctionId function, ContextId context) const;  // no_instance unless it is reached.
  bool is_built_in(ir::FunctionId function) const { return built_in_[function]; }
  const stdlib::Function& known(ir::FunctionId function) const { return library_[function]; }
  SparseSet find_hidden() { return find_behind(escapes_.hidden()); }  // Where a forged pointer may lead.
  SparseSet find_behind(NodeId start);                                // All the locations that its members lead to.
  const std::string& unbounded() const { return unbounded_; }         // As Model::unbounded.

 private:
  struct Operand {
    NodeId node = no_node;
    ir::TypeId type = ir::none;
  };
  struct Call {
    Targets* targets;
    InstanceId caller;
    ir::ValueId at;
    std::vector<Operand> arguments;
    Operand result;
    bool external = false;  // Made by code that we cannot read: arguments come from the pools, results escape.
    bool exposes = false;   // And that code may have other types for them.
    absl::flat_hash_set<InstanceId> bound;
  };
  friend class BuiltIns;
  friend class Casts;

  // analysis.cpp: instances and calls.
  InstanceId instance(ir::FunctionId function, ContextId context);
  void reach(InstanceId instance);
  Call& add_call(Call call) { return calls_.emplace_back(std::move(call)); }
  Call& external_call(Targets* targets, InstanceId caller);
  Call& root_call(Root root) { return *root_calls_[root]; }
  void call_function(Call& call, ir::FunctionId function, ContextId context, std::optional<Operand> receiver = {});
  void call_value(Call& call, NodeId functions);
  void call_method(Call& call, NodeId boxes, ir::SelectorId selector, ir::TypeId interface = ir::none);
  void bind(Call& call, InstanceId callee, bool after_receiver);
  void call_unknown_method(Call& call, ir::SelectorId selector);
  void call_type_method(Call& call, ir::SelectorId selector);
  void call_retyped(Targets& targets);
  void call_all_within(Targets& targets, Operand given);
  void expose(Operand given);
  std::vector<Operand> captures_of(Location closure);
  void add_roots();
  void escape_foreign_globals();
  void let_background_arm_timers();
  void allow_reflective_calls(bool methods);
  void resolve_empty_calls();
  Contexts::CallSite site(InstanceId instance, ir::ValueId at) const;
  bool may_expose_anything(
      InstanceId instance);  // With its unsafe code. If it may expose only some types, they are opened.

  // constraints.cpp: what each instruction says.
  void constrain(InstanceId instance, ir::ValueId id);
  void constrain_call(InstanceId instance, ir::ValueId id);
  void constrain_builtin(Call& call, const ir::Builtin& builtin);
  void constrain_unsafe(Call& call, const stdlib::Function& known);
  void constrain_assertion(NodeId to, NodeId from, ir::TypeId asserted);
  void box(InstanceId instance, ir::ValueId id);
  NodeId make_node(InstanceId instance, ir::ValueId id);
  NodeId global_address(std::int32_t global);
  NodeId closure_value(ir::FunctionId function, ContextId context);
  Operand operand(InstanceId instance, ir::ValueId id);

  const ir::Program& program_;
  std::vector<stdlib::Function> library_;  // By function.
  Layout layout_{program_};
  ConstraintGraph graph_;
  Heap heap_{program_, layout_, graph_};
  Escapes escapes_{program_, layout_, graph_, heap_};
  Contexts contexts_{program_, library_, layout_};
  std::deque<Instance> instances_;
  std::deque<Targets> targets_;
  std::deque<Call> calls_;
  std::vector<Call*> root_calls_;
  std::vector<InstanceId> unconstrained_;
  std::vector<std::pair<Call*, ir::TypeId>> dynamic_calls_;
  absl::flat_hash_map<std::pair<ir::FunctionId, ContextId>, InstanceId> instance_ids_;
  absl::flat_hash_map<std::pair<ir::FunctionId, ContextId>, NodeId> closures_;
  absl::flat_hash_map<ir::TypeId, Location> shared_boxes_;
  std::vector<NodeId> globals_;
  std::vector<bool> built_in_;                         // By function.
  absl::flat_hash_set<ir::SelectorId> type_methods_;   // Of reflect.Type.
  absl::flat_hash_map<ir::TypeId, NodeId> enclosing_;  // The objects that hand out pointers to plain data of a type.
  absl::flat_hash_set<InstanceId> arming_;             // Those that may start a timer with a callback.
  NodeId panics_ = graph_.add_nodes(1);
  NodeId embedded_boxes_ = graph_.add_nodes(1);   // A value that reflection made may have their methods.
  NodeId retyped_boxes_ = graph_.add_nodes(1);    // Any of their methods may be called through the root Retyped.
  NodeId methods_renamed_ = graph_.add_nodes(1);  // Not empty once a cast has turned one interface into another.
  bool has_foreign_globals_ = false;
  bool makes_writable_ = false;  // It may change the protection of memory so.
  bool makes_executable_ = false;
  bool retyped_calls_ = false;
  bool reflective_calls_ = false;
  bool reflective_methods_ = false;
  std::string unbounded_;
};

}  // namespace chanwatch::alias
