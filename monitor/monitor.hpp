#pragma once

#include <memory>
#include <span>

#include "monitor/code_map.hpp"
#include "probes/event.h"

namespace chanwatch {

// What the monitor wants to know next. Times are CLOCK_MONOTONIC nanoseconds.
struct Request {
  bool pause = false;  // A look at the stopped process, rather than at the running one.
  std::uint64_t time = 0;
};

// Judges one process from facts about it. It does no I/O and reads no clock, so the same facts give the same findings.
class Monitor {
 public:
  // `from_start`: the events begin with the process. `subject` outlives the monitor.
  Monitor(const Subject& subject, bool from_start);
  ~Monitor();

  void on_events(std::span<const cw_event> events);
  void on_fault(const cw_fault& fault);
  void on_snapshot(Snapshot snapshot, bool paused);
  void on_end();

  Request request() const;
  std::vector<Finding> take_findings();  // Those that are new, or have grown.
  Summary summary() const;               // All but the count of dropped events.
  std::size_t tracked() const;           // Goroutines and channels.

 private:
  class Parts;
  std::unique_ptr<Parts> parts_;
};

}  // namespace chanwatch
