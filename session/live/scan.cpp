#include <fmt/core.h>

#include <algorithm>
#include <iostream>

#include "base/error.hpp"
#include "base/printable.hpp"
#include "collector/postmortem/core.hpp"
#include "monitor/dump/dump_symbols.hpp"
#include "monitor/dump/dump_verdict.hpp"
#include "session/live/session.hpp"
#include "session/output/console.hpp"

namespace chanwatch {
namespace {

Summary scan_process(const WatchOptions& options, const ScanOptions& scan, Output& output) {
  const Process process(*scan.pid);
  Session session(process, options, {.one_verdict = true, .lead_in = static_cast<std::uint64_t>(scan.duration.count())},
                  output);
  Signals signals({SIGINT, SIGTERM, SIGHUP});
  const bool finished = session.watch(signals, [](const signalfd_siginfo&) { return false; });
  return session.conclude({.inconclusive = finished           ? ""
                                           : process.exited() ? "the process exited during the scan"
                                                              : "the scan was cut short"});
}

Summary scan_core(const WatchOptions& options, const ScanOptions& scan, Output& output) {
  const Core core(scan.core, scan.executable);
  const Knowledge knowledge(options, core.binary());
  const MonitorOptions mode{.one_verdict = true,
                            .stall = static_cast<std::uint64_t>(options.stall.count()),
                            .with_traces = !options.html.empty()};
  Look look{look_at_core(core, Depth::Heap, variables_to_follow(knowledge.subject)), Look::Purpose::Core, Depth::Heap};
  // The dump has a clock of its own, and was taken no earlier than the last time that its runtime noted.
  std::uint64_t time = 0;
  for (const Goroutine& goroutine : look.snapshot.goroutines) {
    time = std::max(time, goroutine.waiting_since);
  }
  look.snapshot.started = look.snapshot.finished = time;
  const Opening opening{.time = time, .wall_offset = wall_offset_at(time)};
  Recording recording(options, core.binary(), knowledge.subject, mode, opening);
  Monitor monitor(knowledge.subject, mode);
  recording.judge_and_add(std::move(look), monitor);
  output.begin(opening.time, opening.wall_offset);
  for (const Finding& finding : monitor.take_findings()) {
    output.write(finding);
  }
  if (!recording.finish({time})) {
    output.fail();
  }
  Summary summary = output.conclude(monitor.summary(), true);
  output.write_documents(core.binary().name(), knowledge.subject, summary, time);
  return summary;
}

Summary scan_dump(const WatchOptions& options, const ScanOptions& scan, Output& output) {
  const bool piped = scan.dump == "-";
  const std::string name = piped ? "standard input" : scan.dump;
  std::ifstream file(piped ? "" : scan.dump, std::ios::binary);
  if (!piped && !file) {
    throw system_error("cannot open " + name, "name a log that has a Go traceback, or - for standard input");
  }
  const Dump dump = read_dump(piped ? std::cin : file, name);
  if (dump.others > 0) {
    console::note(fmt::format("{} has {}; this is the one at line {}", name, counted(dump.others + 1, "traceback"),
                              dump.first_line));
  }
  if (!dump.defect.empty()) {
    console::warning(fmt::format("the dump in {} is not complete: {}", name, dump.defect));
  }
  const std::unique_ptr<const Model> model = chosen_model(options, nullptr);
  const DumpSymbols symbols(dump, model.get());
  const Subject subject{symbols, dump.standard_prefix, model.get(), symbols.match()};
  DumpVerdict verdict = judge_dump(dump, subject);
  if (!output.gates_on(Kind::Stall, Certainty::Suspected)) {
    verdict.summary.blind_spots.emplace_back("a log can show no deadlock for sure");
  }
  output.begin(0, wall_offset_at(0));
  for (const Finding& finding : verdict.findings) {
    output.write(finding);
  }
  Summary summary = output.conclude(verdict.summary, true);
  output.write_documents(name, subject, summary, 0);
  return summary;
}

}  // namespace

int scan_command(WatchOptions options, const ScanOptions& scan) {
  if (!scan.pid && scan.core.empty() && scan.dump.empty()) {
    throw Error("no pid or core file to scan was given",
                "use `chanwatch scan PID`, --core FILE --exe FILE, or --dump FILE");
  }
  refuse_shared_files(options, {{"the core", scan.core}, {"the executable", scan.executable}, {"the dump", scan.dump}});
  settle_trace_file(options, scan.pid.value_or(0));
  Output output(STDOUT_FILENO, "scan", options);
  if (scan.duration.count() == 0) {
    output.lead_with_answer();
  }
  return output.exit_status(scan.pid            ? scan_process(options, scan, output)
                            : scan.dump.empty() ? scan_core(options, scan, output)
                                                : scan_dump(options, scan, output));
}

}  // namespace chanwatch
