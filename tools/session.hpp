#pragma once

#include <functional>

#include "collector/child.hpp"
#include "collector/inspector.hpp"
#include "collector/process.hpp"
#include "collector/tracer.hpp"
#include "monitor/monitor.hpp"
#include "tools/meter.hpp"
#include "tools/models.hpp"
#include "tools/output.hpp"
#include "tools/recording.hpp"
#include "tools/signals.hpp"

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

  void attach_probes();

  // Returns when the process is gone or `child` is at its exit, when the deadline passes, when `on_signal` says so,
  // or when the monitor wants no more, which alone gives true.
  bool watch(Signals& signals, const OnSignal& on_signal, std::optional<std::uint64_t> deadline = {},
             Child* child = nullptr);
  struct Ending {
    bool abnormal = false;  // A flight recorder writes what it has.
    std::string inconclusive;
    bool lists_unproven = true;
  };
  Summary conclude(const Ending& ending);  // Writes the summary, and the documents.
  bool took_last_look() const { return took_last_look_; }

 private:
  Budget budget() const { return {options_.budget.value_or(0)}; }
  void set_limits(std::size_t reserved_memory);
  void trim_if_due();
  std::uint64_t rest() const;
  bool look_if_due(Child* child);
  void take(Look look);
  void take_witness(Depth depth);
  void write_window();
  Closing closing();
  void take_last_look(Child& child);
  void stop_tracing();
  bool drain();
  void publish();

  const Process& process_;
  const WatchOptions& options_;
  Output& output_;
  Inspector inspector_;
  Knowledge knowledge_;
  MonitorOptions mode_;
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
  std::uint64_t last_trim_ = 0;
  int looks_at_rest_ = 0;
  bool took_last_look_ = false;
  bool last_was_consistent_ = false;
  // While probes are being added or removed, some events go missing with no count.
  std::uint64_t complete_from_ = 0;
  std::uint64_t complete_until_ = ~std::uint64_t{0};
};

}  // namespace chanwatch
