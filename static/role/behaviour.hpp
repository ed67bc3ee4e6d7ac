#pragma once

#include "static/role/automaton/call_moves.hpp"

namespace chanwatch::role {

// The automaton of one call of a function, with the calls below it, worked out as far as it is asked for. Node 0 is its
// start. It has every run that the function has, up to a panic that nothing can recover.
class Behaviour {
 public:
  Behaviour(Operations& operations, InstanceId root, Interest interest);
  Behaviour(const Behaviour&) = delete;
  Behaviour& operator=(const Behaviour&) = delete;

  const Node& operator[](NodeId node);
  std::vector<Position> callers(NodeId node) const;  // Innermost first.
  std::vector<Site> calls(NodeId node) const;        // Outermost first.
  std::uint32_t function_line(NodeId node) const { return flow_.function_of(states_[node].back().instance).line; }
  std::size_t size() const { return states_.size(); }

 private:
  Node start(InstanceId root);
  Node expand(Stack stack);
  Node branch(const Stack& stack);
  std::optional<Node> assert_type(Stack& stack);
  Node unwind(Stack stack);

  Operations& operations_;
  Flow& flow_ = operations_.flow();
  Interest interest_;
  States states_;
  Evaluator evaluator_;
  Unwinder unwinder_;
  ChannelMoves channels_;
  CallMoves calls_;
  std::map<NodeId, Node> nodes_;
};

}  // namespace chanwatch::role
