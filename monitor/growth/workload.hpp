#pragma once

#include "monitor/growth/growth.hpp"

namespace chanwatch {

// How steadily a process started goroutines in a window. It rests when its traffic stops or it gets no CPU.
class Workload {
 public:
  Workload(const std::map<double, GoroutineId>& last_ids, Window window);

  double usual_rate() const { return usual_rate_; }  // A second.
  double rest_before(double time) const;             // In seconds at that rate.

 private:
  struct Interval {
    Window time;
    double rate = 0;
    double earlier_rest = 0;
  };

  double rest_in(const Interval& interval, double until) const;

  std::vector<Interval> intervals_;
  double usual_rate_ = 0;
};

}  // namespace chanwatch
