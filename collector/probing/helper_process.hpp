#pragma once

#include <cstdint>

namespace chanwatch {

// The kernel cannot write to a target's code for a task that has a SIGKILL pending. One that is killed while it adds or
// removes probes leaves their breakpoints behind. So such a system call is made by a short-lived process, which shares
// our memory and descriptors but not our signals. Returns and sets errno as syscall(2) does.
long syscall_in_helper(long number, long first, const void* second = nullptr, long third = 0);

// What those processes have used so far, in nanoseconds. Our own CPU clock leaves it out.
std::uint64_t helper_cpu_time();
std::uint64_t thread_and_helper_cpu_time();  // This thread's, with that of its own calls.

}  // namespace chanwatch
