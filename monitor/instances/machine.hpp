#pragma once

#include "monitor/code_map.hpp"
#include "monitor/instances/evaluator.hpp"
#include "monitor/instances/flow.hpp"
#include "monitor/instances/waiters.hpp"

namespace chanwatch::instances {

// The registers about which something is known, in order. Any other may hold anything that is not followed.
class Registers {
 public:
  struct Binding {
    slice::Operand name;
    Value value;
    bool is_chosen = false;  // The path was split off for this one reference, and stays apart while it is live.
  };

  Value get(slice::Operand operand) const;
  void set(slice::Operand name, Value value, bool is_chosen = false);
  bool is_chosen(slice::Operand name) const;

  absl::InlinedVector<Binding, 4> bindings;
};

// Runs a slice on all the paths that memory allows. Code is unreachable until it has been reached.
//
// Where an address may be one of several, the path splits, so a lock that is held or a flag that is set stops only the
// paths of its own object. A function is run apart for each followed object that it is given.
class Machine {
 public:
  using ActivationId = std::uint32_t;
  struct Activation {
    slice::FunctionId function = slice::none;  // None for the choice among the callees of a site.
    bool has_returned = false;
    Values results;
    Watchers watchers;
  };

  Machine(const CodeMap& code, const ObjectGraph& graph, Typing& typing, Sets& sets, Objects& objects, Waiters& waiters,
          Evaluator& evaluator, Agenda& agenda);

  bool advance() {
    return agenda_.advance([this](std::uint32_t state) { resume(state); });
  }
  Flow& flow(slice::FunctionId function);

  ActivationId add_activation(slice::FunctionId function);
  const Activation& watch(ActivationId id);
  void give(ActivationId id, std::span<const Value> results);                // It returns them.
  void run(ActivationId activation, slice::Step step, Registers registers);  // As part of the present task.
  // True if nothing is known there about any register.
  bool enter(ActivationId activation, slice::Step step, Registers registers);
  void perform(slice::FunctionId function, slice::Step step, std::span<const Value> uses);  // What is postponed.

  void call_root(slice::FunctionId function) { call(function, {}, {}); }
  void fire(NodeId argument, bool is_certain);  // Of a timer.
  std::vector<slice::FunctionId> functions_at(Pc entry) const;
  bool may_skip_to_defers();  // The program has a Goexit, or a shutdown has begun.

 private:
  struct State {
    ActivationId activation;
    slice::Step step;
    TaskId task = 0;
    Registers registers;
  };
  struct Path {
    slice::Step step;
    Registers registers;
  };
  using Choices = absl::InlinedVector<std::pair<slice::Operand, std::uint32_t>, 2>;  // Registers and their sets.
  // What the callees of one call give back.
  struct Outcome {
    bool has_returned = false;
    Values results;
    bool escapes = false;    // The results go to code that has no source.
    bool is_opaque = false;  // One of them may be code that cannot be followed.
  };

  // machine.cpp
  void resume(std::uint32_t state);
  void follow(ActivationId activation, Path path, bool is_at_state);
  bool split(ActivationId activation, Path& path, slice::Operand name);
  bool synchronise(const slice::Instruction& at, slice::Step step, std::span<const Value> uses, Values& results);
  void select(slice::FunctionId function, const Path& path, std::span<const Value> uses);
  std::uint32_t number(const Choices& choices);

  // calls.cpp
  Outcome dispatch(const slice::Function& caller, const slice::Instruction& at, std::span<const Value> uses);
  void call_others(const slice::Site& site, std::span<const Value> arguments, Outcome& outcome);
  void call_none(const slice::Site& site, Outcome& outcome);
  void call_each(const slice::Site& site, std::span<const slice::FunctionId> callees, std::span<const Value> arguments,
                 Outcome& outcome);
  void call_method(const slice::Site& site, const Reference& box, std::span<const Value> arguments, Outcome& outcome);
  void call_value(const slice::Site& site, NodeId closure, std::span<const Value> arguments, Outcome& outcome);
  NodeId frame_of_closure(NodeId closure);
  Values captures_in(NodeId closure, slice::FunctionId function);
  ActivationId call(slice::FunctionId function, std::span<const Value> arguments, std::span<const Value> captures);
  void await(Outcome& outcome, ActivationId callee);
  void absorb(Outcome& outcome, std::span<const Value> results);
  bool may_call(const slice::Site& site, slice::FunctionId function) const;
  bool may_fail_to_accept();

  const CodeMap& map_;
  const Model& model_;
  const slice::Slice& code_;
  const ObjectGraph& graph_;
  Typing& typing_;
  Sets& sets_;
  Objects& objects_;
  Waiters& waiters_;
  Evaluator& evaluator_;
  Agenda& agenda_;
  std::vector<std::unique_ptr<Flow>> flows_;
  std::deque<Activation> activations_;
  std::deque<State> states_;
  std::vector<Path> paths_;
  absl::flat_hash_map<std::tuple<ActivationId, slice::Step, std::uint32_t>, std::uint32_t> state_numbers_;
  absl::flat_hash_map<std::pair<ActivationId, slice::Step>, std::uint32_t> split_states_;
  absl::flat_hash_map<Choices, std::uint32_t> choice_numbers_;
  absl::flat_hash_map<std::pair<slice::FunctionId, std::uint32_t>, ActivationId> activation_numbers_;
  std::vector<std::uint32_t> activation_counts_;  // By function.
  std::vector<ActivationId> most_general_;        // By function: the one that knows nothing of its arguments, if any.
  std::vector<std::uint32_t> step_costs_;         // What the runs that began at each step have cost.
  absl::flat_hash_map<std::tuple<ListId, std::uint32_t, std::uint32_t, bool>, ActivationId> choices_of_callee_;
  mutable absl::node_hash_map<Pc, std::vector<slice::FunctionId>> functions_at_;
  absl::flat_hash_map<NodeId, NodeId> closure_frames_;
  bool may_split_ = true;
  bool may_end_listening_ = false;
  bool has_goexit_ = false;
  Watchers ending_watchers_;
};

}  // namespace chanwatch::instances
