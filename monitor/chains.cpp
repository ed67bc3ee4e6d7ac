#include "monitor/chains.hpp"

#include <algorithm>

#include "static/components.hpp"

namespace chanwatch {
namespace {

constexpr std::size_t most_samples = 128;
constexpr std::size_t most_nodes_of_a_sample = 20'000;

class Linker {
 public:
  Linker(const Snapshot& snapshot, const Verdict& verdict, Prover& prover, const Model* model)
      : snapshot_(snapshot), verdict_(verdict), prover_(prover), model_(verdict.obstacle.empty() ? model : nullptr) {}

  std::vector<Link> link() {
    take_samples();
    waits_for_.resize(samples_.size());
    for (std::uint32_t holder = 0; holder < samples_.size() && samples_.size() > 1; ++holder) {
      add_waits_on(holder);
    }
    std::vector<Link> links;
    std::vector<bool> linked(verdict_.groups.size());
    for_each_component(
        samples_.size(), [&](std::uint32_t sample) -> const auto& { return waits_for_[sample]; },
        [&](std::span<const std::uint32_t> component) {
          for (const std::uint32_t sample : component) {
            if (!linked[samples_[sample].group]) {
              linked[samples_[sample].group] = true;
              links.push_back(link_of(sample, component));
            }
          }
        });
    for (std::uint32_t group = 0; group < linked.size(); ++group) {
      if (!linked[group] && !verdict_.groups[group].stuck.empty()) {
        links.push_back({.group = group, .root_cause = false});
      }
    }
    std::ranges::stable_partition(links, &Link::root_cause);
    return links;
  }

 private:
  struct Sample {
    std::uint32_t group;
    std::uint32_t goroutine;
  };

  void take_samples() {
    for (std::size_t round = 0; round < most_samples; ++round) {
      for (std::uint32_t group = 0; group < verdict_.groups.size() && samples_.size() < most_samples; ++group) {
        if (round < verdict_.groups[group].stuck.size()) {
          samples_.push_back({group, verdict_.groups[group].stuck[round]});
        }
      }
    }
  }

  absl::flat_hash_set<ReachGraph::Node> held_by(const Goroutine& goroutine) const {
    absl::flat_hash_set<ReachGraph::Node> held;
    std::vector<ReachGraph::Node> open{goroutine.node};
    for (std::size_t next = 0; next < open.size() && held.size() < most_nodes_of_a_sample; ++next) {
      if (open[next] < verdict_.live_nodes.size() && !verdict_.live_nodes[open[next]] &&
          held.insert(open[next]).second) {
        std::ranges::copy(snapshot_.reach.from(open[next]), std::back_inserter(open));
      }
    }
    return held;
  }

  // What the goroutine would go on to do to each object.
  const absl::flat_hash_map<ObjectId, ActionSet>& deeds_of(const Sample& sample) {
    const auto [known, added] = deeds_.try_emplace(sample.group);
    if (added) {
      Futures& futures = *prover_.futures();
      futures.reset(
          [&deeds = known->second](ObjectId object, Action action, PointId) { deeds[object] |= only(action); });
      futures.add(prover_.placement(snapshot_, snapshot_.goroutines[sample.goroutine]), 0);
      while (futures.advance()) {
      }
    }
    return known->second;
  }

  bool could_perform(const Sample& holder, const Needs& needs) {
    if (model_ == nullptr || !needs.unknown.empty()) {
      return true;
    }
    const absl::flat_hash_map<ObjectId, ActionSet>& deeds = deeds_of(holder);
    return std::ranges::any_of(needs.any_of, [&](const Need& need) {
      return std::ranges::any_of(model_->list(model_->points[need.point].targets), [&](ObjectId object) {
        const auto deed = deeds.find(object);
        return deed != deeds.end() && (deed->second & need.releases) != 0;
      });
    });
  }

  void add_waits_on(std::uint32_t holder) {
    const Goroutine& holding = snapshot_.goroutines[samples_[holder].goroutine];
    const absl::flat_hash_set<ReachGraph::Node> held = held_by(holding);
    for (std::uint32_t waiter = 0; waiter < samples_.size(); ++waiter) {
      const Goroutine& waiting = snapshot_.goroutines[samples_[waiter].goroutine];
      const auto is_held = [&](const WaitedObject& object) { return held.contains(object.node); };
      // One that queues on the same object is a fellow victim.
      if (std::ranges::find_first_of(waiting.objects, holding.objects) == waiting.objects.end() &&
          (verdict_.is_reachable(waiting) || std::ranges::any_of(waiting.objects, is_held)) &&
          could_perform(samples_[holder], verdict_.groups[samples_[waiter].group].needs)) {
        waits_for_[waiter].push_back(holder);
      }
    }
  }

  std::vector<std::uint32_t> shortest_cycle(std::uint32_t start) const {
    std::vector<std::uint32_t> parent(samples_.size(), no_id);
    std::vector<std::uint32_t> open{start};
    for (std::size_t next = 0; next < open.size() && parent[start] == no_id; ++next) {
      for (const std::uint32_t holder : waits_for_[open[next]]) {
        if (parent[holder] == no_id) {
          parent[holder] = open[next];
          open.push_back(holder);
        }
      }
    }
    std::vector<std::uint32_t> cycle;
    for (std::uint32_t at = parent[start]; at != no_id; at = at == start ? no_id : parent[at]) {
      cycle.insert(cycle.begin(), samples_[at].goroutine);
    }
    return cycle;
  }

  Link link_of(std::uint32_t sample, std::span<const std::uint32_t> component) const {
    Link link{.group = samples_[sample].group, .cycle = shortest_cycle(sample)};
    for (const std::uint32_t holder : waits_for_[sample]) {
      link.waits_for.push_back(samples_[holder].goroutine);
      link.root_cause = link.root_cause && std::ranges::count(component, holder) > 0;
    }
    return link;
  }

  const Snapshot& snapshot_;
  const Verdict& verdict_;
  Prover& prover_;
  const Model* model_;
  std::vector<Sample> samples_;
  std::vector<std::vector<std::uint32_t>> waits_for_;
  absl::node_hash_map<std::uint32_t, absl::flat_hash_map<ObjectId, ActionSet>> deeds_;
};

}  // namespace

std::vector<Link> link_stuck_groups(const Snapshot& snapshot, const Verdict& verdict, Prover& prover,
                                    const Model* model) {
  return Linker(snapshot, verdict, prover, model).link();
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
