#pragma once

#include <memory>

#include "static/futures/symbolic/logic.hpp"

namespace chanwatch::futures {

// What is true of some terms each time that a loop's header is reached. It starts as strong as can be, and gives way to
// each counterexample: the linear equalities are the affine hull of the points seen (Karr's domain), and the rest are
// guesses that are dropped one by one (Houdini). Both can only weaken so often, so it settles.
class Invariant {
 public:
  // Only numbers are ordered. `constants` are worth comparing them with.
  Invariant(Logic& logic, std::vector<bool> is_number, std::vector<std::int64_t> constants);
  Invariant(const Invariant&) = delete;
  Invariant& operator=(const Invariant&) = delete;
  ~Invariant();

  // Weakens it until it holds of these terms on this path. True if it had to.
  bool admit(const Path& path, const std::vector<expr>& terms);

  // Terms that are as general as it allows, and what it says of them.
  std::pair<std::vector<expr>, expr> instance() const;

 private:
  struct Hull;

  void begin(const Path& path, const std::vector<expr>& terms, const z3::model& model);
  void guess_orders();
  void guess_from(const Path& path, const std::vector<expr>& terms);
  bool weaken(const std::vector<expr>& terms, const z3::model& model);
  expr of(expr formula, const std::vector<expr>& terms) const;
  expr formula() const;

  Logic& logic_;
  const std::vector<bool> is_number_;
  const std::vector<std::int64_t> constants_;
  std::vector<expr> variables_;
  std::unique_ptr<Hull> hull_;  // None until a run gets here.
  std::vector<expr> guesses_;
};

}  // namespace chanwatch::futures
