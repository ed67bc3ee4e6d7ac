#include "collector/pause/alarm.hpp"

#include <pthread.h>
#include <unistd.h>

#include <algorithm>
#include <csignal>

#include "base/error.hpp"

namespace chanwatch {
namespace {

constexpr int ring_signal = SIGURG;  // Ignored by default, so a handler that does nothing changes nothing.
constexpr long repeat_nanoseconds = 1'000'000;
constexpr long second = 1'000'000'000;

}  // namespace

Alarm::Alarm() {
  struct sigaction interrupt{};
  interrupt.sa_handler = [](int) {};
  ::sigaction(ring_signal, &interrupt, nullptr);
  sigset_t only;
  sigemptyset(&only);
  sigaddset(&only, ring_signal);
  ::pthread_sigmask(SIG_UNBLOCK, &only, nullptr);

  sigevent event{};
  event.sigev_notify = SIGEV_THREAD_ID;
  event.sigev_signo = ring_signal;
  event._sigev_un._tid = ::gettid();
  if (::timer_create(CLOCK_MONOTONIC, &event, &timer_) != 0) throw system_error("cannot make a timer");
}

Alarm::~Alarm() { ::timer_delete(timer_); }

void Alarm::set(Clock::time_point when) {
  itimerspec setting{};
  if (when != never) {
    const long delay = std::max(std::chrono::nanoseconds(when - Clock::now()).count(), 1L);
    setting = {.it_interval = {0, repeat_nanoseconds}, .it_value = {delay / second, delay % second}};
  }
  ::timer_settime(timer_, 0, &setting, nullptr);
}

}  // namespace chanwatch
