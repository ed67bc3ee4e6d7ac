#include "collector/locks/terms.hpp"

#include <algorithm>

namespace chanwatch::locks {
namespace {

constexpr std::uint8_t deepest_term = 8;
constexpr std::size_t most_facts = 256;

std::uint64_t low_bytes(std::uint64_t number, std::uint8_t size) {
  return size >= 8 ? number : number & ((std::uint64_t{1} << 8 * size) - 1);
}

std::int64_t with_sign(std::uint64_t number, std::uint8_t size) {
  const int spare = 64 - 8 * std::clamp<int>(size, 1, 8);
  return static_cast<std::int64_t>(number << spare) >> spare;
}

std::uint64_t apply(Operator op, std::uint8_t size, std::uint64_t left, std::uint64_t right) {
  switch (op) {
    case Operator::Add:
      return left + right;
    case Operator::Subtract:
    case Operator::Compare:
      return left - right;
    case Operator::Multiply:
      return left * right;
    case Operator::And:
      return left & right;
    case Operator::Or:
      return left | right;
    case Operator::Xor:
      return left ^ right;
    case Operator::ShiftLeft:
      return left << right % 64;
    case Operator::Truncate:
      return low_bytes(left, size);
    case Operator::SignExtend:
      return with_sign(left, size);
    case Operator::Equal:
      return left == right ? 1 : 0;
    case Operator::Less:
      return with_sign(left, size) < with_sign(right, size) ? 1 : 0;
    case Operator::LessOrEqual:
      return with_sign(left, size) <= with_sign(right, size) ? 1 : 0;
    case Operator::Below:
      return left < right ? 1 : 0;
    case Operator::BelowOrEqual:
      return left <= right ? 1 : 0;
  }
  return 0;
}

bool has_operands(const Term& term) { return term.kind >= Term::Kind::Load; }

}  // namespace

const Fact* Facts::find(TermId term) const {
  const auto found = std::ranges::lower_bound(facts_, term, {}, &Fact::term);
  return found != facts_.end() && found->term == term ? &*found : nullptr;
}

void Facts::set(Fact fact) {
  const auto found = std::ranges::lower_bound(facts_, fact.term, {}, &Fact::term);
  if (found != facts_.end() && found->term == fact.term) {
    *found = found->is_equal ? *found : fact;
  } else if (facts_.size() < most_facts) {
    facts_.insert(found, fact);
  }
}

bool Facts::keep_common(const Facts& other) {
  const auto is_not_zero = [](const Fact& fact) { return fact.is_equal == (fact.number != 0); };
  bool is_weaker = false;
  for (Fact& fact : facts_) {
    const Fact* theirs = other.find(fact.term);
    if (theirs != nullptr && *theirs == fact) continue;
    const Fact common{theirs != nullptr && is_not_zero(fact) && is_not_zero(*theirs) ? fact.term : zero_term, false};
    is_weaker = is_weaker || common != fact;
    fact = common;
  }
  std::erase_if(facts_, [](const Fact& fact) { return fact.term == zero_term; });
  return is_weaker;
}

void Facts::erase_if(const std::function<bool(TermId)>& is_stale) {
  std::erase_if(facts_, [&](const Fact& fact) { return is_stale(fact.term); });
}

Terms::Terms() : terms_(3), shapes_{zero_term, image_term, unknown_term}, depths_(3) {}

Value Terms::add(const Term& term) {
  const int depth = has_operands(term) ? 1 + std::max(depths_[term.left.term], depths_[term.right.term]) : 0;
  if (depth > deepest_term) return {};
  const auto [known, added] = ids_.try_emplace(term, terms_.size());
  const TermId id = known->second;
  if (!added) return {id};
  terms_.push_back(term);
  shapes_.push_back(id);
  depths_.push_back(depth);
  if (has_operands(term)) {
    Term shape = term;
    shape.origin = {};
    shape.left = shape_of(term.left);
    shape.right = shape_of(term.right);
    const TermId shape_id = shape == term ? id : add(shape).term;
    shapes_[id] = shape_id;
  }
  return {id};
}

Value Terms::load(Value address, std::uint8_t size, Origin origin) {
  return address.term == unknown_term ? Value{}
                                      : add({Term::Kind::Load, 0, origin, size, Operator::Add, address, constant(0)});
}

bool Terms::is_boolean(Value value) const {
  const Term& term = terms_[value.term];
  return value.offset == 0 && term.kind == Term::Kind::Computed &&
         (term.op >= Operator::Equal ||
          (term.op == Operator::Xor && term.right == constant(1) && is_boolean(term.left)));
}

Value Terms::truncate(Value value, std::uint8_t size) {
  const Term term = terms_[value.term];
  const bool is_cut = value.offset == 0 && term.kind == Term::Kind::Computed && term.op == Operator::Truncate;
  const bool is_narrow = value.offset == 0 && (is_cut || term.kind == Term::Kind::Load) && term.size <= size;
  if (size >= 8 || is_narrow || is_boolean(value)) return value;
  return add({Term::Kind::Computed, 0, {}, size, Operator::Truncate, is_cut ? term.left : value, constant(0)});
}

Value Terms::test(Operator op, Value comparison) {
  Term term = terms_[comparison.term];
  if (term.kind != Term::Kind::Computed || term.op != Operator::Compare) return {};
  if (term.left.term == term.right.term && (term.left.is_constant() || op == Operator::Equal)) {
    return constant(apply(op, term.size, term.left.offset, term.right.offset));
  }
  term.op = op;
  return add(term);
}

Value Terms::compute(Operator op, std::uint8_t size, Value left, Value right) {
  if (op >= Operator::Equal) return test(op, left);
  if (op == Operator::Compare) {
    left = compute(Operator::Truncate, size, left);
    right = compute(Operator::Truncate, size, right);
  } else if (left.is_constant() && right.is_constant()) {
    return constant(apply(op, size, left.offset, right.offset));
  } else if (op == Operator::Add && (left.is_constant() || right.is_constant())) {
    return {left.term + right.term, left.offset + right.offset};
  } else if (op == Operator::Subtract && right.is_constant()) {
    return left + -right.offset;
  }
  if (left.term == unknown_term || right.term == unknown_term) return {};
  if (op == Operator::Truncate) return truncate(left, size);
  if ((op == Operator::And && left == right) || (op == Operator::Multiply && right == constant(1))) return left;
  if (op != Operator::Add) return add({Term::Kind::Computed, 0, {}, size, op, left, right});
  const auto [first, second] = std::minmax(left.term, right.term);
  return add({Term::Kind::Computed, 0, {}, size, op, {first}, {second}}) + left.offset + right.offset;
}

bool Terms::has_part(TermId id, const std::function<bool(const Term&)>& is_wanted) const {
  const Term& term = terms_[id];
  return id > unknown_term && (is_wanted(term) || (has_operands(term) && (has_part(term.left.term, is_wanted) ||
                                                                          has_part(term.right.term, is_wanted))));
}

std::optional<std::uint64_t> Terms::evaluate(Value value, const Facts& facts, const ReadMemory& memory) const {
  if (value.is_constant()) return value.offset;
  if (const Fact* fact = facts.find(value.term); fact != nullptr && fact->is_equal) return fact->number + value.offset;
  const Term& term = terms_[value.term];
  if (!has_operands(term) || (term.kind == Term::Kind::Load && !memory)) return std::nullopt;
  std::optional<std::uint64_t> result;
  const std::optional<std::uint64_t> left = evaluate(term.left, facts, memory);
  const std::optional<std::uint64_t> right = evaluate(term.right, facts, memory);
  if (term.kind == Term::Kind::Load && left) {
    result = memory(Address(*left), term.size);
  } else if (term.kind == Term::Kind::Load) {
    // The frame has forgotten the address, but may have what another load from it gave.
    const auto twin = std::ranges::find_if(
        facts, [&](const Fact& fact) { return fact.is_equal && shapes_[fact.term] == shapes_[value.term]; });
    result = twin == facts.end() ? std::nullopt : std::optional(twin->number);
  } else if (left && right) {
    result = apply(term.op, term.size, *left, *right);
  } else if (term.op == Operator::Equal && right && cannot_be(term.left, *right, facts)) {
    result = 0;
  }
  return result ? std::optional(*result + value.offset) : std::nullopt;
}

bool Terms::cannot_be(Value value, std::uint64_t number, const Facts& facts) const {
  if (const std::optional<std::uint64_t> known = evaluate(value, facts)) return *known != number;
  const Fact* fact = facts.find(value.term);
  return (fact != nullptr && fact->number + value.offset == number) ||
         (number == 0 && (value.term == image_term || terms_[value.term].kind == Term::Kind::Frame));
}

bool Terms::contradicts(Value value, const Fact& claim, const Facts& facts) const {
  return claim.is_equal ? cannot_be(value, claim.number, facts) : evaluate(value, facts) == claim.number;
}

void Terms::assume(Value value, std::uint64_t number, bool is_equal, Facts& facts) const {
  if (value.term <= unknown_term) return;
  number -= value.offset;
  if (!is_equal && number <= 1 && is_boolean({value.term})) {
    number ^= 1;
    is_equal = true;
  }
  facts.set({value.term, is_equal, number});
  const Term& term = terms_[value.term];
  if (term.kind != Term::Kind::Computed || !is_equal || !term.right.is_constant()) return;
  if (term.op == Operator::Xor) assume(term.left, number ^ term.right.offset, true, facts);
  if (term.op == Operator::Equal) assume(term.left, term.right.offset, number == 1, facts);
}

}  // namespace chanwatch::locks
