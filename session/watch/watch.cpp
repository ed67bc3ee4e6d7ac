#include <malloc.h>
#include <poll.h>
#include <sys/resource.h>

#include "base/error.hpp"
#include "base/writable.hpp"
#include "collector/binary/truncation.hpp"
#include "session/live/session.hpp"
#include "session/output/console.hpp"
#include "session/output/files.hpp"
#include "session/output/write_queue.hpp"
#include "session/watch/session_manager.hpp"

namespace chanwatch {
namespace {

constexpr double survey_seconds = 0.5;
constexpr double survey_share = 0.01;  // Of a core.
constexpr int least_mapped_bytes = 256 << 10;

void prepare_for_many() {
  // An arena for each thread, or a threshold that rises, would keep the peak of every look.
  mallopt(M_ARENA_MAX, 2);
  mallopt(M_MMAP_THRESHOLD, least_mapped_bytes);
  if (rlimit files{}; getrlimit(RLIMIT_NOFILE, &files) == 0) {
    files.rlim_cur = files.rlim_max;
    setrlimit(RLIMIT_NOFILE, &files);
  }
  survive_truncated_files();
}

void check_options(const WatchOptions& options, const DiscoveryOptions& discovery) {
  if (discovery.selector.cgroups.empty() && discovery.selector.executables.empty()) {
    throw Error("watch needs a selector, and takes no process unasked", "give --cgroup or --exe");
  }
  // A service's cgroup exists only while it runs.
  if (const std::optional<std::string> cgroup = missing_cgroup(discovery.selector)) {
    console::warning("there is no cgroup " + *cgroup + " yet");
  }
  if (std::error_code reported_below; options.record_last > 0) {
    std::filesystem::create_directories(discovery.record_directory, reported_below);
    if (!can_write(std::filesystem::path(discovery.record_directory) / ".")) {
      throw system_error("cannot write in " + discovery.record_directory,
                         "give --record-dir a directory that can be written");
    }
  }
}

// Returns when the next may be, which is later on a host with thousands of processes.
std::uint64_t survey(SessionManager& sessions, Output& output, bool has_budget) {
  const std::uint64_t before = read_clock(CLOCK_THREAD_CPUTIME_ID);
  sessions.survey();
  const double cost = in_seconds(read_clock(CLOCK_THREAD_CPUTIME_ID) - before);
  output.add_overhead(cost, has_budget ? cost : 0);
  return has_budget ? monotonic_now() + static_cast<std::uint64_t>(1e9 * cost / survey_share) : 0;
}

int watch_all(WatchOptions options, const DiscoveryOptions& discovery) {
  options.budget = options.budget.value_or(production_budget);
  check_options(options, discovery);
  refuse_shared_files(options, {});
  require_probing();
  prepare_for_many();
  Signals signals({SIGINT, SIGTERM, SIGHUP, Session::window_signal});
  Output output(STDOUT_FILENO, "watch", options);
  SessionManager sessions(options, discovery, output);
  const std::uint64_t start = monotonic_now();
  output.begin(start, wall_offset_at(start));
  const auto duration = static_cast<std::uint64_t>(discovery.duration.count());
  std::uint64_t next_survey = 0;
  for (bool going_on = true; going_on && (duration == 0 || monotonic_now() < start + duration);) {
    if (monotonic_now() >= next_survey) {
      next_survey = survey(sessions, output, *options.budget > 0);
    }
    output.beat();
    pollfd signalled{signals.descriptor(), POLLIN, 0};
    poll(&signalled, 1, static_cast<int>(1e3 * survey_seconds));
    while (const std::optional<signalfd_siginfo> signal = signals.next_with_stops()) {
      if (signal->ssi_signo == Session::window_signal) {
        sessions.write_windows();
      } else if (signal->ssi_signo == SIGTSTP || signal->ssi_signo == SIGTTIN) {
        console::note("watch cannot be suspended, as a target may be paused at any moment");
      } else {
        going_on = false;
      }
    }
  }
  Summary summary = sessions.finish();
  summary.watched_seconds = in_seconds(monotonic_now() - start);
  if (duration > 0 && summary.processes == 0) {
    summary.inconclusive = "no process was watched";
  }
  return output.exit_status(output.conclude(std::move(summary), false));
}

}  // namespace

int watch_command(WatchOptions options, const DiscoveryOptions& discovery) {
  return with_write_queue([&] { return watch_all(std::move(options), discovery); });
}

}  // namespace chanwatch
