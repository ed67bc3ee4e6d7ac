#pragma once

#include <pthread.h>

#include <csignal>
#include <thread>
#include <utility>

namespace chanwatch {

// Starts a thread with every signal blocked, so that it takes none that the rest of the program waits for.
template <typename Work>
std::jthread start_quiet_thread(Work work) {
  struct Mask {
    Mask() {
      sigset_t all;
      sigfillset(&all);
      sigdelset(&all, SIGBUS);  // A fault whose signal is blocked ends the process, handler or not.
      ::pthread_sigmask(SIG_SETMASK, &all, &previous);
    }
    ~Mask() { ::pthread_sigmask(SIG_SETMASK, &previous, nullptr); }
    sigset_t previous{};
  } const mask;
  return std::jthread(std::move(work));
}

}  // namespace chanwatch
