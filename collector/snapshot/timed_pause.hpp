#pragma once

#include "collector/snapshot/pause.hpp"

namespace chanwatch {

struct TimedPause {
  PauseResult pause;
  std::uint64_t cut_at = 0;  // When the target was let go with the work unfinished, or 0. CLOCK_MONOTONIC.
  std::uint64_t needed = 0;  // Nanoseconds until the work ended.
  std::uint64_t work_cpu_time = 0;
};

// As while_paused, but the target is resumed within `limit` nanoseconds whatever the work does. The work then runs on
// to its end, which measures the pause that it needs. 0 is no limit.
TimedPause while_paused_at_most(const Process& process, std::uint64_t limit, const PauseWork& work);

}  // namespace chanwatch
