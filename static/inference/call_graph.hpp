#pragma once

#include "static/alias/analysis.hpp"

namespace chanwatch::inference {

// What follows for each instance from who calls whom.
class CallGraph {
 public:
  explicit CallGraph(const alias::Analysis& analysis);

  // It, or something that it calls, uses a channel or a lock or starts a goroutine.
  bool matters(alias::InstanceId instance) const { return matters_[instance]; }
  bool runs_at_most_once(alias::InstanceId instance, ir::ValueId instruction);
  bool may_recover(const alias::Targets& deferred) const;

 private:
  void find_what_matters();
  void find_single_runs();
  bool in_loop(ir::FunctionId function, ir::ValueId instruction);

  const alias::Analysis& analysis_;
  const ir::Program& program_;
  std::vector<bool> matters_;
  std::vector<bool> once_;
  std::vector<std::vector<bool>> loops_;  // By function and block.
};

}  // namespace chanwatch::inference
