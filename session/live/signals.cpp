#include "session/live/signals.hpp"

#include <sys/prctl.h>

#include <algorithm>
#include <array>
#include <atomic>
#include <cstdlib>

#include "base/error.hpp"

namespace chanwatch {
namespace {

constexpr std::array ending_signals{SIGINT, SIGTERM, SIGHUP};
std::atomic<bool> took_ending_signal = false;

void suffer(int signal) {
  sigset_t only;
  sigemptyset(&only);
  sigaddset(&only, signal);
  raise(signal);
  pthread_sigmask(SIG_UNBLOCK, &only, nullptr);
  pthread_sigmask(SIG_BLOCK, &only, nullptr);
}

}  // namespace

sigset_t Signals::current_mask() {
  sigset_t mask;
  pthread_sigmask(SIG_BLOCK, nullptr, &mask);
  return mask;
}

bool Signals::asked_to_end() {
  sigset_t pending;
  sigpending(&pending);
  return took_ending_signal ||
         std::ranges::any_of(ending_signals, [&](int signal) { return sigismember(&pending, signal) == 1; });
}

Signals::Signals(std::initializer_list<int> taken) {
  sigset_t set;
  sigemptyset(&set);
  for (const int signal : taken) {
    sigaddset(&set, signal);
  }
  sigaddset(&set, SIGTSTP);
  sigaddset(&set, SIGTTIN);
  descriptor_ = Descriptor(signalfd(-1, &set, SFD_NONBLOCK | SFD_CLOEXEC));
  if (!descriptor_) {
    throw system_error("cannot receive signals", "raise the limit on open files");
  }
  // A write that fails must return its error, and one from the background must not stop us.
  for (const int signal : {SIGPIPE, SIGXFSZ, SIGTTOU}) {
    sigaddset(&set, signal);
  }
  pthread_sigmask(SIG_BLOCK, &set, nullptr);
}

std::optional<signalfd_siginfo> Signals::next_with_stops() {
  signalfd_siginfo info{};
  if (read(descriptor_.get(), &info, sizeof info) != sizeof info) {
    return std::nullopt;
  }
  if (std::ranges::count(ending_signals, static_cast<int>(info.ssi_signo)) > 0) {
    took_ending_signal = true;
  }
  return info;
}

std::optional<signalfd_siginfo> Signals::next(const std::function<void()>& before_stopping) {
  while (const std::optional<signalfd_siginfo> info = next_with_stops()) {
    if (info->ssi_signo != SIGTSTP && info->ssi_signo != SIGTTIN) {
      return info;
    }
    before_stopping();
    suffer(static_cast<int>(info->ssi_signo));
  }
  return std::nullopt;
}

void die_of(int signal) {
  prctl(PR_SET_DUMPABLE, 0);  // The core that matters is the program's.
  std::signal(signal, SIG_DFL);
  suffer(signal);
  std::_Exit(128 + signal);
}

}  // namespace chanwatch
