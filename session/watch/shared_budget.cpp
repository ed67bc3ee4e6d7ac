#include "session/watch/shared_budget.hpp"

#include <sys/eventfd.h>

#include "base/clock.hpp"
#include "base/error.hpp"

namespace chanwatch {
namespace {

constexpr double divided_share = 0.03;
constexpr std::uint64_t longest_turn = 2'000'000'000;
constexpr auto turn_check = std::chrono::milliseconds(500);

}  // namespace

SharedBudget::SharedBudget() : stop_(eventfd(0, EFD_CLOEXEC)) {
  if (!stop_) {
    throw system_error("cannot make an event descriptor", "raise the limit on open files");
  }
}

void SharedBudget::resize(std::size_t sessions) {
  size_ = std::max<std::size_t>(sessions, 1);
  least_share_ = std::min(Budget::least_share_of_a_core, divided_share / static_cast<double>(size_));
}

double SharedBudget::common_share() const { return (reserve_share + admission_share) / static_cast<double>(size_); }

std::unique_lock<std::timed_mutex> SharedBudget::take_turn() {
  std::unique_lock turn(turn_, std::try_to_lock);
  while (!turn && !stopping_ && monotonic_now() < turn_began_ + longest_turn) {
    std::ignore = turn.try_lock_for(turn_check);
  }
  if (turn) {
    turn_began_ = monotonic_now();
  }
  return turn;
}

bool SharedBudget::may_borrow(double now) {
  const std::lock_guard lock(accounts_);
  return reserve_.has_any(now);
}

// No borrower gets more than half of it.
double SharedBudget::borrow(double seconds) {
  const std::lock_guard lock(accounts_);
  reserve_.spend(seconds);
  return 2 * seconds / reserve_.rate();
}

bool SharedBudget::may_admit(double now) {
  const std::lock_guard lock(accounts_);
  return admissions_.has_any(now);
}

void SharedBudget::admitted(double seconds) {
  const std::lock_guard lock(accounts_);
  admissions_.spend(seconds);
}

void SharedBudget::stop() {
  stopping_ = true;
  eventfd_write(stop_.get(), 1);
}

}  // namespace chanwatch
