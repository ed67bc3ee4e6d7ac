#pragma once

#include <absl/container/flat_hash_map.h>
#include <absl/container/flat_hash_set.h>

#include <span>
#include <vector>

#include "collector/binary/symbols.hpp"
#include "collector/budget/budget.hpp"

namespace chanwatch {

// Decides which probes a budget can pay for. They come in groups, one for each operation. It does no I/O.
class Shedder {
 public:
  enum class Level : std::uint8_t {
    Everywhere,  // In the runtime's function, which every caller passes.
    QuietSites,  // At the calls of it that are not known to be hot.
    Off,
  };

  // `has_sites`: for each group, whether it can be probed call by call.
  Shedder(Budget budget, const std::vector<bool>& has_sites, Clocks start);

  void saw(std::size_t group, Pc site) { ++groups_[group].site_hits[site]; }
  // `hits`: each group's since the last time. `other_cost`: seconds spent meanwhile on moving or unsheddable probes.
  void advance(Clocks clocks, std::span<const std::uint64_t> hits, double other_cost);
  void shed_all();  // They come back as soon as the budget allows.

  Level level(std::size_t group) const { return groups_[group].level; }
  const absl::flat_hash_set<Pc>& hot_sites(std::size_t group) const { return groups_[group].hot_sites; }

 private:
  struct Group {
    bool has_sites = false;
    Level level = Level::Everywhere;
    std::uint64_t hits = 0;  // These two count from window_start_.
    absl::flat_hash_map<Pc, std::uint64_t> site_hits;
    absl::flat_hash_set<Pc> hot_sites;
    double restored_at = 0;
    double trial_delay = 0;
    double trial_at = 0;
    double peak_load = 0;  // Since it was shed.
  };

  double burst() const;
  void begin_window();
  void shed_hottest();
  void shed(Group& group, double window);
  void restore_one();

  Budget budget_;
  std::vector<Group> groups_;
  Clocks last_;
  double load_ = 0;  // The target's cores, smoothed.
  double window_start_ = 0;
  double excess_ = 0;  // What the probes now in place have cost, beyond their allowance, in this window.
  double debt_ = 0;    // The same for all that was ever done. Nothing is attached until it is paid.
};

}  // namespace chanwatch
