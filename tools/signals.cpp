#include "tools/signals.hpp"

#include <sys/prctl.h>

#include <cstdlib>

#include "report/error.hpp"

namespace chanwatch {
namespace {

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
  return read(descriptor_.get(), &info, sizeof info) == sizeof info ? std::optional(info) : std::nullopt;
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
