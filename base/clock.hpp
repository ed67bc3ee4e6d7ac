#pragma once

#include <cstdint>
#include <ctime>

namespace chanwatch {

// In nanoseconds. 0 for the CPU clock of a process that is gone.
inline std::uint64_t read_clock(clockid_t clock) {
  timespec time{};
  ::clock_gettime(clock, &time);
  return static_cast<std::uint64_t>(time.tv_sec) * 1'000'000'000 + time.tv_nsec;
}

inline std::uint64_t monotonic_now() { return read_clock(CLOCK_MONOTONIC); }

// What makes `now`, on any clock, into nanoseconds since 1970.
inline std::int64_t wall_offset_at(std::uint64_t now) {
  return static_cast<std::int64_t>(read_clock(CLOCK_REALTIME) - now);
}

}  // namespace chanwatch
