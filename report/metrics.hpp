#pragma once

#include <mutex>

#include "report/finding.hpp"

namespace chanwatch {

// How the watching of one process stands.
struct TargetStats {
  std::uint64_t events = 0;
  std::uint64_t dropped = 0;
  std::uint64_t pauses = 0;
  std::uint64_t started = 0;  // Goroutines.
  double cost_seconds = 0;
  double allowed_seconds = 0;  // 0 with no budget.
  double longest_pause_seconds = 0;
  std::uint64_t goroutines = 0;
  bool has_model = false;
  bool inconclusive = false;
  std::map<std::string, std::uint64_t> panics;    // By finding.
  std::map<std::string, std::uint64_t> suspects;  // Likewise: the goroutines that a suspicion is still of.
};

// What Prometheus scrapes, for any number of processes. The number of its series is bounded. Safe on any thread.
class Metrics {
 public:
  using Target = std::uint64_t;
  static constexpr std::size_t most_series = 200;  // Of each metric. The rest add up under "other".

  Target add_target(Origin origin);
  void update(Target id, const Finding& finding, bool with_lingering = false);
  void update(Target id, const TargetStats& stats);
  void end_target(Target id, std::uint64_t now);
  void count_failure();
  void add_overhead(double cost_seconds, double allowed_seconds);  // That is no one target's.

  std::string text(std::uint64_t now);  // In Prometheus's text format.

 private:
  struct Tally {
    Kind kind = Kind::PartialDeadlock;
    Position site;
    std::vector<GoroutineId> proven;  // Goroutines, ascending.
    std::vector<GoroutineId> suspected;
    std::uint64_t inherited_panics = 0;
    std::uint64_t pinned_bytes = 0;
    bool suppressed = false;
    bool proven_counts = true;
    bool suspected_counts = true;
  };
  struct Watched {
    Origin origin;
    TargetStats stats;
    std::map<std::string, Tally> findings;  // By id.
    std::optional<std::uint64_t> ended;
    std::uint64_t inherited_starts = 0;

    std::uint64_t panics(const std::string& id) const;
    std::uint64_t suspects(const std::string& id) const;
  };
  class Families;

  void carry_over(const Watched& gone);
  void forget_the_long_gone(std::uint64_t now);
  static void add_deadlock(Families& families, const Tally& tally, std::size_t suspects,
                           const std::map<std::string, std::string>& place);
  static void add_findings(Families& families, const Watched& target);

  std::mutex mutex_;
  std::map<Target, Watched> targets_;
  Target last_ = 0;
  TargetStats gone_;  // The counts of the targets that have been forgotten.
  std::uint64_t failures_ = 0;
  std::uint64_t own_errors_ = 0;
};

}  // namespace chanwatch
