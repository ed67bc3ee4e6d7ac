#pragma once

#include "static/role/automaton/channel_moves.hpp"
#include "static/role/automaton/unwinder.hpp"

namespace chanwatch::role {

// The moves of calls and returns. A callee is entered only if that may tell something.
class CallMoves {
 public:
  CallMoves(Operations& operations, InstanceId root, const Interest& interest, States& states, Evaluator& evaluator,
            Unwinder& unwinder, const ChannelMoves& channels);

  // Runs the call `id`, which is the frame's instruction or the last that it has deferred. Nothing if it has no effect.
  std::optional<Node> call(Stack& stack, ir::ValueId id);
  Move leave(Stack stack);

 private:
  bool acts(const Frame& frame, ir::ValueId call) const;
  std::optional<Node> postpone(Stack& stack, ir::ValueId id);
  std::optional<Node> call_known(Stack& stack, ir::ValueId id);
  bool is_worth_entering(Stack& stack, ir::ValueId call, InstanceId callee);
  Move enter(Stack stack, ir::ValueId call, InstanceId callee);
  bool is_tail_call(const Frame& frame);

  Operations& operations_;
  Flow& flow_ = operations_.flow();
  InstanceId root_;
  const Interest& interest_;
  States& states_;
  Evaluator& evaluator_;
  Unwinder& unwinder_;
  const ChannelMoves& channels_;
  std::set<InstanceId> acting_;  // It, or what it calls or starts, has an operation that matters.
};

}  // namespace chanwatch::role
