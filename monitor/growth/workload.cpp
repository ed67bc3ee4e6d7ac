#include "monitor/growth/workload.hpp"

#include <algorithm>

namespace chanwatch {

Workload::Workload(const std::map<double, GoroutineId>& last_ids, Window window) {
  std::vector<double> rates;
  for (auto look = last_ids.lower_bound(window.start); look != last_ids.end() && std::next(look) != last_ids.end();
       ++look) {
    const auto& [end, id] = *std::next(look);
    const Window time{look->first, end};
    rates.push_back(static_cast<double>(id - std::min(id, look->second)) / time.length());
    intervals_.push_back({time, rates.back()});
  }
  std::ranges::sort(rates);
  usual_rate_ = rates.empty() ? 0 : rates[rates.size() / 2];
  double rest = 0;
  for (Interval& interval : intervals_) {
    interval.earlier_rest = rest;
    rest += rest_in(interval, interval.time.end);
  }
}

double Workload::rest_in(const Interval& interval, double until) const {
  return interval.rate < usual_rate_
             ? (std::min(until, interval.time.end) - interval.time.start) * (1 - interval.rate / usual_rate_)
             : 0;
}

double Workload::rest_before(double time) const {
  const auto later =
      std::ranges::upper_bound(intervals_, time, {}, [](const Interval& interval) { return interval.time.start; });
  return later == intervals_.begin() ? 0 : std::prev(later)->earlier_rest + rest_in(*std::prev(later), time);
}

}  // namespace chanwatch
