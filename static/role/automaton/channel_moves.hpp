#pragma once

#include "static/role/automaton/evaluator.hpp"

namespace chanwatch::role {

// The moves of sends, receives and selects.
class ChannelMoves {
 public:
  ChannelMoves(Operations& operations, const Interest& interest, States& states, Evaluator& evaluator);

  Node communicate(const Stack& stack);
  bool is_message_type(ir::TypeId type) const { return message_types_.contains(type); }  // Of a channel that matters.

 private:
  void add_moves(Node& node, const Stack& stack, const Operation& operation, std::size_t result);

  Operations& operations_;
  Flow& flow_ = operations_.flow();
  const Interest& interest_;
  States& states_;
  Evaluator& evaluator_;
  std::set<ir::TypeId> message_types_;
};

}  // namespace chanwatch::role
