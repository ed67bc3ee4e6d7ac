#pragma once

#include <set>

#include "monitor/explain/narrator.hpp"
#include "monitor/stepping/generations.hpp"

namespace chanwatch {

// Keeps the last few events of each goroutine and channel, to show how a finding came about. In a busy service, the
// last events of the whole process would have nothing to do with it.
class Chronicle {
 public:
  explicit Chronicle(const CodeMap& code) : narrator_(code) {}

  void record(std::span<const cw_event> events);
  void keep_waiters(const Snapshot& snapshot);             // They have no events by which to stay recent.
  void add_trace(Finding& finding, const Snapshot& last);  // Only the first time that the finding comes.

 private:
  struct Trail {
    std::optional<cw_event> birth;  // The go statement or the make.
    std::vector<cw_event> last;     // Oldest first.

    void add(const cw_event& event);
  };

  std::vector<cw_event> events_behind(const Finding& finding) const;

  Narrator narrator_;
  Generations<Trail> goroutines_{50'000};
  Generations<Trail> channels_{50'000};
  std::set<std::pair<std::string, Certainty>> told_;
};

}  // namespace chanwatch
