#pragma once

#include "collector/budget/budget.hpp"
#include "collector/snapshot/snapshot.hpp"

namespace chanwatch {

// Spaces looks and heap walks out so that our CPU time stays within a budget. It delays them, and never refuses one
// for good. It does no I/O.
class Pacer {
 public:
  explicit Pacer(Budget budget) : budget_(budget) {}

  // While all is `routine`, only half the share is earned: on a saturated host, our time costs the target nearly
  // double.
  void set_routine(bool routine) { routine_ = routine; }
  // `own_cpu`: our CPU seconds so far, but for those that the probes' part pays for.
  void advance(Clocks clocks, double own_cpu);
  // All that we spent since `advance` went into this look.
  void looked(Depth depth, Clocks clocks, double own_cpu, bool examined = false);

  // Start-up, which is not paced, is as many looks as it takes to prove what was stuck before we came.
  bool started() const { return looks_ >= looks_of_start_up; }
  // A few `urgent` looks may be taken on credit.
  bool may_look(bool urgent) const { return !paced() || for_looks_ >= 0 || (urgent && on_credit_ < most_on_credit); }
  // A routine walk asks again about goroutines that earlier walks found reachable. It leaves the savings to others.
  bool may_walk() const;
  // A walk that the proof about instances follows. A routine one is saved up for, and a few pressing ones are owed.
  bool may_examine(bool pressing) const;

 private:
  static constexpr std::uint64_t looks_of_start_up = 6;
  static constexpr std::uint64_t most_on_credit = 6;  // A proof can take four, and some are torn.

  static constexpr double most_examinations_owed = 3;

  bool paced() const { return budget_.limited() && started(); }
  double savings(double part) const;

  Budget budget_;
  bool routine_ = false;
  Clocks last_;
  double own_cpu_ = 0;
  std::uint64_t looks_ = 0;
  std::uint64_t on_credit_ = 0;
  double for_looks_ = 0;  // Seconds in hand, or owed.
  double for_walks_ = 0;
  double for_examinations_ = 0;
  double examination_cost_ = 0;  // The last one's.
  double target_cpu_at_walk_ = -1;
};

}  // namespace chanwatch
