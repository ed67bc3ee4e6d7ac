#include "static/futures/composition/influence.hpp"

#include <algorithm>
#include <set>
#include <utility>

namespace chanwatch::futures {
namespace {

// What a value may reach, whatever the order of the steps. Channels are told apart only by their type.
struct Reach {
  std::set<std::pair<FutureId, SlotId>> slots;
  std::set<std::pair<TypeId, std::size_t>> leaves;  // Of messages.

  std::size_t size() const { return slots.size() + leaves.size(); }
  bool has(FutureId future, Operand operand) const { return slots.contains({future, operand.slot}); }
};

// These return true if the value affects an action there.
bool spread_through(const Case& option, FutureId future, Reach& reach) {
  for (std::size_t i = 0; i < option.sent.size(); ++i) {
    if (reach.has(future, option.sent[i])) {
      reach.leaves.emplace(option.message, i);
    }
  }
  for (std::size_t i = 0; i < option.received.size(); ++i) {
    if (reach.leaves.contains({option.message, i})) {
      reach.slots.emplace(future, option.received[i]);
    }
  }
  return reach.has(future, option.channel);
}

bool spread_through(const Spec& spec, const Node& node, FutureId future, Reach& reach) {
  const bool has_callee = node.op == Op::Call || node.op == Op::Go || node.op == Op::GroupGo;
  for (SlotId i = 0; i < node.operands.size(); ++i) {
    if (!reach.has(future, node.operands[i])) {
      continue;
    }
    if (has_callee && i < spec.futures[node.target].parameter_slots) {
      reach.slots.emplace(node.target, i);
    } else if (node.op == Op::Branch || is_action(node.op)) {
      return true;
    } else if (node.op == Op::Move) {
      reach.slots.emplace(future, node.results[i]);
    } else if (!node.results.empty()) {
      reach.slots.emplace(future, node.results[0]);
    }
  }
  return std::ranges::any_of(node.cases, [&](const Case& option) { return spread_through(option, future, reach); });
}

}  // namespace

bool may_affect_actions(const Spec& spec, FutureId future, NodeId choice) {
  const Node& source = spec.futures[future].nodes[choice];
  if (source.op != Op::Any) {
    return true;
  }
  Reach reach{.slots = {{future, source.results[0]}}};
  for (std::size_t known = 0; std::exchange(known, reach.size()) != reach.size();) {
    for (FutureId id = 0; id < spec.futures.size(); ++id) {
      if (std::ranges::any_of(spec.futures[id].nodes,
                              [&](const Node& node) { return spread_through(spec, node, id, reach); })) {
        return true;
      }
    }
  }
  return false;
}

}  // namespace chanwatch::futures
