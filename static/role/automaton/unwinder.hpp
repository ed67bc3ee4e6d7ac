#pragma once

#include "static/role/automaton/evaluator.hpp"
#include "static/role/panics.hpp"

namespace chanwatch::role {

// The moves of panics and of runtime.Goexit. A panic is followed only where something may recover it. Any other ends
// the process, and with it the session.
class Unwinder {
 public:
  Unwinder(Operations& operations, States& states, Evaluator& evaluator, InstanceId root)
      : operations_(operations),
        states_(states),
        evaluator_(evaluator),
        panics_(operations),
        is_recovered_above_(panics_.is_recovered_above(root)) {}

  const Panics& panics() const { return panics_; }
  bool is_recovered_above() const { return is_recovered_above_; }
  bool is_guarded(const Stack& stack) const;
  bool may_cut_short(const Stack& stack, ir::ValueId call, std::span<const InstanceId> skipped, Unwinding how);
  Frame* recoverable(Stack& stack) const;

  Move panic(Stack stack, std::string note = {});
  Move begin_unwinding(Stack stack, Unwinding why);
  std::optional<Node> check_for_panic(Stack& stack);
  void recover(Stack& stack) const;  // Runs the call of recover that the last frame is at.

 private:
  Operations& operations_;
  Flow& flow_ = operations_.flow();
  States& states_;
  Evaluator& evaluator_;
  Panics panics_;
  bool is_recovered_above_;
};

}  // namespace chanwatch::role
