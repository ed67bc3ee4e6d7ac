#include "monitor/explain/chains.hpp"

#include <algorithm>

#include "base/components.hpp"
#include "monitor/explain/releasers.hpp"

namespace chanwatch {
namespace {

constexpr std::size_t most_samples = 128;
constexpr std::size_t most_followed = 512;

void put_causes_first(std::vector<Link>& links) {
  std::ranges::stable_sort(links, std::greater(), [](const Link& link) {
    return std::pair(link.root_cause, !link.cycle.empty() || !link.possible_cycle.empty());
  });
}

class Linker {
 public:
  Linker(const Snapshot& snapshot, const Verdict& verdict, Prover& prover, const Model* model)
      : snapshot_(snapshot),
        verdict_(verdict),
        releases_(snapshot, verdict, prover, model),
        index_(snapshot, verdict, releases_) {}

  std::vector<Link> link() {
    take_samples();
    follow_samples();
    for (Sample& sample : samples_) {
      draw_edges(sample);
    }
    std::vector<Link> links;
    std::vector<std::uint32_t> link_of_group(verdict_.groups.size(), no_id);
    const auto merit = [](const Link& link) { return std::pair(link.root_cause, !link.cycle.empty()); };
    for_each_component(
        samples_.size(), [&](std::uint32_t sample) -> const auto& { return samples_[sample].possible; },
        [&](std::span<const std::uint32_t> component) {
          for (const std::uint32_t sample : component) {
            Link link = link_of(sample);
            if (std::uint32_t& at = link_of_group[link.group]; at == no_id) {
              at = links.size();
              links.push_back(std::move(link));
            } else if (merit(link) > merit(links[at])) {
              links[at] = std::move(link);
            }
          }
        });
    for (std::uint32_t group = 0; group < link_of_group.size(); ++group) {
      if (link_of_group[group] == no_id && !verdict_.groups[group].stuck.empty()) {
        links.push_back({.group = group});
      }
    }
    put_causes_first(links);
    return links;
  }

 private:
  using Edges = std::vector<std::uint32_t>;  // To samples.

  struct Sample {
    std::uint32_t goroutine = 0;
    bool followed = false;
    Releasers releasers;
    Edges possible;
    Edges known;
    Edges likely;
  };

  const Goroutine& at(std::uint32_t goroutine) const { return snapshot_.goroutines[goroutine]; }

  void sample(std::uint32_t goroutine) {
    if (numbers_.try_emplace(goroutine, samples_.size()).second) {
      samples_.push_back({goroutine});
    }
  }

  void take_samples() {
    for (std::size_t round = 0; round < most_samples; ++round) {
      for (std::uint32_t group = 0; group < verdict_.groups.size() && samples_.size() < most_samples; ++group) {
        // One of those that queue on the same object will do.
        if (const std::vector<std::uint32_t>& stuck = verdict_.groups[group].stuck;
            round < stuck.size() && (round == 0 || at(stuck[round]).objects != at(stuck.front()).objects)) {
          sample(stuck[round]);
        }
      }
    }
  }

  void follow_samples() {
    for (std::size_t next = 0; next < std::min(samples_.size(), most_followed); ++next) {
      const std::uint32_t waiter = samples_[next].goroutine;
      const std::uint32_t writer = index_.writer_before(waiter);
      Releasers releasers = writer == no_id ? index_.of(waiter) : Releasers{{writer}};
      std::ranges::stable_sort(releasers, std::greater(), [&](const Releaser& each) {
        return std::tuple(each.chance == ReleaseChance::Direct, !each.same_wait,
                          index_.writer_before(each.goroutine) == no_id);
      });
      for (const Releaser& releaser : releasers) {
        sample(releaser.goroutine);
        if (releaser.chance == ReleaseChance::Direct && !releaser.same_wait) {
          served_by_[releaser.goroutine].push_back(waiter);
        }
      }
      samples_[next].followed = true;
      samples_[next].releasers = std::move(releasers);
    }
  }

  // The model has one object for all that a line makes. The releaser may be meant for another's, of the same kind.
  bool has_other_waiter(std::uint32_t waiter, const Releaser& releaser) const {
    const std::uint32_t group = index_.group_of(waiter);
    return !releaser.holds && !releases_.waits_on_single_objects(group) && served_by_.contains(releaser.goroutine) &&
           std::ranges::any_of(served_by_.at(releaser.goroutine), [&](std::uint32_t other) {
             return std::ranges::find_first_of(at(waiter).objects, at(other).objects) == at(waiter).objects.end() &&
                    releases_.wait_on_one_kind(group, index_.group_of(other));
           });
  }

  Releasers known_of(const Sample& sample) {
    const Releasers& all = sample.releasers;
    const std::uint32_t waiter = sample.goroutine;
    const std::uint32_t group = index_.group_of(waiter);
    if (all.empty() || index_.writer_before(waiter) != no_id) {
      return all;
    }
    const bool has_one_holder = at(waiter).wait == Wait::Lock || at(waiter).wait == Wait::ReadLock;
    Releasers known;
    if (std::ranges::count(all, ReleaseChance::Unknown, &Releaser::chance) > 0) {
      // With only the heap to go by, there must be no choice to make.
      const auto is_like_first = [&](const Releaser& each) {
        return each.holds && !each.same_wait && index_.group_of(each.goroutine) == index_.group_of(all[0].goroutine) &&
               at(each.goroutine).objects == at(all[0].goroutine).objects;
      };
      known = std::ranges::all_of(all, is_like_first) ? all : Releasers();
    } else {
      std::ranges::copy_if(all, std::back_inserter(known),
                           [](const Releaser& each) { return each.chance == ReleaseChance::Direct; });
      const auto is_doubtful = [&](const Releaser& each) {
        return has_other_waiter(waiter, each) ||
               (has_one_holder && !each.holds && releases_.may_wait_for_own_lock(group));
      };
      known = std::ranges::none_of(known, is_doubtful) ? known : Releasers();
    }
    return has_one_holder && known.size() > 1 ? Releasers() : known;
  }

  void draw_edges(Sample& sample) {
    for (const Releaser& releaser : known_of(sample)) {
      sample.known.push_back(numbers_.at(releaser.goroutine));
    }
    for (const Releaser& releaser : sample.releasers) {
      sample.possible.push_back(numbers_.at(releaser.goroutine));
      if (!releaser.same_wait && is_lock_wait(at(releaser.goroutine).wait) &&
          index_.writer_before(releaser.goroutine) == no_id) {
        sample.likely.push_back(sample.possible.back());
      }
    }
    if (!sample.known.empty()) {
      sample.possible = sample.likely = sample.known;
    } else if (sample.likely.size() > 1 || !is_lock_wait(at(sample.goroutine).wait)) {
      sample.likely.clear();
    }
  }

  // For each sample that such edges lead to, the one before it on a shortest path.
  absl::flat_hash_map<std::uint32_t, std::uint32_t> paths_from(std::uint32_t start, Edges Sample::* edges) const {
    absl::flat_hash_map<std::uint32_t, std::uint32_t> before;
    std::vector<std::uint32_t> open{start};
    for (std::size_t next = 0; next < open.size(); ++next) {
      for (const std::uint32_t releaser : samples_[open[next]].*edges) {
        if (before.try_emplace(releaser, open[next]).second) {
          open.push_back(releaser);
        }
      }
    }
    return before;
  }

  const absl::flat_hash_map<std::uint32_t, std::uint32_t>& known_paths_from(std::uint32_t start) {
    const auto [paths, added] = known_paths_.try_emplace(start);
    if (added) {
      paths->second = paths_from(start, &Sample::known);
    }
    return paths->second;
  }

  std::vector<std::uint32_t> shortest_cycle(std::uint32_t start, Edges Sample::* edges) const {
    const auto before = paths_from(start, edges);
    std::vector<std::uint32_t> cycle;
    for (auto step = before.find(start); step != before.end();
         step = step->second == start ? before.end() : before.find(step->second)) {
      cycle.insert(cycle.begin(), samples_[step->second].goroutine);
    }
    return cycle;
  }

  // Whoever it waits for, or might, is known to be waiting for it in turn, or is stuck in the same place.
  bool is_root_cause(std::uint32_t sample) {
    const auto leads_back = [&](std::uint32_t other) { return known_paths_from(other).contains(sample); };
    const auto is_alike = [&](const auto& path) {
      return index_.group_of(samples_[path.first].goroutine) == index_.group_of(samples_[sample].goroutine);
    };
    return samples_[sample].followed &&
           (std::ranges::all_of(paths_from(sample, &Sample::possible), is_alike) ||
            (std::ranges::all_of(samples_[sample].possible, leads_back) &&
             std::ranges::all_of(known_paths_from(sample), [&](const auto& path) { return leads_back(path.first); })));
  }

  Link link_of(std::uint32_t number) {
    const Sample& sample = samples_[number];
    Link link{.group = index_.group_of(sample.goroutine),
              .cycle = shortest_cycle(number, &Sample::known),
              .root_cause = is_root_cause(number)};
    for (const std::uint32_t releaser : sample.possible) {
      (sample.known.empty() ? link.may_wait_for : link.waits_for).push_back(samples_[releaser].goroutine);
    }
    if (link.cycle.empty()) {
      link.possible_cycle = shortest_cycle(number, &Sample::likely);
    }
    return link;
  }

  const Snapshot& snapshot_;
  const Verdict& verdict_;
  ReleaseAnalysis releases_;
  ReleaserIndex index_;
  std::vector<Sample> samples_;
  absl::flat_hash_map<std::uint32_t, std::uint32_t> numbers_;                 // Of samples, by goroutine.
  absl::flat_hash_map<std::uint32_t, std::vector<std::uint32_t>> served_by_;  // Those that each would directly release.
  absl::node_hash_map<std::uint32_t, absl::flat_hash_map<std::uint32_t, std::uint32_t>> known_paths_;
};

}  // namespace

std::vector<Link> link_stuck_groups(const Snapshot& snapshot, const Verdict& verdict, Prover& prover,
                                    const Model* model) {
  return Linker(snapshot, verdict, prover, model).link();
}

WalkedLinks::WalkedLinks(const Snapshot& snapshot, const Verdict& verdict, std::vector<Link> links) {
  for (Link& link : links) {
    for (const auto* goroutines : {&link.waits_for, &link.may_wait_for, &link.cycle, &link.possible_cycle}) {
      for (const std::uint32_t index : *goroutines) {
        ids_[index] = snapshot.goroutines[index].id;
      }
    }
    const GoroutineId first = snapshot.goroutines[verdict.groups[link.group].stuck.front()].id;
    links_[first] = std::move(link);
  }
}

void WalkedLinks::refine(std::vector<Link>& links, const Snapshot& snapshot, const Verdict& verdict) const {
  absl::flat_hash_map<GoroutineId, std::uint32_t> stuck;
  for (const WaitingGroup& group : verdict.groups) {
    for (const std::uint32_t member : group.stuck) {
      stuck[snapshot.goroutines[member].id] = member;
    }
  }
  for (Link& link : links) {
    const auto earlier = links_.find(snapshot.goroutines[verdict.groups[link.group].stuck.front()].id);
    if (earlier == links_.end()) {
      continue;
    }
    Link walked = earlier->second;
    walked.group = link.group;
    bool all_stuck = true;
    for (auto* goroutines : {&walked.waits_for, &walked.may_wait_for, &walked.cycle, &walked.possible_cycle}) {
      for (std::uint32_t& index : *goroutines) {
        const auto now = stuck.find(ids_.at(index));
        all_stuck = all_stuck && now != stuck.end();
        index = all_stuck ? now->second : no_id;
      }
    }
    if (all_stuck) {
      link = std::move(walked);
    }
  }
  put_causes_first(links);
}

std::vector<std::uint64_t> pinned_bytes(const Snapshot& snapshot, const Verdict& verdict) {
  std::vector<std::uint64_t> pinned;
  std::vector<bool> counted = verdict.live_nodes;
  for (const WaitingGroup& group : verdict.groups) {
    std::uint64_t& bytes = pinned.emplace_back();
    std::vector<ReachGraph::Node> open;
    open.reserve(group.stuck.size());
    for (const std::uint32_t member : group.stuck) {
      open.push_back(snapshot.goroutines[member].node);
    }
    while (!open.empty()) {
      const ReachGraph::Node node = open.back();
      open.pop_back();
      if (!counted[node]) {
        counted[node] = true;
        bytes += snapshot.reach.bytes[node];
        std::ranges::copy(snapshot.reach.from(node), std::back_inserter(open));
      }
    }
  }
  return pinned;
}

}  // namespace chanwatch
