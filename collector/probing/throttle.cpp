#include "collector/probing/throttle.hpp"

#include <spdlog/spdlog.h>

#include <algorithm>
#include <array>
#include <system_error>

#include "base/clock.hpp"
#include "base/error.hpp"
#include "base/quiet_thread.hpp"
#include "collector/arch/call_sites.hpp"
#include "collector/probing/helper_process.hpp"
#include "collector/process/process.hpp"

namespace chanwatch {
namespace {

using Level = Shedder::Level;

constexpr std::uint64_t until_further_notice = UINT64_MAX;
constexpr std::array group_names{"send", "receive", "select", "close", "make", "goroutine", "unwind", "protocol"};
constexpr std::array<std::size_t, CW_HIT_KINDS> group_of_kind{0, 1, 2, 3, 4, 5, 5, 6, 6, 7};

}  // namespace

bool Throttle::may_shed(const ProbePoint& point) { return point.cookie.probe.action < CW_AT_FAULT; }

Throttle::Throttle(const Process& process, ProbeSet& probes, std::span<const ProbePoint> points,
                   std::span<const ProbePoint> call_sites, const cw_counters& counters, Budget budget)
    : process_(process),
      probes_(probes),
      counters_(counters),
      groups_(make_groups(probes, points, call_sites)),
      shedder_(budget, with_sites(groups_), process.clocks()) {
  for (Group& group : groups_) {
    group.links = probes_.attach(group.everywhere);
    group.attached = group.everywhere.size();
  }
  charged_cpu_time_ = cpu_time();
}

Throttle::~Throttle() {
  for (Group& group : groups_) remove(std::move(group.links));
}

std::vector<Throttle::Group> Throttle::make_groups(const ProbeSet& probes, std::span<const ProbePoint> points,
                                                   std::span<const ProbePoint> call_sites) {
  std::vector<Group> groups(group_names.size());
  for (const ProbePoint& point : points) {
    if (may_shed(point)) groups[group_of_kind.at(point.cookie.probe.kind)].everywhere.push_back(point);
  }
  // With a link each, hundreds of probes would take many seconds to remove.
  if (!probes.shares_links()) return groups;
  for (const ProbePoint& site : call_sites) {
    groups[group_of_kind.at(site.cookie.probe.kind)].sites.push_back(site);
  }
  return groups;
}

std::vector<bool> Throttle::with_sites(const std::vector<Group>& groups) {
  std::vector<bool> have(groups.size());
  std::transform(groups.begin(), groups.end(), have.begin(), [](const Group& group) { return !group.sites.empty(); });
  return have;
}

void Throttle::saw(const Event& event) {
  if (event.kind <= CW_CLOSE) shedder_.saw(group_of_kind.at(event.kind), event.pc);
}

void Throttle::adjust() {
  const auto since_last = [](const __u64& counter, __u64& counted) {
    const __u64 count = __atomic_load_n(&counter, __ATOMIC_RELAXED);
    return count - std::exchange(counted, count);
  };
  std::array<std::uint64_t, group_names.size()> hits{};
  for (std::size_t kind = 0; kind < CW_HIT_KINDS; ++kind) {
    hits.at(group_of_kind.at(kind)) += since_last(counters_.hits[kind], counted_.hits[kind]);
  }
  const std::uint64_t spent = cpu_time();
  const double faults = static_cast<double>(since_last(counters_.fault_hits, counted_.fault_hits));
  shedder_.advance(process_.clocks(), hits,
                   in_seconds(spent - std::exchange(charged_cpu_time_, spent)) + faults * Budget::hit_seconds);
  follow_shedder();
}

std::uint64_t Throttle::cpu_time() const { return cpu_time_; }

void Throttle::shed_all() {
  shedder_.shed_all();
  follow_shedder();
  removals_.clear();
}

void Throttle::follow_shedder() {
  for (std::size_t index = 0; index < groups_.size(); ++index) {
    Group& group = groups_[index];
    if (std::exchange(group.wanted, shedder_.level(index)) == shedder_.level(index)) continue;
    partial_until_ = until_further_notice;
    if (std::exchange(group.attached, 0) > 0) remove(std::move(group.links));
    if (group.wanted != Level::Off) attach(index);
  }
  removals_.remove_if([](const Removal& removal) { return removal.done.load(); });
  // Until a site's probe is gone, its operation may be reported twice.
  if (partial_until_ == until_further_notice && removals_.empty() && tracing().shed.empty()) {
    partial_until_ = monotonic_now();
  }
}

void Throttle::attach(std::size_t index) {
  Group& group = groups_[index];
  const std::uint64_t before = thread_and_helper_cpu_time();
  for (ProbePoint& point : group.everywhere) ++point.cookie.probe.turn;
  std::vector<ProbePoint> points = group.wanted == Level::Everywhere ? group.everywhere : group.sites;
  if (group.wanted == Level::QuietSites) {
    std::erase_if(points,
                  [&](const ProbePoint& site) { return shedder_.hot_sites(index).contains(return_address_of(site)); });
  }
  try {
    group.links = probes_.attach(points);
    group.attached = points.size();
  } catch (const Error& error) {
    spdlog::debug("the {} probes stay shed: {}", group_names.at(index), error.what());
  }
  cpu_time_ += thread_and_helper_cpu_time() - before;
}

// The kernel takes the probes out at once, but then waits out a grace period. Meanwhile others may need shedding.
void Throttle::remove(ProbeSet::Links links) {
  Removal& removal = removals_.emplace_back();
  try {
    removal.thread = start_quiet_thread([this, &removal, links = std::move(links)]() mutable {
      links = {};
      cpu_time_ += thread_and_helper_cpu_time();
      removal.done = true;
    });
  } catch (const std::system_error&) {
    removal.done = true;  // The links went with the thread that did not start.
  }
}

Tracing Throttle::tracing() const {
  Tracing tracing;
  for (std::size_t index = 0; index < groups_.size(); ++index) {
    const Group& group = groups_[index];
    if (group.everywhere.empty()) continue;
    if (group.wanted == Level::Everywhere && group.attached > 0) {
      tracing.traced.emplace_back(group_names.at(index));
    } else {
      tracing.shed.push_back({group_names.at(index), group.attached, group.sites.size()});
    }
  }
  return tracing;
}

}  // namespace chanwatch
