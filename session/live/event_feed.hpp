#pragma once

#include "collector/probing/tracer.hpp"
#include "monitor/monitor.hpp"
#include "session/live/recording.hpp"

namespace chanwatch {

// Carries one process's events and faults from its probes to the recording and the monitor. With no probes, it has
// none.
class EventFeed {
 public:
  EventFeed(Monitor& monitor, Recording& recording) : monitor_(monitor), recording_(recording) {}

  const Tracer& attach(const Process& process, const Tracer::Options& options);  // Throws Error.
  bool drain();  // Returns whether it got to the end of the queue.
  void shed_all();
  void stop();  // Removes the probes, and drains all that they wrote.

  bool is_attached() const { return tracer_ != nullptr; }
  std::uint64_t lost() const { return is_attached() ? tracer_->lost() : 0; }
  std::uint64_t lost_faults() const { return is_attached() ? tracer_->lost_faults() : 0; }
  std::optional<Tracing> tracing() const { return is_attached() ? tracer_->tracing() : std::nullopt; }

 private:
  Monitor& monitor_;
  Recording& recording_;
  std::unique_ptr<Tracer> tracer_;
  std::vector<Event> batch_;
  // While probes are being added or removed, some events go missing with no count.
  std::uint64_t complete_from_ = 0;
  std::uint64_t complete_until_ = ~std::uint64_t{0};
};

}  // namespace chanwatch
