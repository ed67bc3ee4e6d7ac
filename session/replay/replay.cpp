#include <absl/strings/numbers.h>
#include <absl/time/time.h>
#include <fcntl.h>
#include <fmt/core.h>

#include "base/error.hpp"
#include "monitor/stepping/step_filter.hpp"
#include "report/perfetto.hpp"
#include "session/models.hpp"
#include "session/output/console.hpp"
#include "session/output/output.hpp"
#include "session/protocol_options.hpp"
#include "session/replay/replayer.hpp"
#include "session/replay/time_order.hpp"

namespace chanwatch {
namespace {

constexpr std::int64_t millisecond = 1'000'000;

// On the trace's clock.
std::uint64_t parse_moment(const std::string& text, const Opening& opening) {
  absl::Duration since;
  if (absl::Time moment; absl::ParseTime(absl::RFC3339_full, text, &moment, nullptr)) {
    // The times of findings are cut to milliseconds, and one must be enough to stop just after its finding.
    since = moment + absl::Nanoseconds(millisecond - 1) - absl::FromUnixNanos(opening.wall_offset) -
            absl::Nanoseconds(opening.time);
  } else if (!absl::ParseDuration(text, &since)) {
    throw Error("--until " + text + " is not a time",
                "write how long after the start, such as 1m30s, or a moment, such as 2026-01-31T12:00:05Z");
  }
  if (since < absl::ZeroDuration()) {
    throw Error(fmt::format("--until {} is before the recording, which starts at {}", text,
                            timestamp(opening.time, opening.wall_offset)),
                "give a later time");
  }
  return opening.time + static_cast<std::uint64_t>(absl::ToInt64Nanoseconds(since));
}

std::optional<StepFilter> history_of(const ReplayOptions& replay) {
  StepFilter::Wanted wanted{.goroutine = GoroutineId(replay.goroutine)};
  const std::string& channel = replay.channel;
  if (channel.empty()) {
    return replay.goroutine == 0 ? std::nullopt : std::optional(StepFilter(wanted));
  }
  const std::size_t colon = channel.rfind(':');
  wanted.made_at.file = channel.substr(0, colon);
  std::uint64_t address = 0;
  if (colon != std::string::npos
          ? !absl::SimpleAtoi(channel.substr(colon + 1), &wanted.made_at.line) || wanted.made_at.line == 0
          : !channel.starts_with("0x") || !absl::SimpleHexAtoi(channel, &address)) {
    throw Error("--channel " + channel + " names no channel",
                "give its address, such as 0xc000074060, or the line that makes it, such as pool.go:31");
  }
  wanted.address = Address(address);
  return StepFilter(wanted);
}

Descriptor open_trace(const std::string& path) {
  Descriptor file(path == "-" ? fcntl(STDIN_FILENO, F_DUPFD_CLOEXEC, 0) : open(path.c_str(), O_RDONLY | O_CLOEXEC));
  if (!file) {
    throw system_error("cannot open the trace " + path, "name a file that --record wrote, or - for standard input");
  }
  return file;
}

void list_goroutines(Timeline& timeline, Monitor& monitor, Output& output) {
  for (GoroutineState& goroutine : timeline.goroutines()) {
    monitor.add_verdicts(goroutine);
    output.write(goroutine);
  }
}

}  // namespace

int replay_command(const WatchOptions& options, const ReplayOptions& replay) {
  refuse_shared_files(options, {{"the trace", replay.trace}}, {{"--perfetto", replay.perfetto}});
  std::optional<StepFilter> history = history_of(replay);
  const std::string name = replay.trace == "-" ? "standard input" : replay.trace;
  const Descriptor file = open_trace(replay.trace);
  Playback playback(file.get(), name);
  const Opening& opening = playback.opening();
  const std::uint64_t until = replay.until.empty() ? UINT64_MAX : parse_moment(replay.until, opening);
  LateFile perfetto_file({"--perfetto", replay.perfetto});
  Output output(replay.perfetto == "-" ? STDERR_FILENO : STDOUT_FILENO, "replay", options);
  const std::shared_ptr<const MonitoredProtocol> monitored = protocol_to_monitor(options, playback, name);
  const Knowledge knowledge(options, playback, name);
  if (opening.pid != 0) {
    output.set_origin({opening.pid, opening.program, opening.container});
  }
  if (!opening.from_start && !opening.one_verdict) {
    output.expect_work();
  }
  output.begin(opening.time, opening.wall_offset);

  std::optional<PerfettoTimeline> perfetto;
  if (perfetto_file) {
    perfetto.emplace(perfetto_file.open(), opening.program, opening.time);
  }
  // With no steps among them, findings keep the order of the live run.
  TimeOrder order(perfetto || history);
  const auto on_step = [&](const TraceStep& step) {
    order.add(step.time, [&, step] {
      if (perfetto) {
        perfetto->add(step);
      }
      if (history && history->takes(step)) {
        output.write(step);
      }
    });
  };
  const auto on_finding = [&](const Finding& finding) {
    order.add(finding.time, [&, finding] {
      if (perfetto) {
        perfetto->add(finding);
      }
      output.write(finding);
    });
  };
  const auto on_tracing = [&](const TracingChange& change) {
    order.add(change.time, [&, change] { output.write(change.tracing, change.time); });
  };
  const bool lists_goroutines = replay.goroutines || (!replay.until.empty() && !history);
  Timeline timeline(knowledge.subject, perfetto || history ? Timeline::OnStep(on_step) : nullptr);
  Replayer replayer(
      playback, knowledge.subject,
      {.own_model = options.model.empty() && options.source.empty(),
       .stall = static_cast<std::uint64_t>(options.stall.count()),
       .until = until,
       .with_traces = !options.html.empty(),
       .monitored = monitored,
       .timeline = perfetto || history || lists_goroutines ? &timeline : nullptr,
       .on_finding = on_finding,
       .on_tracing = on_tracing,
       .on_defect = [&](const std::string& defect) { console::warning(fmt::format("{}: {}", name, defect)); }});
  Summary summary = replayer.replay();
  order.flush();

  if (history && !history->has_taken_any()) {
    console::warning("the trace has nothing of that " + std::string(replay.channel.empty() ? "goroutine" : "channel") +
                     (replay.channel.find(':') == std::string::npos
                          ? ""
                          : "; if it was made before the recording, give its address"));
  }
  if (lists_goroutines) {
    list_goroutines(timeline, replayer.monitor(), output);
  }
  summary = output.conclude(std::move(summary), true);
  output.write_documents(opening.program, knowledge.subject, summary, replayer.end());
  if (perfetto) {
    perfetto->finish(replayer.end());
    perfetto_file.close();
  }
  return output.exit_status(summary);
}

}  // namespace chanwatch
