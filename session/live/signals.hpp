#pragma once

#include <sys/signalfd.h>

#include <csignal>
#include <functional>
#include <initializer_list>
#include <optional>

#include "base/descriptor.hpp"

namespace chanwatch {

// Takes signals as data, for the rest of the process's life. Make it before any thread, as threads inherit the mask.
class Signals {
 public:
  explicit Signals(std::initializer_list<int> taken);

  static sigset_t current_mask();
  static bool asked_to_end();  // SIGINT, SIGTERM or SIGHUP has come, whether or not it has been taken.
  int descriptor() const { return descriptor_.get(); }

  // Never waits. Ctrl-Z is honoured here rather than on arrival, when the target might be paused.
  std::optional<signalfd_siginfo> next(const std::function<void()>& before_stopping = [] {});
  std::optional<signalfd_siginfo> next_with_stops();  // Leaves Ctrl-Z to the caller.

 private:
  Descriptor descriptor_;
};

[[noreturn]] void die_of(int signal);

}  // namespace chanwatch
