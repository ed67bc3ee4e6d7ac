#pragma once

#include <functional>

#include "collector/inspector.hpp"
#include "collector/process.hpp"
#include "collector/tracer.hpp"
#include "monitor/monitor.hpp"
#include "tools/commands.hpp"
#include "tools/output.hpp"
#include "tools/signals.hpp"

namespace chanwatch {

// Throws Error, with the remedy, unless this host lets us probe.
void require_probing();

// Feeds one live process's events and snapshots to a monitor, and the monitor's findings to the output.
class Session {
 public:
  // Returns whether to go on.
  using OnSignal = std::function<bool(const signalfd_siginfo&)>;

  // Gets the model ready, which may take long. It does not touch the process yet.
  Session(const Process& process, const WatchOptions& options, Output& output, bool from_start);

  void start();  // Attaches the probes.

  // Returns when the process is gone, the deadline passes, or `on_signal` says so. It writes the summary.
  Summary watch(Signals& signals, const OnSignal& on_signal, std::optional<std::uint64_t> deadline = {});

 private:
  bool drain();
  void publish();

  const Process& process_;
  const WatchOptions& options_;
  Output& output_;
  Inspector inspector_;
  std::unique_ptr<Model> model_;
  Subject subject_;
  Monitor monitor_;
  std::unique_ptr<Tracer> tracer_;
  std::vector<cw_event> batch_;
  // While probes are being added or removed, some events go missing with no count.
  std::uint64_t complete_from_ = 0;
  std::uint64_t complete_until_ = ~std::uint64_t{0};
};

}  // namespace chanwatch
