#include "static/ltl/formula/formula.hpp"

#include <algorithm>
#include <cassert>

namespace chanwatch::ltl {
namespace {

// A subformula's truth at each position of a lasso.
using Truth = std::vector<bool>;

// The operator's one-step law: its truth here, from its operands' here and its own at the next position.
bool step(Operator op, bool left, bool right, bool later) {
  switch (op) {
    case Operator::Not:
      return !left;
    case Operator::Eventually:
      return left || later;
    case Operator::Always:
      return left && later;
    case Operator::And:
      return left && right;
    case Operator::Or:
      return left || right;
    case Operator::Implies:
      return !left || right;
    case Operator::Equivalent:
      return left == right;
    case Operator::Xor:
      return left != right;
    case Operator::Until:
    case Operator::WeakUntil:
      return right || (left && later);
    case Operator::Release:
    case Operator::StrongRelease:
      return right && (left || later);
    default:
      return op == Operator::True;
  }
}

bool may_wait_for_ever(Operator op) {
  return op == Operator::Always || op == Operator::WeakUntil || op == Operator::Release;
}

}  // namespace

bool Formula::uses_next() const {
  return std::ranges::any_of(nodes, [](const Node& node) { return node.op == Operator::Next; });
}

Formula negation(const Formula& formula) {
  Formula negated = formula;
  negated.nodes.push_back({Operator::Not, static_cast<std::uint32_t>(formula.nodes.size() - 1)});
  return negated;
}

bool satisfies(const Formula& formula, std::span<const Letter> prefix, std::span<const Letter> cycle) {
  assert(!cycle.empty());
  const std::size_t length = prefix.size() + cycle.size();
  std::vector<Truth> truths(formula.nodes.size(), Truth(length));
  for (std::size_t index = 0; index < truths.size(); ++index) {
    const auto [op, left, right] = formula.nodes[index];
    Truth& truth = truths[index];
    // The first pass starts from a guess, and settles the cycle's first position. The second starts from that.
    truth[prefix.size()] = may_wait_for_ever(op);
    for (int pass = 0; pass < 2; ++pass) {
      for (std::size_t at = length; at-- > 0;) {
        const std::size_t next = at + 1 < length ? at + 1 : prefix.size();
        if (op == Operator::Atom) {
          truth[at] = ((at < prefix.size() ? prefix[at] : cycle[at - prefix.size()]) >> left & 1) != 0;
        } else if (op == Operator::Next) {
          truth[at] = truths[left][next];
        } else {
          truth[at] = step(op, truths[left][at], truths[right][at], truth[next]);
        }
      }
    }
  }
  return truths.back()[0];
}

}  // namespace chanwatch::ltl
