#pragma once

#include <sys/types.h>

#include <chrono>
#include <functional>
#include <optional>
#include <string>

namespace chanwatch {

// Runs a function in a copy of this process, where it can crash, hang or run out of memory and harm nothing else. The
// copy has only the calling thread and the standard streams, and does not outlive that thread or this object.
class Isolated {
 public:
  using Clock = std::chrono::steady_clock;

  struct Outcome {
    std::optional<std::string> result;
    std::string failure;  // If there is no result, a predicate such as "ran out of memory".
  };

  explicit Isolated(const std::function<std::string()>& work);
  Isolated(const Isolated&) = delete;
  Isolated& operator=(const Isolated&) = delete;
  ~Isolated();

  // Call it once. An Error that the function threw is thrown again here.
  Outcome wait(Clock::time_point deadline = Clock::time_point::max());

 private:
  int stop();  // Returns the wait status.

  pid_t child_ = -1;
  int pipe_ = -1;
  int start_error_ = 0;
};

}  // namespace chanwatch
