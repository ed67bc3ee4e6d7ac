#pragma once

#include <cstdint>
#include <functional>
#include <span>
#include <string>

#include "collector/target.hpp"

namespace chanwatch {

class Process;

struct PauseResult {
  std::string defect;  // Why the work did not run. Empty if it did.
  std::uint64_t nanoseconds = 0;
};

// Runs `work`, on another thread, while every thread of the process is stopped.
PauseResult while_paused(const Process& process, const std::function<void(std::span<const StoppedThread>)>& work);

}  // namespace chanwatch
