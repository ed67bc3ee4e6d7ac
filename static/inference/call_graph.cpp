#include "static/inference/call_graph.hpp"

#include <algorithm>

#include "base/components.hpp"
#include "static/go/control_flow.hpp"
#include "static/go/instructions.hpp"

namespace chanwatch::inference {

using alias::Analysis;
using alias::InstanceId;

namespace {

bool acts(const ir::Value& value) {
  return value.op == ir::Op::Send || value.op == ir::Op::Receive || value.op == ir::Op::Select ||
         value.op == ir::Op::MakeChan || ir::is_call(value, ir::CallMode::Go);
}

}  // namespace

CallGraph::CallGraph(const Analysis& analysis)
    : analysis_(analysis),
      program_(analysis.program()),
      matters_(analysis.instances().size()),
      once_(analysis.instances().size()),
      loops_(program_.functions.size()) {
  find_what_matters();
  find_single_runs();
}

void CallGraph::find_what_matters() {
  std::vector<std::vector<InstanceId>> callers(matters_.size());
  std::vector<InstanceId> found;
  for (InstanceId id = 0; id < matters_.size(); ++id) {
    const alias::Instance& instance = analysis_.instances()[id];
    bool direct = instance.reached && instance.function != ir::none &&
                  std::ranges::any_of(program_.functions[instance.function].values, acts);
    for (const auto& [at, targets] : instance.calls) {
      direct = direct || !targets->effects.empty();
      for (const InstanceId callee : targets->callees) {
        callers[callee].push_back(id);
      }
    }
    if (direct) {
      found.push_back(id);
    }
  }
  matters_ = reached_from(callers, std::move(found));
}

// An instance runs once if one instruction calls it, and that runs once.
void CallGraph::find_single_runs() {
  std::vector<std::uint32_t> call_sites(once_.size());
  for (const alias::Instance& instance : analysis_.instances()) {
    for (const auto& [at, targets] : instance.calls) {
      for (const InstanceId callee : targets->callees) {
        ++call_sites[callee];
      }
    }
  }
  std::vector<InstanceId> found{Analysis::Initializers, Analysis::Main};
  while (!found.empty()) {
    const InstanceId id = found.back();
    found.pop_back();
    once_[id] = true;
    const alias::Instance& instance = analysis_.instances()[id];
    for (const auto& [at, targets] : instance.calls) {
      if (id == Analysis::Initializers || (!targets->repeats && !in_loop(instance.function, at))) {
        std::ranges::copy_if(targets->callees, std::back_inserter(found),
                             [&](InstanceId callee) { return call_sites[callee] == 1; });
      }
    }
  }
}

bool CallGraph::in_loop(ir::FunctionId function, ir::ValueId instruction) {
  if (function == ir::none) {
    return false;
  }
  const ir::Function& code = program_.functions[function];
  std::vector<bool>& loops = loops_[function];
  if (loops.empty()) {
    const ir::ControlFlow flow(code);
    for (ir::BlockId block = 0; block < std::ssize(code.blocks); ++block) {
      loops.push_back(flow.repeats(block));
    }
  }
  return loops[ir::block_of(code, instruction)];
}

bool CallGraph::runs_at_most_once(InstanceId instance, ir::ValueId instruction) {
  return once_[instance] && !in_loop(analysis_.instances()[instance].function, instruction);
}

// Only the deferred function itself can recover, but the compiler's wrappers and reflect do not count as callers.
bool CallGraph::may_recover(const alias::Targets& deferred) const {
  return std::ranges::any_of(deferred.callees, [&](InstanceId callee) {
    const ir::FunctionId id = analysis_.instances()[callee].function;
    return id == ir::none || program_.functions[id].kind == ir::FunctionKind::Wrapper ||
           std::ranges::any_of(program_.functions[id].values,
                               [](const ir::Value& value) { return ir::is_builtin(value, ir::BuiltinName::Recover); });
  });
}

}  // namespace chanwatch::inference
