#include "collector/budget/pacer.hpp"

#include <algorithm>
#include <utility>

namespace chanwatch {
namespace {

constexpr double saved_seconds = 5;

}  // namespace

double Pacer::savings(double part) const { return part * budget_.earned({}, {.now = saved_seconds}); }

void Pacer::advance(Clocks clocks, double own_cpu) {
  const Budget usable{routine_ ? budget_.share / 2 : budget_.share, budget_.least_share};
  const double earned = usable.earned(std::exchange(last_, clocks), clocks);
  const double upkeep = own_cpu - std::exchange(own_cpu_, own_cpu);
  if (!paced()) {
    for_looks_ = savings(Budget::for_looks);
    for_walks_ = savings(Budget::for_walks);
    return;
  }
  // On a host so slow that merely waiting costs the whole part, looks are rare but still happen.
  const double charged = std::min(upkeep, 0.75 * Budget::for_looks * earned);
  for_looks_ = std::min(for_looks_ + Budget::for_looks * earned - charged, savings(Budget::for_looks));
  for_walks_ = std::min(for_walks_ + Budget::for_walks * earned, savings(Budget::for_walks));
  for_examinations_ = std::min(for_examinations_ + Budget::for_examinations * earned, examination_cost_);
}

void Pacer::looked(Depth depth, Clocks clocks, double own_cpu, bool examined) {
  const double cost = own_cpu - std::exchange(own_cpu_, own_cpu);
  if (depth == Depth::Heap) target_cpu_at_walk_ = last_.target_cpu;
  on_credit_ = for_looks_ >= 0 ? 0 : on_credit_ + (depth == Depth::Heap ? 0 : 1);
  if (examined && depth == Depth::Heap) examination_cost_ = cost;
  if (paced()) (examined ? for_examinations_ : depth == Depth::Heap ? for_walks_ : for_looks_) -= cost;
  advance(clocks, own_cpu);
  ++looks_;
}

bool Pacer::may_examine(bool pressing) const {
  return !paced() || for_examinations_ >= (pressing ? -most_examinations_owed : 1) * examination_cost_;
}

bool Pacer::may_walk() const {
  if (!paced()) return true;
  // A process that has not run since the last walk has the same heap.
  return routine_ ? for_walks_ >= savings(Budget::for_walks) && last_.target_cpu != target_cpu_at_walk_
                  : for_walks_ >= 0;
}

}  // namespace chanwatch
