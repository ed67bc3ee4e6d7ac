#pragma once

#include "monitor/monitor.hpp"
#include "monitor/proof/suspects.hpp"

namespace chanwatch {

// Decides when to look, and how deep. A look that takes long earns a longer rest.
class Schedule {
 public:
  explicit Schedule(const MonitorOptions& options) : options_(options) {
    // One verdict with no lead-in has no use for a shallow look first. A walk is skipped if nothing is blocked.
    if (options.one_verdict && options.lead_in == 0) {
      next_->depth = Depth::Heap;
    }
  }

  const std::optional<Request>& next() const { return next_; }

  // A recording has the looks that another monitor asked for.
  void serve(const Request& asked) { next_ = asked; }
  void pause_for_recording(std::uint64_t now);  // Makes the next look a pause, unless it has more pressing work.

  // `pause`: what a pause would have to read, if one is wanted. `concern`: the highest of any goroutine.
  void after(const Snapshot& snapshot, std::optional<Depth> pause, Concern concern);

 private:
  std::optional<Request> next_of_one_verdict(const Snapshot& snapshot, std::optional<Depth> pause, bool unsettled);

  MonitorOptions options_;
  std::optional<Request> next_ = Request{};
  std::optional<std::uint64_t> verdict_due_;
  std::uint64_t heap_due_ = 0;
  std::uint32_t attempts_ = 0;
};

}  // namespace chanwatch
