#include <fmt/core.h>

#include "tools/console.hpp"
#include "tools/session.hpp"

namespace chanwatch {

int attach_command(const WatchOptions& options, pid_t pid, std::optional<std::chrono::nanoseconds> duration) {
  const Process process(pid);
  require_probing();
  Output output(STDOUT_FILENO, options.json);
  Session session(process, options, output, false);
  Signals signals({SIGINT, SIGTERM, SIGHUP});
  session.start();
  console::note(fmt::format("watching process {}, {}", pid, process.binary().name()));
  const Summary summary = session.watch(
      signals, [](const signalfd_siginfo&) { return false; },
      duration ? std::optional<std::uint64_t>(monotonic_now() + duration->count()) : std::nullopt);
  return summary.findings > 0 ? status::findings : output.failed() ? status::failed : status::clean;
}

}  // namespace chanwatch
