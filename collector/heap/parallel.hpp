#pragma once

#include <algorithm>
#include <cstdint>
#include <future>
#include <vector>

#include "base/quiet_thread.hpp"

namespace chanwatch {

// How many threads it takes to get through so much memory. A small heap is not worth starting one.
inline unsigned thread_count_for(std::uint64_t bytes) {
  constexpr std::uint64_t least_share = 8 << 20;
  constexpr unsigned most_threads = 4;
  return std::clamp<std::uint64_t>(bytes / least_share, 1,
                                   std::clamp(std::thread::hardware_concurrency(), 1U, most_threads));
}

// Runs work(0) on this thread, and the rest up to work(size - 1) beside it. Returns the sum of the results.
template <typename Work>
std::uint64_t run_parallel(unsigned size, Work work) {
  std::vector<std::future<std::uint64_t>> results;
  std::vector<std::jthread> threads;
  for (unsigned thread = 1; thread < size; ++thread) {
    std::packaged_task<std::uint64_t()> task([&work, thread] { return work(thread); });
    results.push_back(task.get_future());
    threads.push_back(start_quiet_thread(std::move(task)));
  }
  std::uint64_t sum = work(0);
  for (std::future<std::uint64_t>& result : results) sum += result.get();
  return sum;
}

}  // namespace chanwatch
