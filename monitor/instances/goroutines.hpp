#pragma once

#include "monitor/instances/seeds.hpp"

namespace chanwatch::instances {

// Sets the machine going from the frames of goroutines that can run.
class Goroutines {
 public:
  Goroutines(Engine& engine, const Snapshot& snapshot) : engine_(engine), snapshot_(snapshot) {}

  const Levels& levels(Waiters::HoldingId holding);
  void start(Waiters::HoldingId holding);
  bool has_failed() const { return has_failed_; }  // One of them runs code that the model does not have.

  // The step at which a goroutine that is blocked may have taken this lock, which it has not given back since.
  slice::Step find_taking(Waiters::HoldingId holding, const Objects::Guard& lock);

 private:
  using Activations = std::vector<Machine::ActivationId>;  // By function of a level.
  struct Resumption {
    const ObjectGraph::Holding& holding;
    const SourceLevel& level;
    Seeds& seeds;
    slice::FunctionId function;
    Machine::ActivationId activation;
    std::vector<slice::Step> statement;
  };

  std::vector<slice::FunctionId> neighbours(const Levels& all, const SourceLevel& level) const;
  void fire_unlisted_timers(const SourceLevel& level);
  void restart(const ObjectGraph::Holding& holding, const SourceLevel& start);
  void start_level(const Resumption& frame, const SourceLevel* inner, const Activations& callees, bool may_recover);
  void pass_results(Machine::ActivationId callee, Seeds& seeds);
  bool is_in_container(const SourceLevel& level) const;
  void go_anywhere(Seeds& seeds, slice::FunctionId function, Machine::ActivationId activation);
  void go_on_after_call(const Resumption& frame, slice::Step call, const Activations& callees);
  void go_on_inside(const Resumption& frame);
  void go_on_after_select(const Resumption& frame, slice::Step step);
  void redo_stores(const Resumption& frame, slice::Step until);
  ObjectGraph::Pointers deferred_in_loops(const Resumption& frame) const;
  void run_defers(const Resumption& frame, slice::FunctionId function, bool all, int depth = 0);
  void narrow_channels(const Resumption& frame, const slice::Instruction& select, Registers& registers);
  bool is_held_until(slice::Step lock, std::span<const slice::Step> statement) const;
  bool leads_to(const slice::Site& site, std::span<const slice::FunctionId> functions, int depth = 0) const;
  bool recovers(slice::FunctionId function) const;

  Engine& engine_;
  const Snapshot& snapshot_;
  const slice::Slice& code_ = engine_.code;
  absl::node_hash_map<Waiters::HoldingId, Levels> levels_;
  std::deque<Seeds> seeds_;
  bool has_failed_ = false;
};

}  // namespace chanwatch::instances
