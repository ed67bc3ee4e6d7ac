#pragma once

#include "collector/process/child.hpp"
#include "collector/process/process.hpp"
#include "collector/snapshot/inspector.hpp"
#include "session/live/event_feed.hpp"
#include "session/live/meter.hpp"

namespace chanwatch {

// Looks at one process, or pauses it, and gives each snapshot to the recording and the monitor.
class Looks {
 public:
  Looks(const Process& process, Inspector& inspector, Monitor& monitor, const MonitorOptions& mode,
        Recording& recording, EventFeed& events, Meter& meter, SharedBudget* shared_budget, std::uint64_t start)
      : process_(process),
        inspector_(inspector),
        monitor_(monitor),
        mode_(mode),
        recording_(recording),
        events_(events),
        meter_(meter),
        shared_budget_(shared_budget),
        start_(start) {}

  bool take_if_due(Child* child);         // What the monitor asks for. False if the process has become another program.
  void pause_for_recording(Depth depth);  // No verdict waits for it.
  void pause_if_stale();                  // Before a flight recorder writes.
  void take_last(Child& child);           // At its exit.

  // `leak`: how deep a look must be to count a leak's newcomers. Returns why the run is inconclusive, if this makes it
  // so.
  std::string take_closing(bool has_gate, std::optional<Depth> leak);

  bool took_last() const { return took_last_look_; }
  bool last_was_consistent() const { return last_was_consistent_; }

 private:
  std::unique_lock<std::timed_mutex> take_turn() const;
  Snapshot read(const Request& request);
  void take(Look look);
  std::optional<Connections> count_connections_if_due();
  bool take_closing_verdict();
  void trim_if_due();

  const Process& process_;
  Inspector& inspector_;
  Monitor& monitor_;
  const MonitorOptions& mode_;
  Recording& recording_;
  EventFeed& events_;
  Meter& meter_;
  SharedBudget* shared_budget_;
  std::uint64_t start_;
  bool warned_of_heap_ = false;
  bool warned_of_goroutines_ = false;
  std::uint64_t last_look_ = 0;
  std::uint64_t last_consistent_look_ = 0;
  std::uint64_t last_recording_pause_ = 0;  // For a window.
  std::uint64_t last_trim_ = 0;
  std::uint64_t connections_due_ = 0;
  int looks_at_rest_ = 0;
  bool took_last_look_ = false;
  bool last_was_consistent_ = false;
};

}  // namespace chanwatch
