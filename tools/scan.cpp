#include <algorithm>

#include "collector/core.hpp"
#include "report/error.hpp"
#include "tools/session.hpp"

namespace chanwatch {
namespace {

Summary scan_process(const WatchOptions& options, const ScanOptions& scan, Output& output) {
  const Process process(*scan.pid);
  Session session(process, options, {.one_verdict = true, .lead_in = static_cast<std::uint64_t>(scan.duration.count())},
                  output);
  Signals signals({SIGINT, SIGTERM, SIGHUP});
  const bool finished = session.watch(signals, [](const signalfd_siginfo&) { return false; });
  Summary summary = session.conclude();
  if (!finished) {
    summary.inconclusive = process.exited() ? "the process exited during the scan" : "the scan was cut short";
  }
  return summary;
}

Summary scan_core(const WatchOptions& options, const ScanOptions& scan, Output& output) {
  const Core core(scan.core, scan.executable);
  const Knowledge knowledge(options, core.binary());
  Monitor monitor(knowledge.subject, {.one_verdict = true, .stall = static_cast<std::uint64_t>(options.stall.count())});
  Snapshot snapshot = look_at_core(core, Depth::Heap);
  // The dump has a clock of its own, and was taken no earlier than the last time that its runtime noted.
  snapshot.finished = 0;
  for (const Goroutine& goroutine : snapshot.goroutines) {
    snapshot.finished = std::max(snapshot.finished, goroutine.waiting_since);
  }
  snapshot.started = snapshot.finished;
  monitor.on_last_snapshot(std::move(snapshot), false);
  output.begin();
  for (Finding& finding : monitor.take_findings()) {
    finding.time = monotonic_now();
    output.write(finding);
  }
  return monitor.summary();
}

}  // namespace

int scan_command(const WatchOptions& options, const ScanOptions& scan) {
  if (!scan.pid && scan.core.empty()) {
    throw Error("no pid or core file to scan was given", "use `chanwatch scan PID`, or --core FILE --exe FILE");
  }
  Output output(STDOUT_FILENO, options.json);
  const Summary summary = scan.pid ? scan_process(options, scan, output) : scan_core(options, scan, output);
  output.write(summary, true);
  return output.exit_status(summary);
}

}  // namespace chanwatch
