#pragma once

#include <absl/container/inlined_vector.h>

#include "static/checker/system.hpp"

// The control flow of a System.
namespace chanwatch::checker {

constexpr bool has_callee(Op op) { return op == Op::Call || op == Op::Spawn || op == Op::Defer; }
constexpr bool is_arithmetic(Op op) { return op >= Op::Add && op <= Op::LessEqual; }

constexpr bool makes_object(Op op) {
  return op == Op::NewRecord || op == Op::NewChannel || op == Op::NewContext || op == Op::NewTimer ||
         op == Op::NewMutex || op == Op::NewWaitGroup || op == Op::NewCond || op == Op::NewOnce;
}

// Where a step with one successor goes on.
inline StepId step_after(const Step& step, StepId id) { return step.next.empty() ? id + 1 : step.next[0]; }

inline absl::InlinedVector<StepId, 4> successors_of(const Step& step, StepId id) {
  absl::InlinedVector<StepId, 4> successors;
  if (step.op == Op::Select) {
    for (const Case& option : step.cases) {
      successors.push_back(option.next);
    }
  } else if (step.op == Op::Branch || step.op == Op::Choose) {
    successors.assign(step.next.begin(), step.next.end());
  } else if (step.op != Op::Return && step.op != Op::Goexit && step.op != Op::Exit && step.op != Op::GiveUp) {
    successors.push_back(step_after(step, id));
  }
  return successors;
}

inline Local result_of(const Step& step, std::size_t index) {
  return index < step.results.size() ? step.results[index] : discard;
}

}  // namespace chanwatch::checker
