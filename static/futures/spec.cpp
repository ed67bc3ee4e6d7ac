#include "static/futures/spec.hpp"

#include <absl/strings/numbers.h>
#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <set>
#include <utility>

namespace chanwatch::futures {
namespace {

std::vector<Operand> operands_of(const Node& node) {
  std::vector<Operand> operands = node.operands;
  for (const Case& option : node.cases) {
    operands.push_back(option.channel);
    operands.insert(operands.end(), option.sent.begin(), option.sent.end());
  }
  return operands;
}

// The futures that this one may call, directly or not.
std::set<FutureId> callees_of(const Spec& spec, FutureId caller) {
  std::set<FutureId> callees;
  for (std::vector<FutureId> work{caller}; !work.empty();) {
    const Future& future = spec.futures[work.back()];
    work.pop_back();
    for (const Node& node : future.nodes) {
      if (node.op == Op::Call && callees.insert(node.target).second) {
        work.push_back(node.target);
      }
    }
  }
  return callees;
}

bool acts(const Node& node) { return is_action(node.op) && node.op != Op::Return; }

bool call_may_act(const Spec& spec, FutureId callee) {
  std::set<FutureId> all = callees_of(spec, callee);
  all.insert(callee);
  return std::ranges::any_of(all, [&](FutureId each) { return std::ranges::any_of(spec.futures[each].nodes, acts); });
}

// How many ways lead to each node from those that a run can reach.
std::vector<int> count_entries(const Future& future) {
  std::vector<int> entries(future.nodes.size());
  entries[0] = 1;
  for (std::vector<NodeId> work{0}; !work.empty();) {
    const Node& node = future.nodes[work.back()];
    work.pop_back();
    for (const NodeId next : successors(node)) {
      if (entries[next]++ == 0) {
        work.push_back(next);
      }
    }
  }
  return entries;
}

// Moves the straight run of silent nodes that `link` leads to behind the action after it, if the two are independent.
// Returns what leads to the run then, or null.
NodeId* put_off(Future& future, const std::vector<int>& entries, NodeId* link) {
  std::set<SlotId> written;
  NodeId* last = link;
  for (; entries[*last] == 1 && !is_action(future.nodes[*last].op); last = future.nodes[*last].next.data()) {
    const Node& node = future.nodes[*last];
    if (node.next.size() != 1 || node.op == Op::Loop || node.op == Op::Call) {
      return nullptr;
    }
    written.insert(node.results.begin(), node.results.end());
  }
  // What an action writes is a temporary of its own, which the run cannot touch.
  Node& action = future.nodes[*last];
  if (entries[*last] != 1 || successors(action).size() != 1 ||
      std::ranges::any_of(operands_of(action), [&](Operand each) { return written.contains(each.slot); })) {
    return nullptr;
  }
  NodeId* after = action.cases.empty() ? action.next.data() : &action.cases[0].next;
  *last = std::exchange(*after, std::exchange(*link, *last));
  return after;
}

}  // namespace

Future with_late_choices(Future future) {
  for (NodeId id = 0; id < future.nodes.size(); ++id) {
    if (const Node& node = future.nodes[id]; node.op == Op::Ghost) {
      const Node skip{.next = {node.next[1]}, .line = node.line};
      std::fill(future.nodes.begin() + id, future.nodes.begin() + skip.next[0], skip);
    }
  }
  const std::vector<int> entries = count_entries(future);
  for (NodeId id = 0; id < future.nodes.size(); ++id) {
    NodeId* link = future.nodes[id].op == Op::Any ? future.nodes[id - 1].next.data() : nullptr;
    while (link != nullptr) {
      link = put_off(future, entries, link);
    }
  }
  return future;
}

std::int64_t compute(Op op, std::int64_t left, std::int64_t right) {
  switch (op) {
    case Op::Add:
      return left + right;
    case Op::Subtract:
      return left - right;
    case Op::Multiply:
      return left * right;
    case Op::Divide:
      return left / right;
    case Op::Remainder:
      return left % right;
    case Op::Least:
      return std::min(left, right);
    case Op::Greatest:
      return std::max(left, right);
    case Op::Equal:
      return left == right ? 1 : 0;
    default:
      return left < right ? 1 : 0;
  }
}

const char* name_of(Op op) {
  constexpr std::array names{"make", "select", "close", "add", "wait", "go", "go", "return"};
  return is_action(op) ? names[static_cast<int>(op) - static_cast<int>(Op::Make)] : "call";
}

std::string text_of(const std::vector<Leaf>& leaves, const std::vector<std::string>& numbers,
                    const std::vector<std::string>& strings) {
  std::vector<std::string> parts;
  for (std::size_t i = 0; i < leaves.size(); ++i) {
    const Leaf& leaf = leaves[i];
    if (leaf.is_array || leaf.sort > Sort::String) {
      continue;
    }
    std::string text = numbers[i];
    if (std::size_t id = 0; leaf.sort == Sort::String) {
      text = absl::SimpleAtoi(text, &id) && id < strings.size() ? strings[id] : "some string";
    } else if (leaf.sort == Sort::Bool) {
      text = text == "0" ? "false" : "true";
    }
    if (leaf.name.empty()) {
      return " " + text;
    }
    parts.push_back(fmt::format("{}: {}", leaf.name.substr(leaf.name.starts_with('.') ? 1 : 0), text));
  }
  return parts.empty() ? "" : fmt::format(" {{{}}}", fmt::join(parts, ", "));
}

std::vector<Leaf> parameter_leaves(const Future& future) {
  return {future.slots.begin(), future.slots.begin() + future.parameter_slots};
}

std::vector<NodeId> successors(const Node& node) {
  std::vector<NodeId> next = node.next;
  for (const Case& option : node.cases) {
    next.push_back(option.next);
  }
  return next;
}

bool only_returns(const Future& future, NodeId from) {
  // Every cycle has a Loop node, so this ends.
  while (future.nodes[from].op == Op::Move && future.nodes[from].results.empty()) {
    from = future.nodes[from].next[0];
  }
  return future.nodes[from].op == Op::Return;
}

bool is_recursive(const Spec& spec, FutureId future) { return callees_of(spec, future).contains(future); }

bool may_act(const Spec& spec, const Future& future, NodeId head) {
  const NodeId end = future.nodes[head].op == Op::Loop ? future.nodes[head].target : head + 1;
  return std::any_of(future.nodes.begin() + head, future.nodes.begin() + end, [&](const Node& node) {
    return acts(node) || (node.op == Op::Call && call_may_act(spec, node.target));
  });
}

bool is_closed_loop(const Future& future, NodeId head) {
  const NodeId end = future.nodes[head].target;
  const auto is_closed = [&](const Node& node) {
    return !is_action(node.op) && node.op != Op::Call && node.op != Op::Declare && node.op != Op::Either &&
           node.op != Op::Any &&
           std::ranges::all_of(node.next, [&](NodeId next) { return next >= head && next <= end; });
  };
  return future.nodes[head].op == Op::Loop &&
         std::all_of(future.nodes.begin() + head, future.nodes.begin() + end, is_closed);
}

bool is_only_for_assertions(const Future& future, NodeId head) {
  if (!is_closed_loop(future, head)) {
    return false;
  }
  std::set<std::uint32_t> asserting_lines;
  for (const Node& node : future.nodes) {
    if (node.op == Op::Assert) {
      asserting_lines.insert(node.line);
    }
  }
  std::set<SlotId> affected;
  for (std::size_t known = ~std::size_t{0}; std::exchange(known, affected.size()) != affected.size();) {
    for (NodeId id = 0; id < future.nodes.size(); ++id) {
      const Node& node = future.nodes[id];
      const bool is_inside = id >= head && id < future.nodes[head].target;
      if (!is_inside &&
          std::ranges::none_of(operands_of(node), [&](Operand each) { return affected.contains(each.slot); })) {
        continue;
      }
      affected.insert(node.results.begin(), node.results.end());
      const bool decides = node.op == Op::Branch && !is_inside && !asserting_lines.contains(node.line);
      if (decides || is_action(node.op) || node.op == Op::Call || node.op == Op::Any) {
        return false;
      }
    }
  }
  return true;
}

std::vector<bool> live_slots(const Future& future, NodeId at) {
  std::vector<std::set<SlotId>> live(future.nodes.size());
  for (bool changed = true; changed;) {
    changed = false;
    for (NodeId id = future.nodes.size(); id-- > 0;) {
      const Node& node = future.nodes[id];
      std::set<SlotId> now;
      for (const NodeId next : successors(node)) {
        now.insert(live[next].begin(), live[next].end());
      }
      for (const SlotId result : node.results) {
        now.erase(result);
      }
      for (const Case& option : node.cases) {
        now.erase(option.ok);
        for (const SlotId result : option.received) {
          now.erase(result);
        }
      }
      for (const Operand operand : operands_of(node)) {
        now.insert(operand.slot);
      }
      now.erase(no_slot);
      changed |= now != live[id];
      live[id] = std::move(now);
    }
  }
  std::vector<bool> flags(future.slots.size());
  for (const SlotId slot : live[at]) {
    flags[slot] = true;
  }
  return flags;
}

bool is_shown_at_once(const Future& future, NodeId any) {
  std::set<SlotId> copies{future.nodes[any].results[0]};
  const auto is_copy = [&](Operand operand) { return copies.contains(operand.slot); };
  for (NodeId at = future.nodes[any].next[0];; at = future.nodes[at].next.back()) {
    const Node& node = future.nodes[at];
    if (is_action(node.op)) {
      return std::ranges::any_of(operands_of(node), is_copy);
    }
    if (node.op == Op::Branch || node.op == Op::Either || node.op == Op::Loop || node.op == Op::Call) {
      return false;
    }
    std::set<SlotId> after = copies;
    for (std::size_t i = 0; i < node.results.size(); ++i) {
      after.erase(node.results[i]);
      if (node.op == Op::Move && is_copy(node.operands[i])) {
        after.insert(node.results[i]);
      }
    }
    copies = std::move(after);
  }
}

}  // namespace chanwatch::futures
