#pragma once

#include <atomic>
#include <mutex>

#include "base/descriptor.hpp"
#include "collector/budget/budget.hpp"
#include "collector/budget/token_bucket.hpp"

namespace chanwatch {

// What the sessions of `watch` share, each on a thread of its own. Safe on any thread.
//
// Their one budget is a share of all the targets' CPU time, and at least 5% of a core: 3% in equal parts, 1% for
// whichever has something to prove, and 1% for attaching to newcomers. Finding them may take 1% more.
class SharedBudget {
 public:
  static constexpr double reserve_share = 0.01;
  static constexpr double admission_share = 0.01;

  SharedBudget();  // Throws Error.

  void resize(std::size_t sessions);
  Budget budget(double share) const { return {share, &least_share_}; }
  double common_share() const;  // One session's part of what is not in `budget`.

  // One look or attach at a time keeps memory low and pauses short. One that hangs holds the others up only briefly.
  std::unique_lock<std::timed_mutex> take_turn();

  std::unique_lock<std::mutex> take_closing_turn() { return std::unique_lock(closing_turn_); }

  bool may_borrow(double now);
  double borrow(double seconds);  // Returns for how long the borrower must leave the reserve to others.
  bool may_admit(double now);
  void admitted(double seconds);

  void ask_for_windows() { ++window_requests_; }
  std::uint64_t window_requests() const { return window_requests_; }
  void stop();
  bool is_stopping() const { return stopping_; }
  int stop_descriptor() const { return stop_.get(); }  // Becomes readable then.

 private:
  std::atomic<double> least_share_ = Budget::least_share_of_a_core;
  std::atomic<std::size_t> size_ = 1;
  std::timed_mutex turn_;
  std::atomic<std::uint64_t> turn_began_ = 0;
  std::mutex closing_turn_;
  std::mutex accounts_;
  TokenBucket reserve_{reserve_share, 1};
  TokenBucket admissions_{admission_share, 30};
  std::atomic<std::uint64_t> window_requests_ = 0;
  std::atomic<bool> stopping_ = false;
  Descriptor stop_;
};

}  // namespace chanwatch
