#include "static/futures/conformance/follower.hpp"

#include <fmt/core.h>

namespace chanwatch::futures {
namespace {

constexpr std::size_t deepest_future_call = 16;
constexpr std::size_t most_silent_steps = 100'000;
constexpr const char* skipped = "a loop that only its future has";

}  // namespace

Follower::Follower(const Spec& spec, Logic& logic) : spec_(spec), logic_(logic) {
  for (FutureId id = 0; id < spec.futures.size(); ++id) {
    is_recursive_.push_back(is_recursive(spec, id));
  }
}

bool Follower::waits_at_loop(const Path& path) const {
  const Node& node = node_of(path);
  return (node.op == Op::Loop && !skips_loop(path)) || (node.op == Op::Call && is_recursive_[node.target]);
}

bool Follower::skips_loop(const Path& path) const {
  const auto [known, is_new] = is_skipped_.try_emplace(&node_of(path));
  if (is_new) {
    known->second = is_only_for_assertions(future_of(path), path.future.back().at);
  }
  return known->second;
}

// The code has no loop like it, so what it sets may be anything. The composition sees to it that it ends.
void Follower::skip_loop(FutureFrame& frame) {
  const Future& future = spec_.futures[frame.future];
  for (const NodeId end = future.nodes[frame.at].target; frame.at < end; ++frame.at) {
    for (const SlotId slot : future.nodes[frame.at].results) {
      set(frame.slots[slot], logic_.fresh(future.slots[slot].is_array, skipped));
    }
  }
}

// The composition gives up long before a future's number leaves this range, so the code need not follow it further.
expr Follower::is_in_range(const expr& term, const Leaf& leaf) {
  if (leaf.is_array || (leaf.sort != Sort::Int && leaf.sort != Sort::Bool)) {
    return logic_.always(true);
  }
  const expr limit = logic_.number(largest_number);
  return leaf.sort == Sort::Int ? term >= -limit && term <= limit : term >= 0 && term <= 1;
}

FutureFrame Follower::enter(Path& path, FutureId future, const std::vector<expr>& arguments) {
  FutureFrame frame{future, 0, arguments};
  const std::vector<Leaf>& slots = spec_.futures[future].slots;
  for (std::size_t slot = 0; slot < slots.size(); ++slot) {
    if (slot < arguments.size()) {
      path.facts.push_back(is_in_range(arguments[slot], slots[slot]));
    } else {
      frame.slots.push_back(slots[slot].is_array ? logic_.zeros() : logic_.number(0));
    }
  }
  return frame;
}

expr Follower::value_of(const Path& path, Operand operand, bool is_array) {
  return !operand.is_constant() ? path.future.back().slots[operand.slot]
         : is_array             ? logic_.zeros()
                                : logic_.number(operand.constant);
}

std::vector<expr> Follower::values_of(const Path& path, const std::vector<Operand>& operands,
                                      const std::vector<Leaf>& leaves) {
  std::vector<expr> values;
  values.reserve(operands.size());
  for (std::size_t i = 0; i < operands.size(); ++i) {
    values.push_back(value_of(path, operands[i], i < leaves.size() && leaves[i].is_array));
  }
  return values;
}

expr Follower::calculate(Path& path, const Node& node) {
  const expr left = value_of(path, node.operands[0], !is_arithmetic(node.op));
  const expr right = value_of(path, node.operands[1]);
  switch (node.op) {
    case Op::Equal:
      return logic_.flag(left == right);
    case Op::Less:
      return logic_.flag(left < right);
    case Op::Least:
      return z3::ite(right < left, right, left);
    case Op::Greatest:
      return z3::ite(right > left, right, left);
    case Op::Update:
      return z3::store(left, right, value_of(path, node.operands[2]));
    default:
      break;
  }
  expr result = (node.op == Op::Add        ? left + right
                 : node.op == Op::Subtract ? left - right
                 : node.op == Op::Multiply ? left * right
                 : node.op == Op::Divide   ? quotient(left, right)
                 : node.op == Op::Element  ? z3::select(left, right)
                                           : remainder(left, right))
                    .simplify();
  if (!path.is_choosing || !path.has_guessed) {  // A wrong guess may overflow where the right one does not.
    path.facts.push_back(is_in_range(result, future_of(path).slots[node.results[0]]));
  }
  return result;
}

void Follower::call(Path& path, const Node& node) {
  const std::vector<Leaf>& slots = spec_.futures[node.target].slots;
  FutureFrame callee = enter(path, node.target, values_of(path, node.operands, slots));
  if (only_returns(future_of(path), node.next[0])) {
    path.future.pop_back();
  } else if (path.future.size() == deepest_future_call) {
    throw Unsupported{fmt::format("its future's calls are nested more than {} deep", deepest_future_call)};
  } else {
    path.future.back().at = node.next[0];
  }
  path.future.push_back(std::move(callee));
}

// False if no run is left on the path.
bool Follower::step(Path& path, std::vector<Path>& forks) {
  const Node& node = node_of(path);
  FutureFrame& frame = path.future.back();
  if (node.op == Op::Return) {
    path.future.pop_back();
    return true;
  }
  if (node.op == Op::Call) {
    call(path, node);
    return true;
  }
  if (node.op == Op::Loop && skips_loop(path)) {
    skip_loop(frame);
    return true;
  }
  frame.at = node.next.back();
  if (node.op == Op::Move) {
    std::vector<expr> values;
    values.reserve(node.results.size());
    for (std::size_t i = 0; i < node.results.size(); ++i) {
      values.push_back(value_of(path, node.operands[i], frame.slots[node.results[i]].is_array()));
    }
    for (std::size_t i = 0; i < values.size(); ++i) {
      frame.slots[node.results[i]] = values[i];
    }
  } else if (node.op == Op::Declare) {
    set(path.last_declared_group, (path.last_declared_group - 1).simplify());
    frame.slots[node.results[0]] = path.last_declared_group;
  } else if (!node.results.empty()) {
    set(frame.slots[node.results[0]], calculate(path, node));
  } else if (node.op == Op::Assert && !path.is_choosing && !path.has_sampled) {
    // The composition checks it, but only on the values that it samples, and a wrong choice must excuse nothing.
    const expr condition = is_true(value_of(path, node.operands[0]));
    if (logic_.doubt_in({condition}) == skipped || logic_.must(path, condition)) {
      return true;
    }
    has_assumed_ = true;
    path.conditions.push_back(condition);
    return logic_.may(path, logic_.always(true));
  } else if (node.op == Op::Branch) {
    const expr condition = is_true(value_of(path, node.operands[0]));
    if (logic_.must(path, condition)) {
      frame.at = node.next[0];
    } else if (logic_.may(path, condition)) {
      Path& other = forks.emplace_back(path);
      other.future.back().at = node.next[0];
      other.conditions.push_back(condition);
      path.conditions.push_back(!condition);
    }
  }
  return true;
}

std::vector<Path> Follower::settle(Path path, bool leaves_loop) {
  std::vector<Path> settled;
  std::vector<Path> work;
  if (leaves_loop) {
    step(path, work);
  }
  work.push_back(std::move(path));
  for (std::size_t steps = 0; !work.empty(); ++steps) {
    if (steps == most_silent_steps) {
      throw Unsupported{"its future takes too many steps without an action"};
    }
    Path current = std::move(work.back());
    work.pop_back();
    const Op op = node_of(current).op;
    const bool acts = is_action(op) && (op != Op::Return || current.future.size() == 1);
    if (acts || op == Op::Either || op == Op::Any || waits_at_loop(current)) {
      settled.push_back(std::move(current));
    } else if (step(current, work)) {
      work.push_back(std::move(current));
    }
  }
  return settled;
}

std::vector<Path> Follower::pass(Path path, const std::vector<expr>& results) {
  const Node& node = node_of(path);
  for (std::size_t i = 0; i < node.results.size(); ++i) {
    path.future.back().slots[node.results[i]] = results[i];
  }
  path.future.back().at = node.next[0];
  return settle(std::move(path));
}

std::vector<Path> Follower::pass(Path path, const Case& taken, const std::vector<expr>& message, const expr& ok) {
  FutureFrame& frame = path.future.back();
  for (std::size_t i = 0; i < taken.received.size(); ++i) {
    const Leaf& leaf = spec_.types[taken.message].leaves[i];
    set(frame.slots[taken.received[i]], message.empty() ? value_of(path, {}, leaf.is_array) : message[i]);
    path.facts.push_back(is_in_range(frame.slots[taken.received[i]], leaf));
  }
  if (taken.ok != no_slot) {
    frame.slots[taken.ok] = ok;
  }
  frame.at = taken.next;
  return settle(std::move(path));
}

}  // namespace chanwatch::futures
