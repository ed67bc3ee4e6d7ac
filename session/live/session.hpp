#pragma once

#include <functional>

#include "session/live/looks.hpp"
#include "session/live/signals.hpp"
#include "session/models.hpp"
#include "session/output/output.hpp"
#include "session/watch/programs.hpp"

namespace chanwatch {

// Throws Error, with the remedy, unless this host lets us probe.
void require_probing();

// Feeds one live process's events and snapshots to a monitor and to any recording, and the monitor's findings to the
// output.
class Session {
 public:
  // Returns whether to go on.
  using OnSignal = std::function<bool(const signalfd_siginfo&)>;

  static constexpr int window_signal = SIGUSR1;  // Makes a flight recorder write. `on_signal` then does not hear of it.

  // Gets the model ready, which may take long. It does not touch the process yet.
  Session(const Process& process, const WatchOptions& options, MonitorOptions mode, Output& output);
  Session(const Process& process, const WatchOptions& options, Output& output, const Program& program,
          SharedBudget& shared_budget);

  void attach_probes();

  // Returns when the process is gone or `child` is at its exit, when the deadline passes, when `on_signal` says so,
  // or when the monitor wants no more, which alone gives true.
  bool watch(Signals& signals, const OnSignal& on_signal, std::optional<std::uint64_t> deadline = {},
             Child* child = nullptr);
  void watch();  // Among many sessions: until the process is gone, or all are stopped.

  struct Ending {
    bool abnormal = false;  // A flight recorder writes what it has.
    std::string inconclusive;
    bool lists_unproven = true;
    std::string cut_short;
  };
  Summary conclude(const Ending& ending);  // Writes the summary, and the documents.
  bool took_last_look() const { return looks_.took_last(); }

 private:
  Session(const Process& process, const WatchOptions& options, MonitorOptions mode, Output& output,
          const Program* program, SharedBudget* shared_budget);

  Budget budget() const;
  bool step(Child* child, int other_descriptor);
  void publish_stats();
  void set_limits(std::size_t reserved_memory);
  std::uint64_t rest() const;
  void write_window();
  Closing closing();
  bool publish();

  const Process& process_;
  const WatchOptions& options_;
  Output& output_;
  const Program* program_;
  SharedBudget* shared_budget_;
  Inspector inspector_;
  MonitorOptions mode_;
  std::shared_ptr<const Tracer::Plan> probes_;  // Null leaves them to the tracer.
  std::unique_ptr<const Knowledge> own_knowledge_;
  const Knowledge& knowledge_;
  Monitor monitor_;
  Opening opening_;
  Recording recording_;
  EventFeed events_;
  Meter meter_;
  Looks looks_;
  std::optional<Tracing> tracing_;  // As last published.
  std::uint64_t last_stats_ = 0;
  std::optional<Depth> leak_;  // How deep a look must be to count a leak's newcomers.
};

}  // namespace chanwatch
