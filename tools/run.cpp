#include <poll.h>
#include <sys/wait.h>

#include <array>

#include "collector/child.hpp"
#include "report/error.hpp"
#include "tools/session.hpp"

namespace chanwatch {
namespace {

// The terminal sends its signals to the whole foreground group, so the program has had those already.
bool forward(const Child& child, const signalfd_siginfo& signal) {
  const bool from_terminal = signal.ssi_code == SI_KERNEL && getpgid(child.pid()) == getpgrp() &&
                             (signal.ssi_signo != SIGHUP || getsid(0) != getpid());
  if (!from_terminal && signal.ssi_pid != static_cast<std::uint32_t>(child.pid())) {
    child.signal(static_cast<int>(signal.ssi_signo));
  }
  return true;
}

// After an exec, the program goes on unmonitored.
int await_exit(Child& child, const Process& process, Signals& signals) {
  while (!process.exited()) {
    std::array<pollfd, 2> sources{{{signals.descriptor(), POLLIN, 0}, {process.exit_descriptor(), POLLIN, 0}}};
    poll(sources.data(), sources.size(), -1);
    while (const std::optional<signalfd_siginfo> signal = signals.next()) {
      forward(child, *signal);
    }
  }
  return child.wait();
}

}  // namespace

int run_command(const WatchOptions& options, const std::vector<std::string>& program) {
  if (program.empty()) {
    throw Error("no program to run was given", "name it last, as in `chanwatch run --src . -- ./service`");
  }
  require_probing();
  Output output(STDERR_FILENO, options.json);
  Child child(program, Signals::current_mask());
  const Process process(child.pid());
  Session session(process, options, output, true);
  Signals signals({SIGHUP, SIGINT, SIGQUIT, SIGTERM, SIGUSR1, SIGUSR2, SIGALRM, SIGWINCH, SIGABRT, SIGPWR});
  session.start();
  child.release();
  const Summary summary =
      session.watch(signals, [&](const signalfd_siginfo& signal) { return forward(child, signal); });
  const int ending = await_exit(child, process, signals);
  if (summary.findings > 0) {
    return status::run_findings;
  }
  if (WIFSIGNALED(ending)) {
    die_of(WTERMSIG(ending));
  }
  return output.failed() && WEXITSTATUS(ending) == 0 ? status::run_failed : WEXITSTATUS(ending);
}

}  // namespace chanwatch
