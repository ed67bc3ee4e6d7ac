#pragma once

#include <set>

#include "monitor/explain/event_describer.hpp"
#include "monitor/stepping/generations.hpp"

namespace chanwatch {

// Keeps the last few events of each goroutine and channel, to show how a finding came about. In a busy service, the
// last events of the whole process would have nothing to do with it.
class RecentEvents {
 public:
  explicit RecentEvents(const CodeMap& code) : describer_(code) {}

  void record(std::span<const Event> events);
  void keep_waiters(const Snapshot& snapshot);             // They have no events by which to stay recent.
  void add_trace(Finding& finding, const Snapshot& last);  // Only the first time that the finding comes.

 private:
  struct History {
    std::optional<Event> birth;  // The go statement or the make.
    std::vector<Event> last;     // Oldest first.

    void add(const Event& event);
  };

  std::vector<Event> events_behind(const Finding& finding) const;

  EventDescriber describer_;
  Generations<GoroutineId, History> goroutines_{50'000};
  Generations<Address, History> channels_{50'000};
  std::set<std::pair<std::string, Certainty>> told_;
};

}  // namespace chanwatch
