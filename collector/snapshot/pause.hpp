#pragma once

#include <chrono>
#include <cstdint>
#include <functional>
#include <optional>
#include <span>
#include <string>

#include "collector/process/target.hpp"

namespace chanwatch {

class Process;

struct PauseResult {
  std::string defect;  // Why the work did not run. Empty if it did.
  std::uint64_t nanoseconds = 0;
};

using PauseWork = std::function<void(std::span<const StoppedThread>)>;

// A thread in an uninterruptible system call does not stop, and the others must not wait for it for long.
inline constexpr std::chrono::milliseconds stop_limit{250};
std::string slow_thread_defect(std::chrono::nanoseconds patience);

// A process has only one tracer. If that is ours already, it has to do the pausing.
class Pauser {
 public:
  virtual ~Pauser() = default;
  // Nothing once it no longer traces.
  virtual std::optional<PauseResult> pause(const PauseWork& work, std::chrono::nanoseconds patience) = 0;
};

// Runs `work`, on another thread, while every thread of the process is stopped. They have `patience` to stop.
PauseResult while_paused(const Process& process, const PauseWork& work, std::chrono::nanoseconds patience = stop_limit);

}  // namespace chanwatch
