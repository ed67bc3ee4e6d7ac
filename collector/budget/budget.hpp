#pragma once

#include <algorithm>
#include <atomic>
#include <cstdint>

namespace chanwatch {

// Clocks at one moment, in seconds.
struct Clocks {
  double now = 0;
  double target_cpu = 0;
};

// What watching a process may cost: the time that it spends in probes, plus our own CPU time.
struct Budget {
  static constexpr double least_share_of_a_core = 0.01;
  // A hit cannot time its own trap. This is twice what one takes in a tight loop, as a service's caches are colder.
  static constexpr double hit_seconds = 2e-6;
  // Each use has its own part, so that none starves another. The rest is for what no clock of ours shows.
  static constexpr double for_probes = 0.2;
  static constexpr double for_looks = 0.4;
  static constexpr double for_walks = 0.2;
  static constexpr double for_examinations = 0.1;

  double share = 0;                                  // Of the target's CPU time. 0 is unlimited.
  const std::atomic<double>* least_share = nullptr;  // Of a core, where several processes divide one budget.

  bool limited() const { return share > 0; }
  double earned(Clocks from, Clocks to) const {
    return std::max(share * (to.target_cpu - from.target_cpu),
                    (least_share == nullptr ? least_share_of_a_core : least_share->load()) * (to.now - from.now));
  }
};

inline double in_seconds(std::uint64_t nanoseconds) { return static_cast<double>(nanoseconds) / 1e9; }

}  // namespace chanwatch
