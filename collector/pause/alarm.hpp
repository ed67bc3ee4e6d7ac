#pragma once

#include <chrono>
#include <ctime>

namespace chanwatch {

// Interrupts the blocking calls of the thread that made it. No descriptor reports ptrace stops, so a tracer waits in
// waitid, which only a signal can end. A signal may come just before that call, so it rings until it is set again.
class Alarm {
 public:
  using Clock = std::chrono::steady_clock;
  static constexpr Clock::time_point never = Clock::time_point::max();

  Alarm();  // Throws Error.
  Alarm(const Alarm&) = delete;
  Alarm& operator=(const Alarm&) = delete;
  ~Alarm();

  void set(Clock::time_point when);  // From any thread.

 private:
  timer_t timer_{};
};

}  // namespace chanwatch
