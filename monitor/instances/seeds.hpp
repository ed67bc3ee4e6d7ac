#pragma once

#include "monitor/instances/levels.hpp"
#include "monitor/instances/machine.hpp"

namespace chanwatch::instances {

// What the code of one compiled frame may have come from. A callee that is inlined need leave no trace.
struct Sources {
  std::vector<slice::FunctionId> made;         // The functions that it makes values of.
  absl::flat_hash_set<std::uint32_t> globals;  // That it names.
  absl::flat_hash_set<std::uint32_t> stored;   // The keys of the cells that it stores to.
};

// The parts of one analysis.
struct Engine {
  Engine(const CodeMap& code_map, const ObjectGraph& object_graph, std::function<void(Waiters::HoldingId)> on_release)
      : map(code_map), graph(object_graph), waiters(model, graph, objects, sets, agenda, std::move(on_release)) {}

  const CodeMap& map;
  const ObjectGraph& graph;
  const Model& model = *map.subject().model;
  const slice::Slice& code = model.slice;
  Agenda agenda;
  Sets sets;
  Typing typing{model, graph, agenda};
  Objects objects{code,
                  graph,
                  typing,
                  sets,
                  agenda,
                  [this](NodeId node) { waiters.note_loss(node); },
                  [this](Value value, slice::TypeId type) { evaluator.escape(value, type); }};
  Waiters waiters;
  Evaluator evaluator{code, graph, typing, sets, objects, agenda};
  Machine machine{map, graph, typing, sets, objects, waiters, evaluator, agenda};
  absl::node_hash_map<std::vector<slice::FunctionId>, Sources> sources;  // By neighbours.
};

// What the registers of a function may hold in a real frame. Nothing says which slot has which, and optimised code need
// not keep them all. But whatever a frame will touch, it has a pointer into, or can work out again from one.
class Seeds {
 public:
  // `neighbours` are the functions whose code is in the same compiled frame.
  Seeds(Engine& engine, const SourceLevel& level, std::vector<slice::FunctionId> neighbours,
        ObjectGraph::Pointers more = {});

  Seeds with(const ObjectGraph::Pointers& more) const { return {engine_, level_, neighbours_, more}; }

  void add(slice::TypeId type, Value value);  // A result of that type of any call may be it.

  Value of(slice::FunctionId function, slice::Operand operand);
  Values uses_of(slice::FunctionId function, slice::Step step);
  Registers at(slice::FunctionId function, slice::Step step);
  Values results(slice::FunctionId function);

 private:
  Value find(slice::FunctionId function, slice::Operand name, int depth);
  Value by_type(slice::TypeId type, bool made_here);
  Value work_out(slice::FunctionId function, slice::Operand name, slice::Step definition, int depth);
  bool is_made_here(slice::FunctionId function, slice::Operand name, const slice::Instruction& definition);
  const Sources& sources();
  Value work_out_pending(slice::FunctionId function, slice::Operand name, int depth);
  Value inside_held(slice::TypeId type) {
    return held_.empty() ? no_value : engine_.objects.inside_frame(frame(), type);
  }
  void open_closures();
  void add_maps(slice::TypeId type, References& found);
  void note_functions(slice::TypeId type);
  NodeId frame();
  std::span<const std::uint32_t> inlined() const;

  Engine& engine_;
  const SourceLevel& level_;
  std::vector<slice::FunctionId> neighbours_;
  ObjectGraph::Pointers held_;
  const Sources* sources_ = nullptr;
  NodeId frame_ = ObjectGraph::no_node;
  absl::flat_hash_map<std::pair<slice::TypeId, bool>, Value> by_type_;
  absl::flat_hash_map<slice::TypeId, Value> added_;  // By shape.
  Watchers watchers_;
  absl::flat_hash_map<std::pair<slice::Operand, slice::Step>, Value> worked_out_;  // While one operand is sought.
};

}  // namespace chanwatch::instances
