#pragma once

#include <atomic>
#include <list>
#include <thread>

#include "collector/budget/shedder.hpp"
#include "collector/probing/probe_set.hpp"
#include "report/finding.hpp"

namespace chanwatch {

// Adds and removes the probes that a budget may shed, as a Shedder decides. For one thread at a time.
class Throttle {
 public:
  static bool may_shed(const ProbePoint& point);

  // Attaches all of `points` that may be shed. The process, the set and the counters must outlive it.
  Throttle(const Process& process, ProbeSet& probes, std::span<const ProbePoint> points,
           std::span<const ProbePoint> call_sites, const cw_counters& counters, Budget budget);
  ~Throttle();

  void saw(const Event& event);
  void adjust();
  void shed_all();  // When it returns, they are gone.

  // An event of this time or earlier may follow one that no probe was there for.
  std::uint64_t partial_until() const { return partial_until_; }
  std::uint64_t cpu_time() const;  // What adding and removing has cost us.
  Tracing tracing() const;

 private:
  struct Group {
    std::vector<ProbePoint> everywhere;
    std::vector<ProbePoint> sites;
    Shedder::Level wanted = Shedder::Level::Everywhere;
    std::size_t attached = 0;
    ProbeSet::Links links;
  };
  struct Removal {
    std::atomic<bool> done = false;
    std::jthread thread;
  };

  static std::vector<Group> make_groups(const ProbeSet& probes, std::span<const ProbePoint> points,
                                        std::span<const ProbePoint> call_sites);
  static std::vector<bool> with_sites(const std::vector<Group>& groups);
  void follow_shedder();
  void attach(std::size_t index);
  void remove(ProbeSet::Links links);

  const Process& process_;
  ProbeSet& probes_;
  const cw_counters& counters_;
  cw_counters counted_{};
  std::vector<Group> groups_;
  Shedder shedder_;
  std::atomic<std::uint64_t> cpu_time_ = 0;
  std::uint64_t charged_cpu_time_ = 0;
  std::uint64_t partial_until_ = 0;
  std::list<Removal> removals_;
};

}  // namespace chanwatch
