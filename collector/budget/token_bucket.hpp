#pragma once

#include <algorithm>

namespace chanwatch {

// CPU time that is earned at a steady rate, and may be overdrawn once. Times are in seconds. It does no I/O.
class TokenBucket {
 public:
  TokenBucket(double share_of_a_core, double most_saved)
      : rate_(share_of_a_core), most_(most_saved), saved_(most_saved) {}

  bool has_any(double now) {
    saved_ = std::min(most_, saved_ + rate_ * std::max(0.0, now - last_));
    last_ = std::max(last_, now);
    return saved_ >= 0;
  }
  void spend(double seconds) { saved_ -= seconds; }
  double rate() const { return rate_; }

 private:
  double rate_;
  double most_;
  double saved_;
  double last_ = 0;
};

}  // namespace chanwatch
