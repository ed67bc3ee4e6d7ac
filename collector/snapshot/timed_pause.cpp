#include "collector/snapshot/timed_pause.hpp"

#include <algorithm>
#include <future>
#include <vector>

#include "base/clock.hpp"
#include "base/quiet_thread.hpp"

namespace chanwatch {

TimedPause while_paused_at_most(const Process& process, std::uint64_t limit, const PauseWork& work) {
  if (limit == 0) return {while_paused(process, work)};
  using std::chrono::nanoseconds;
  const std::uint64_t start = monotonic_now();
  const std::uint64_t usable = limit - limit / 5;  // The rest is for waking up and letting go.
  TimedPause result;
  std::vector<StoppedThread> stopped;
  std::packaged_task<void()> task([&] {
    work(stopped);
    result.needed = monotonic_now() - start;
    result.work_cpu_time = read_clock(CLOCK_THREAD_CPUTIME_ID);
  });
  std::future<void> done = task.get_future();
  std::jthread worker;
  const auto wait_for_work = [&](std::span<const StoppedThread> threads) {
    stopped.assign(threads.begin(), threads.end());
    worker = start_quiet_thread(std::ref(task));
    const std::chrono::steady_clock::time_point deadline(nanoseconds(start + usable));
    if (done.wait_until(deadline) != std::future_status::ready) result.cut_at = monotonic_now();
  };
  result.pause = while_paused(process, wait_for_work, std::min<nanoseconds>(stop_limit, nanoseconds(usable)));
  if (worker.joinable()) {
    worker.join();
    done.get();
  }
  return result;
}

}  // namespace chanwatch
