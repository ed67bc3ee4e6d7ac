#include "collector/probing/helper_process.hpp"

#include <sched.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include <array>
#include <atomic>
#include <cerrno>
#include <cstddef>

#include "base/clock.hpp"

// The same function as clone. ThreadSanitizer wraps that name, and takes each call of it for a fork.
// NOLINTNEXTLINE(bugprone-reserved-identifier,readability-identifier-naming)
extern "C" int __clone(int (*)(void*), void* stack, int flags, void* argument, ...);

namespace chanwatch {
namespace {

std::atomic<std::uint64_t> cpu_time = 0;
thread_local std::uint64_t cpu_time_for_thread = 0;

struct Call {
  long number = 0;
  long first = 0;
  const void* second = nullptr;
  long third = 0;
  bool made = false;
  long result = 0;
  int error = 0;
};

// It must take no lock: a thread of ours may have died with it.
__attribute__((no_sanitize("address", "thread"))) int make_call(void* argument) {
  Call& call = *static_cast<Call*>(argument);
  ::syscall(SYS_setsid);  // Out of reach of a signal to our process group.
  call.made = true;
  call.result = ::syscall(call.number, call.first, call.second, call.third);
  call.error = errno;
  return 0;
}

std::uint64_t in_nanoseconds(timeval time) { return time.tv_sec * 1'000'000'000ULL + time.tv_usec * 1000ULL; }

}  // namespace

long syscall_in_helper(long number, long first, const void* second, long third) {
  Call call{.number = number, .first = first, .second = second, .third = third, .result = -1, .error = EINTR};
  alignas(16) std::array<std::byte, std::size_t{32} << 10> stack{};
  const pid_t helper = __clone(make_call, stack.data() + stack.size(), CLONE_VM | CLONE_FILES | CLONE_VFORK, &call);
  if (rusage usage{}; helper > 0 && TEMP_FAILURE_RETRY(::wait4(helper, nullptr, __WCLONE, &usage)) == helper) {
    const std::uint64_t spent = in_nanoseconds(usage.ru_utime) + in_nanoseconds(usage.ru_stime);
    cpu_time += spent;
    cpu_time_for_thread += spent;
  }
  if (!call.made) return ::syscall(number, first, second, third);  // We may start no more processes.
  errno = call.error;
  return call.result;
}

std::uint64_t helper_cpu_time() { return cpu_time; }

std::uint64_t thread_and_helper_cpu_time() { return read_clock(CLOCK_THREAD_CPUTIME_ID) + cpu_time_for_thread; }

}  // namespace chanwatch
