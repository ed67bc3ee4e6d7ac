#pragma once

#include <sys/types.h>

#include <csignal>
#include <optional>
#include <string>
#include <vector>

namespace chanwatch {

// A program that we start, held before its first instruction until release(). After that it does not depend on us.
// Construct and release it on the same thread: the hold belongs to that thread.
class Child {
 public:
  // Looks argv[0] up in PATH. The program gets our standard streams, the signal dispositions that we were started
  // with, and `signal_mask`. Throws Error if it cannot be started.
  Child(const std::vector<std::string>& argv, const sigset_t& signal_mask);
  Child(const Child&) = delete;
  Child& operator=(const Child&) = delete;
  ~Child();  // Kills the program if it was never released.

  pid_t pid() const { return pid_; }
  void release();
  void signal(int number) const;  // Does nothing once the program has been waited for.

  // The status, as waitpid gives it, once the program has ended.
  std::optional<int> wait_status();
  int wait();

 private:
  std::optional<int> reap(int options);

  pid_t pid_ = -1;
  bool held_ = true;
  std::optional<int> status_;
};

}  // namespace chanwatch
