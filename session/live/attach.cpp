#include <fmt/core.h>

#include "session/live/session.hpp"
#include "session/output/console.hpp"
#include "session/output/write_queue.hpp"

namespace chanwatch {

namespace {

int attach(WatchOptions options, pid_t pid, std::chrono::nanoseconds duration) {
  options.budget = options.budget.value_or(production_budget);
  refuse_shared_files(options, {});
  settle_trace_file(options, pid);
  const Process process(pid);
  require_probing();
  Output output(STDOUT_FILENO, "attach", options);
  output.expect_work();
  Session session(process, options, {}, output);
  Signals signals({SIGINT, SIGTERM, SIGHUP, Session::window_signal});
  session.attach_probes();
  console::note(fmt::format("watching process {}, {}", pid, process.binary().name()));
  bool signalled = false;
  const auto stop = [&](const signalfd_siginfo&) {
    signalled = true;
    return false;
  };
  session.watch(signals, stop,
                duration.count() > 0 ? std::optional<std::uint64_t>(monotonic_now() + duration.count()) : std::nullopt);
  const bool must_last = duration.count() > 0 || !options.gate.baseline.empty();
  // An exit whose status cannot be learnt may have been a crash.
  return output.exit_status(
      session.conclude({.abnormal = signalled || (process.exited() && process.wait_status() != 0),
                        .cut_short = !must_last                          ? ""
                                     : process.exited()                  ? "the target has exited"
                                     : process.replaced()                ? "the target has started another program"
                                     : signalled && duration.count() > 0 ? "a signal ended the watch early"
                                                                         : ""}));
}

}  // namespace

int attach_command(WatchOptions options, pid_t pid, std::chrono::nanoseconds duration) {
  return with_write_queue([&] { return attach(std::move(options), pid, duration); });
}

}  // namespace chanwatch
