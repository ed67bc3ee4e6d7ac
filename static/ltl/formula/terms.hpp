#pragma once

#include <absl/container/flat_hash_map.h>

#include <deque>
#include <optional>
#include <tuple>
#include <vector>

#include "static/ltl/formula/guards.hpp"

namespace chanwatch::ltl {

// Terms are made in pairs, so that a term's negation differs from it in the lowest bit.
using TermId = std::uint32_t;
inline constexpr TermId false_term = 0;
inline constexpr TermId true_term = 1;
constexpr TermId negated(TermId term) { return term ^ 1; }

// A formula in negation normal form. `F a` is `true U a`, and `G a` is `false R a`.
struct Term {
  enum class Kind : std::uint8_t { Now, Next, Or, And, Until, Release, WeakUntil, StrongRelease };

  Kind kind = Kind::Now;
  Guard guard = no_letter;  // Of Now, which stands for a whole subformula without temporal operators.
  std::vector<TermId> operands;
  bool eventual = false;   // It equals F of itself.
  bool universal = false;  // It equals G of itself.
  bool bounded = false;    // Its only temporal operator is X.

  TermId left() const { return operands.front(); }
  TermId right() const { return operands.back(); }
};

// Shares equal terms, and rewrites each to an equivalent that tends to have a smaller automaton. The rules rest on
// syntactic implication (Somenzi and Bloem, CAV 2000), and on eventual and universal terms (Etessami and Holzmann,
// CONCUR 2000). Each is written for one operator, and serves its dual through negation.
class Terms {
 public:
  Terms(Guards& guards, Budget& budget);

  TermId add(const Formula& formula);
  const Term& operator[](TermId id) const { return terms_[id]; }

  // May miss an implication, but never claims a false one.
  bool implies(TermId premise, TermId conclusion, int depth = 0);

 private:
  using Kind = Term::Kind;

  TermId rewritten(const Formula::Node& node, const std::vector<TermId>& earlier);
  TermId intern(Kind kind, std::vector<TermId> operands, Guard guard = no_letter);
  TermId now(Guard guard) { return intern(Kind::Now, {}, guard); }
  TermId next(TermId operand);
  TermId any_of(std::vector<TermId> pending);
  TermId all_of(std::vector<TermId> operands);
  std::optional<TermId> merged_alternatives(TermId one, TermId other);
  TermId until(TermId left, TermId right);
  TermId weak_until(TermId left, TermId right);
  TermId release(TermId left, TermId right) { return negated(until(negated(left), negated(right))); }
  TermId strong_release(TermId left, TermId right) { return negated(weak_until(negated(left), negated(right))); }
  TermId eventually(TermId operand) { return until(true_term, operand); }
  TermId always(TermId operand) { return release(false_term, operand); }
  std::optional<TermId> simpler_goal(TermId goal);
  std::optional<TermId> simpler_persistence(TermId kept);

  bool is_eventually(TermId id) const { return terms_[id].kind == Kind::Until && terms_[id].left() == true_term; }
  bool is_always(TermId id) const { return is_eventually(negated(id)); }
  // Its truth is the same at every position of a run, as that of `G F a` is.
  bool is_timeless(TermId id) const { return terms_[id].eventual && terms_[id].universal; }

  bool follows_from_parts(TermId premise, TermId conclusion, int depth);

  Guards& guards_;
  Budget& budget_;
  std::deque<Term> terms_;  // References to them outlive additions.
  absl::flat_hash_map<std::tuple<Kind, Guard, std::vector<TermId>>, TermId> ids_;
  absl::flat_hash_map<std::pair<TermId, TermId>, bool> implications_;
};

}  // namespace chanwatch::ltl
