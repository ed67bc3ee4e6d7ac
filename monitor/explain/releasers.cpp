#include "monitor/explain/releasers.hpp"

#include <algorithm>

namespace chanwatch {
namespace {

constexpr std::size_t most_of_a_group = 8;
constexpr std::size_t most_nodes_of_a_search = 20'000;
// A sync.RWMutex has three semaphores in a row: its inner Mutex's, the writer's and the readers'.
constexpr std::uint64_t semaphore_size = 4;

}  // namespace

ReleaserIndex::ReleaserIndex(const Snapshot& snapshot, const Verdict& verdict, ReleaseAnalysis& releases)
    : snapshot_(snapshot), verdict_(verdict), releases_(releases), groups_(snapshot.goroutines.size(), no_id) {
  const bool walked = verdict.live_nodes.size() == snapshot.reach.size();
  for (std::uint32_t group = 0; group < verdict.groups.size(); ++group) {
    for (const std::uint32_t member : verdict.groups[group].stuck) {
      const Goroutine& goroutine = snapshot.goroutines[member];
      groups_[member] = group;
      if (walked) {
        owners_[goroutine.node] = member;
      }
      if (goroutine.wait == Wait::WriteLock && !goroutine.objects.empty()) {
        writers_[goroutine.objects.front().address] = member;
      }
    }
  }
  for (ReachGraph::Node node = 0; walked && node < snapshot.reach.size(); ++node) {
    for (const ReachGraph::Node held : snapshot.reach.from(node)) {
      if (!verdict.live_nodes[held]) {
        back_edges_.emplace_back(held, node);
      }
    }
  }
  std::ranges::sort(back_edges_);
}

std::uint32_t ReleaserIndex::writer_before(std::uint32_t waiter) const {
  const Goroutine& goroutine = snapshot_.goroutines[waiter];
  if ((goroutine.wait != Wait::Lock && goroutine.wait != Wait::ReadLock) || goroutine.objects.empty()) {
    return no_id;
  }
  const Address own = goroutine.objects.front().address;
  const auto writer = writers_.find(goroutine.wait == Wait::Lock ? own + semaphore_size : own - semaphore_size);
  return writer == writers_.end() ? no_id : writer->second;
}

bool ReleaserIndex::is_same_wait(std::uint32_t waiter, std::uint32_t other) const {
  const std::vector<WaitedObject>& objects = snapshot_.goroutines[waiter].objects;
  return std::ranges::find_first_of(objects, snapshot_.goroutines[other].objects) != objects.end() ||
         writer_before(other) == waiter;
}

void ReleaserIndex::add(Releasers& releasers, std::uint32_t waiter, std::uint32_t other, bool holds) {
  const bool same_wait = is_same_wait(waiter, other);
  // Whatever may be said of one in the same wait in its own group may be said of itself.
  if (other == waiter ||
      (same_wait && (!is_lock_wait(snapshot_.goroutines[waiter].wait) || groups_[other] == groups_[waiter]))) {
    return;
  }
  if (const ReleaseChance chance = releases_.of(groups_[other], groups_[waiter]);
      chance != ReleaseChance::None && taken_[groups_[other]]++ < most_of_a_group) {
    releasers.push_back({other, chance, holds, same_wait});
  }
}

void ReleaserIndex::add_holders(Releasers& releasers, std::uint32_t waiter) {
  absl::flat_hash_set<ReachGraph::Node> seen;
  std::vector<ReachGraph::Node> open;
  const auto meet = [&](ReachGraph::Node node) {
    if (seen.insert(node).second) {
      open.push_back(node);
    }
  };
  for (const WaitedObject& object : snapshot_.goroutines[waiter].objects) {
    meet(object.node);
  }
  std::vector<std::uint32_t> holders;
  bool cut_short = false;
  for (std::size_t next = 0; next < open.size(); ++next) {
    if (const auto owner = owners_.find(open[next]); owner != owners_.end()) {
      holders.push_back(owner->second);
    }
    for (const auto& edge :
         std::ranges::equal_range(back_edges_, open[next], {}, [](auto each) { return each.first; })) {
      if (open.size() >= most_nodes_of_a_search) {
        cut_short = true;
        break;
      }
      meet(edge.second);
    }
  }
  std::ranges::sort(holders);
  for (const std::uint32_t holder : holders) {
    add(releasers, waiter, holder, true);
  }
  // Among many sessions, the groups that the search has not come to.
  for (std::uint32_t group = 0; cut_short && group < verdict_.groups.size(); ++group) {
    if (!verdict_.groups[group].stuck.empty() && !taken_.contains(group)) {
      add(releasers, waiter, verdict_.groups[group].stuck.back(), false);
    }
  }
}

Releasers ReleaserIndex::of(std::uint32_t waiter) {
  Releasers releasers;
  taken_.clear();
  if (!verdict_.is_reachable(snapshot_.goroutines[waiter])) {
    add_holders(releasers, waiter);
    return releasers;
  }
  for (std::uint32_t group = 0; group < verdict_.groups.size(); ++group) {
    const std::vector<std::uint32_t>& stuck = verdict_.groups[group].stuck;
    if (stuck.empty() || releases_.of(group, groups_[waiter]) == ReleaseChance::None) {
      continue;
    }
    for (std::size_t at = 0; at < stuck.size() && taken_[group] < most_of_a_group; ++at) {
      add(releasers, waiter, stuck[at], false);
    }
  }
  return releasers;
}

}  // namespace chanwatch
