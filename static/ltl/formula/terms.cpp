#include "static/ltl/formula/terms.hpp"

#include <algorithm>

namespace chanwatch::ltl {
namespace {

using Kind = Term::Kind;

constexpr std::size_t most_implications = 500'000;
constexpr int deepest_implication = 1000;

// Only Now, Next, Or, Until and WeakUntil are made directly.
Kind dual_of(Kind kind) {
  switch (kind) {
    case Kind::Or:
      return Kind::And;
    case Kind::Until:
      return Kind::Release;
    case Kind::WeakUntil:
      return Kind::StrongRelease;
    default:
      return kind;
  }
}

std::vector<TermId> each_negated(std::vector<TermId> terms) {
  std::ranges::transform(terms, terms.begin(), negated);
  return terms;
}

// Moves the terms that pass the test to the result.
template <typename Test>
std::vector<TermId> extract(std::vector<TermId>& terms, Test test) {
  std::vector<TermId> passed;
  std::ranges::copy_if(terms, std::back_inserter(passed), test);
  std::erase_if(terms, test);
  return passed;
}

}  // namespace

Terms::Terms(Guards& guards, Budget& budget) : guards_(guards), budget_(budget) { now(no_letter); }

TermId Terms::add(const Formula& formula) {
  std::vector<TermId> ids;
  ids.reserve(formula.nodes.size());
  for (const Formula::Node& node : formula.nodes) {
    ids.push_back(rewritten(node, ids));
  }
  return ids.back();
}

TermId Terms::rewritten(const Formula::Node& node, const std::vector<TermId>& earlier) {
  if (node.op == Operator::Atom) {
    return now(guards_.atom(node.left));
  }
  if (node.op == Operator::True || node.op == Operator::False) {
    return node.op == Operator::True ? true_term : false_term;
  }
  const TermId left = earlier[node.left];
  const TermId right = earlier[node.right];
  switch (node.op) {
    case Operator::Next:
      return next(left);
    case Operator::Eventually:
      return eventually(left);
    case Operator::Always:
      return always(left);
    case Operator::And:
      return all_of({left, right});
    case Operator::Or:
      return any_of({left, right});
    case Operator::Implies:
      return any_of({negated(left), right});
    case Operator::Equivalent:
      return any_of({all_of({left, right}), all_of({negated(left), negated(right)})});
    case Operator::Xor:
      return any_of({all_of({left, negated(right)}), all_of({negated(left), right})});
    case Operator::Until:
      return until(left, right);
    case Operator::Release:
      return release(left, right);
    case Operator::WeakUntil:
      return weak_until(left, right);
    case Operator::StrongRelease:
      return strong_release(left, right);
    default:
      return negated(left);
  }
}

TermId Terms::intern(Kind kind, std::vector<TermId> operands, Guard guard) {
  budget_.spend(100 + operands.size());
  const auto [entry, is_new] = ids_.try_emplace({kind, guard, operands}, terms_.size());
  const TermId id = entry->second;
  if (!is_new) {
    return id;
  }
  const auto all_are = [&](bool Term::* quality) {
    return std::ranges::all_of(operands, [&](TermId each) { return terms_[each].*quality; });
  };
  const bool varies = kind == Kind::Now && guard != no_letter;
  const bool eventual = !varies && (all_are(&Term::eventual) || (kind == Kind::Until && operands.front() == true_term));
  const bool universal = !varies && all_are(&Term::universal);
  const bool bounded = kind != Kind::Until && kind != Kind::WeakUntil && all_are(&Term::bounded);
  const Guard opposite = kind == Kind::Now ? guards_.opposite(guard) : no_letter;
  Term dual{dual_of(kind), opposite, each_negated(operands), universal, eventual, bounded};
  ids_.try_emplace({dual.kind, dual.guard, dual.operands}, negated(id));
  terms_.push_back({kind, guard, std::move(operands), eventual, universal, bounded});
  terms_.push_back(std::move(dual));
  return id;
}

TermId Terms::next(TermId operand) { return is_timeless(operand) ? operand : intern(Kind::Next, {operand}); }

TermId Terms::all_of(std::vector<TermId> operands) { return negated(any_of(each_negated(std::move(operands)))); }

TermId Terms::any_of(std::vector<TermId> pending) {
  std::vector<TermId> kept;
  while (!pending.empty()) {
    const TermId term = pending.back();
    pending.pop_back();
    if (terms_[term].kind == Kind::Or) {
      pending.insert(pending.end(), terms_[term].operands.begin(), terms_[term].operands.end());
      continue;
    }
    std::optional<TermId> merged;
    const auto partner = std::ranges::find_if(kept, [&](TermId other) {
      merged = merged_alternatives(term, other);
      return merged.has_value();
    });
    if (merged) {
      kept.erase(partner);
      pending.push_back(*merged);
    } else {
      kept.push_back(term);
    }
  }
  if (kept.size() < 2) {
    return kept.empty() ? false_term : kept.front();
  }
  std::ranges::sort(kept);
  return intern(Kind::Or, std::move(kept));
}

// One term for `one | other`, if a rule gives one.
std::optional<TermId> Terms::merged_alternatives(TermId one, TermId other) {
  const Term& first = terms_[one];
  const Term& second = terms_[other];
  if (first.kind == Kind::Now && second.kind == Kind::Now) {
    return now(guards_.either(first.guard, second.guard));
  }
  if (implies(one, other)) {
    return other;
  }
  if (implies(other, one)) {
    return one;
  }
  if (implies(negated(one), other)) {
    return true_term;
  }
  if (first.kind != second.kind || first.kind == Kind::And) {
    return std::nullopt;
  }
  if (first.kind == Kind::Next) {
    return next(any_of({first.left(), second.left()}));
  }
  if (first.kind == Kind::Until || first.kind == Kind::WeakUntil) {
    if (first.left() != second.left()) {
      return std::nullopt;
    }
    const TermId goal = any_of({first.right(), second.right()});
    return first.kind == Kind::Until ? until(first.left(), goal) : weak_until(first.left(), goal);
  }
  if (first.right() == second.right()) {
    const TermId end = any_of({first.left(), second.left()});
    return first.kind == Kind::Release ? release(end, first.right()) : strong_release(end, first.right());
  }
  // G F a | G F b is G F (a | b).
  if (is_always(one) && is_always(other) && terms_[first.right()].eventual && terms_[second.right()].eventual) {
    return always(any_of({first.right(), second.right()}));
  }
  return std::nullopt;
}

TermId Terms::until(TermId left, TermId right) {
  const Term& goal = terms_[right];
  if (goal.eventual || implies(left, right)) {
    return right;
  }
  if (implies(negated(right), left)) {
    left = true_term;
  }
  if ((goal.kind == Kind::Until || goal.kind == Kind::WeakUntil) && implies(left, goal.left())) {
    return right;
  }
  if (goal.kind == Kind::Until && implies(goal.left(), left)) {
    return until(left, goal.right());
  }
  if (goal.kind == Kind::Next && (left == true_term || terms_[left].kind == Kind::Next)) {
    return next(until(left == true_term ? left : terms_[left].left(), goal.left()));
  }
  if (goal.kind == Kind::And || goal.kind == Kind::Or) {
    // An alternative `F a` stays inside, or `any_of` would put it back.
    std::vector<TermId> inside = goal.operands;
    std::vector<TermId> outside = extract(inside, [&](TermId each) {
      return is_timeless(each) && (goal.kind == Kind::And || terms_[each].kind != Kind::Until);
    });
    if (!outside.empty()) {
      outside.push_back(until(left, goal.kind == Kind::And ? all_of(inside) : any_of(inside)));
      return goal.kind == Kind::And ? all_of(outside) : any_of(outside);
    }
  }
  if (const std::optional<TermId> simpler = left == true_term ? simpler_goal(right) : std::nullopt) {
    return eventually(*simpler);
  }
  return intern(Kind::Until, {left, right});
}

// A term that is reached exactly if this one is: F of the one equals F of the other.
std::optional<TermId> Terms::simpler_goal(TermId goal) {
  const Term& term = terms_[goal];
  if (term.kind == Kind::StrongRelease) {
    return all_of(term.operands);
  }
  if (term.kind == Kind::Or) {
    std::vector<TermId> goals = term.operands;
    for (TermId& each : goals) {
      each = terms_[each].kind == Kind::Until ? terms_[each].right() : each;
    }
    return goals == term.operands ? std::nullopt : std::optional(any_of(goals));
  }
  return is_always(goal) ? simpler_persistence(term.right()) : std::nullopt;
}

// A simpler goal than `G kept`.
std::optional<TermId> Terms::simpler_persistence(TermId kept) {
  const Term& term = terms_[kept];
  std::vector<TermId> parts = term.operands;
  if (term.kind == Kind::Or) {
    // F G (a | G b) is F (G a | G b).
    std::vector<TermId> lasting = extract(parts, [&](TermId each) { return terms_[each].universal; });
    if (!lasting.empty()) {
      lasting.push_back(always(any_of(parts)));
      return any_of(lasting);
    }
  } else if (term.kind == Kind::And) {
    // F G (a & X b) is F G (a & b).
    for (TermId& each : parts) {
      each = terms_[each].kind == Kind::Next ? terms_[each].left() : each;
    }
    if (parts != term.operands) {
      return always(all_of(parts));
    }
  }
  return std::nullopt;
}

TermId Terms::weak_until(TermId left, TermId right) {
  if (right == false_term) {
    return always(left);
  }
  if (implies(left, right)) {
    return right;
  }
  if (implies(negated(right), left)) {
    return true_term;
  }
  if (terms_[left].universal) {
    return any_of({left, right});
  }
  if (terms_[right].eventual) {
    return any_of({always(left), right});
  }
  if (terms_[left].kind == Kind::Next && terms_[right].kind == Kind::Next) {
    return next(weak_until(terms_[left].left(), terms_[right].left()));
  }
  return intern(Kind::WeakUntil, {left, right});
}

bool Terms::implies(TermId premise, TermId conclusion, int depth) {
  if (premise == conclusion || premise == false_term || conclusion == true_term) {
    return true;
  }
  budget_.spend(5);
  if (terms_[premise].kind == Kind::Now && terms_[conclusion].kind == Kind::Now) {
    return guards_.implies(terms_[premise].guard, terms_[conclusion].guard);
  }
  if (const auto known = implications_.find({premise, conclusion}); known != implications_.end()) {
    return known->second;
  }
  if (depth > deepest_implication || implications_.size() > most_implications) {
    return false;
  }
  budget_.spend(20);
  const bool follows = follows_from_parts(premise, conclusion, depth + 1) ||
                       follows_from_parts(negated(conclusion), negated(premise), depth + 1);
  implications_[{premise, conclusion}] = follows;
  return follows;
}

// Takes the premise apart. The contrapositive does the same for the conclusion.
bool Terms::follows_from_parts(TermId premise, TermId conclusion, int depth) {
  const Term& from = terms_[premise];
  const Term& to = terms_[conclusion];
  const auto suffices = [&](TermId part) { return implies(part, conclusion, depth); };
  const auto by_operands = [&] {
    return implies(from.left(), to.left(), depth) && implies(from.right(), to.right(), depth);
  };
  switch (from.kind) {
    case Kind::Now:
      return false;
    case Kind::Next:
      return (to.kind == Kind::Next && by_operands()) || (to.eventual && suffices(from.left()));
    case Kind::Or:
      return std::ranges::all_of(from.operands, suffices);
    case Kind::And:
      return std::ranges::any_of(from.operands, suffices);
    case Kind::Until:
      return (suffices(from.right()) && (to.eventual || suffices(from.left()))) ||
             ((to.kind == Kind::Until || to.kind == Kind::WeakUntil) && by_operands());
    case Kind::WeakUntil:
      return std::ranges::all_of(from.operands, suffices) || (to.kind == Kind::WeakUntil && by_operands());
    case Kind::Release:
      return suffices(from.right());
    case Kind::StrongRelease:
      return suffices(from.right()) || (to.eventual && suffices(from.left()));
  }
  return false;
}

}  // namespace chanwatch::ltl
