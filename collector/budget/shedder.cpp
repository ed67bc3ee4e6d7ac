#include "collector/budget/shedder.hpp"

#include <algorithm>

namespace chanwatch {
namespace {

constexpr double load_memory = 0.5;  // Seconds, as are the next three.
constexpr double burst_length = 1;
constexpr double first_trial_delay = 10;
constexpr double longest_trial_delay = 600;
constexpr double hot_site_share = 0.01;  // Of the probes' allowance.

double cost_of(std::uint64_t hits) { return static_cast<double>(hits) * Budget::hit_seconds; }

}  // namespace

Shedder::Shedder(Budget budget, const std::vector<bool>& has_sites, Clocks start)
    : budget_(budget), last_(start), window_start_(start.now) {
  for (const bool sites : has_sites) groups_.push_back({.has_sites = sites});
}

double Shedder::burst() const { return Budget::for_probes * budget_.earned({}, {burst_length, load_ * burst_length}); }

void Shedder::advance(Clocks clocks, std::span<const std::uint64_t> hits, double other_cost) {
  const double elapsed = clocks.now - last_.now;
  const double earned = Budget::for_probes * budget_.earned(last_, clocks);
  load_ = (load_ * load_memory + std::max(0.0, clocks.target_cpu - last_.target_cpu)) / (load_memory + elapsed);
  last_ = clocks;
  debt_ += other_cost - earned;
  excess_ -= earned;
  for (std::size_t i = 0; i < groups_.size(); ++i) {
    Group& group = groups_[i];
    group.peak_load = std::max(group.peak_load, load_);
    debt_ += cost_of(hits[i]);
    if (group.level == Level::Off) continue;  // A probe fires a little longer while it is being removed.
    group.hits += hits[i];
    excess_ += cost_of(hits[i]);
  }
  debt_ = std::max(debt_, 0.0);
  if (excess_ > burst()) {
    shed_hottest();
    begin_window();
  } else if (excess_ <= 0) {
    if (debt_ == 0) restore_one();
    begin_window();
  }
}

void Shedder::begin_window() {
  window_start_ = last_.now;
  excess_ = 0;
  for (Group& group : groups_) {
    group.hits = 0;
    group.site_hits.clear();
  }
}

// Down to half the allowance, as the target speeds up with each probe that goes.
void Shedder::shed_hottest() {
  const double window = last_.now - window_start_;
  double cost = 0;
  for (const Group& group : groups_) cost += cost_of(group.hits);
  while (cost > burst() / burst_length * window / 2) {
    Group& hottest = *std::ranges::max_element(groups_, {}, &Group::hits);
    if (hottest.hits == 0) break;
    cost -= cost_of(hottest.hits);
    hottest.hits = 0;
    shed(hottest, window);
  }
}

void Shedder::shed(Group& group, double window) {
  const std::size_t known = group.hot_sites.size();
  for (const auto& [site, hits] : group.site_hits) {
    if (hits > 1 && cost_of(hits) > hot_site_share * burst() / burst_length * window) group.hot_sites.insert(site);
  }
  if (group.hot_sites.size() == known && group.level == Level::QuietSites) {
    for (const auto& [site, hits] : group.site_hits) group.hot_sites.insert(site);
  }
  if (group.level == Level::Everywhere) {
    const bool lasted = last_.now - group.restored_at > group.trial_delay;
    group.trial_delay = std::clamp(lasted ? 0 : 2 * group.trial_delay, first_trial_delay, longest_trial_delay);
    group.trial_at = last_.now + group.trial_delay;
    group.peak_load = load_;
  }
  group.level = Level::Off;
}

// A probe that is gone cannot say that its operation has become rare. Falling load suggests it, and a trial tells.
void Shedder::restore_one() {
  for (Group& group : groups_) {
    if (group.level != Level::Everywhere && (last_.now >= group.trial_at || load_ < group.peak_load / 4)) {
      group.level = Level::Everywhere;
      group.restored_at = last_.now;
      return;
    }
  }
  for (Group& group : groups_) {
    if (group.level == Level::Off && group.has_sites) {
      group.level = Level::QuietSites;
      return;
    }
  }
}

void Shedder::shed_all() {
  for (Group& group : groups_) {
    if (group.level == Level::Everywhere) group.trial_at = last_.now;
    group.level = Level::Off;
  }
}

}  // namespace chanwatch
