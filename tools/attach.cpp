#include <fmt/core.h>

#include "tools/console.hpp"
#include "tools/session.hpp"

namespace chanwatch {

int attach_command(WatchOptions options, pid_t pid, std::chrono::nanoseconds duration) {
  constexpr double production_budget = 0.02;
  options.budget = options.budget.value_or(production_budget);
  const Process process(pid);
  require_probing();
  Output output(STDOUT_FILENO, options.json);
  Session session(process, options, {}, output);
  Signals signals({SIGINT, SIGTERM, SIGHUP});
  session.attach_probes();
  console::note(fmt::format("watching process {}, {}", pid, process.binary().name()));
  session.watch(
      signals, [](const signalfd_siginfo&) { return false; },
      duration.count() > 0 ? std::optional<std::uint64_t>(monotonic_now() + duration.count()) : std::nullopt);
  const Summary summary = session.conclude();
  output.write(summary, true);
  return output.exit_status(summary);
}

}  // namespace chanwatch
