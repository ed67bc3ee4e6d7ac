#pragma once

#include <functional>

#include "collector/probing/tracer.hpp"
#include "collector/process/child.hpp"
#include "collector/process/process.hpp"
#include "collector/snapshot/inspector.hpp"
#include "monitor/monitor.hpp"
#include "session/live/meter.hpp"
#include "session/live/recording.hpp"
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
  Session(const Process& process, const WatchOptions& options, Output& output, const Program& program, Crowd& crowd);

  void attach_probes();

  // Returns when the process is gone or `child` is at its exit, when the deadline passes, when `on_signal` says so,
  // or when the monitor wants no more, which alone gives true.
  bool watch(Signals& signals, const OnSignal& on_signal, std::optional<std::uint64_t> deadline = {},
             Child* child = nullptr);
  void watch();  // In a crowd: until the process is gone, or the crowd stops.

  struct Ending {
    bool abnormal = false;  // A flight recorder writes what it has.
    std::string inconclusive;
    bool lists_unproven = true;
    std::string cut_short;
  };
  Summary conclude(const Ending& ending);  // Writes the summary, and the documents.
  bool took_last_look() const { return took_last_look_; }

 private:
  static constexpr std::uint64_t longest_staleness = 1'000'000'000;

  Session(const Process& process, const WatchOptions& options, MonitorOptions mode, Output& output,
          const Program* program, Crowd* crowd);

  Budget budget() const;
  std::unique_lock<std::timed_mutex> take_turn() const;
  bool step(Child* child, int other_descriptor);
  void publish_vitals();
  void set_limits(std::size_t reserved_memory);
  void trim_if_due();
  std::uint64_t rest() const;
  bool look_if_due(Child* child);
  void take(Look look);
  std::optional<Connections> count_connections_if_due();
  void take_witness(Depth depth);
  bool take_closing_verdict();
  std::string take_closing_looks();
  void write_window();
  Closing closing();
  void take_last_look(Child& child);
  void stop_tracing();
  bool drain();
  bool publish();

  const Process& process_;
  const WatchOptions& options_;
  Output& output_;
  const Program* program_;
  Crowd* crowd_;
  Inspector inspector_;
  MonitorOptions mode_;
  std::shared_ptr<const Tracer::Plan> probes_;  // Null leaves them to the tracer.
  std::unique_ptr<const Knowledge> own_knowledge_;
  const Knowledge& knowledge_;
  Monitor monitor_;
  Opening opening_;
  Recording recording_;
  std::unique_ptr<Tracer> tracer_;
  Meter meter_;
  std::vector<cw_event> batch_;
  std::optional<Tracing> tracing_;  // As last published.
  bool warned_of_heap_ = false;
  bool warned_of_goroutines_ = false;
  std::uint64_t last_look_ = 0;
  std::uint64_t last_consistent_look_ = 0;
  std::uint64_t last_witness_ = 0;  // For a window.
  std::uint64_t last_trim_ = 0;
  std::uint64_t connections_due_ = 0;
  std::uint64_t last_vitals_ = 0;
  std::optional<Depth> leak_;  // How deep a look must be to count a leak's newcomers.
  int looks_at_rest_ = 0;
  bool took_last_look_ = false;
  bool last_was_consistent_ = false;
  // While probes are being added or removed, some events go missing with no count.
  std::uint64_t complete_from_ = 0;
  std::uint64_t complete_until_ = ~std::uint64_t{0};
};

}  // namespace chanwatch
