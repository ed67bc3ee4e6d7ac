#include "monitor/triage/wait_graph.hpp"

#include <algorithm>

namespace chanwatch::triage {
namespace {

using Evidence = WaitDetails::Holder::Evidence;

constexpr std::size_t longest_trail = 32;

std::vector<Edge> edges_from(const DetailsIndex& index, const Goroutine& waiter) {
  if (const Goroutine* writer = index.writer_before(waiter)) {
    return {{writer, Edge::Role::Writer}};
  }
  if (const Goroutine* user = index.file_user_before(waiter)) {
    return {{user, Edge::Role::FileUser}};
  }
  std::vector<Edge> edges;
  const WaitDetails::Lock* lock = index.lock_of(waiter);
  for (std::size_t at = 0; lock != nullptr && at < lock->holders.size(); ++at) {
    const WaitDetails::Holder& holder = lock->holders[at];
    if (const Goroutine* goroutine = index.find(holder.goroutine)) {
      edges.push_back({goroutine,
                       holder.evidence < Evidence::Likely    ? Edge::Role::Holder
                       : holder.evidence == Evidence::Likely ? Edge::Role::PossibleHolder
                                                             : Edge::Role::Unlocker,
                       holder.evidence == Evidence::CertainOfGoroutine ? Pc() : holder.taken_at});
    }
  }
  for (const WaitDetails::Counterpart* counterpart : index.counterparts_of(waiter)) {
    edges.push_back({index.find(counterpart->goroutine), Edge::Role::Counterpart, counterpart->at});
  }
  return edges;
}

}  // namespace

// Of several, the surest is followed, and then one that closes a cycle or is blocked itself.
Trail trail_from(const DetailsIndex& index, const Goroutine& waiter) {
  Trail trail{{&waiter}};
  const auto is_on_trail = [&](const Edge& edge) { return std::ranges::count(trail.goroutines, edge.to) > 0; };
  while (trail.goroutines.size() < longest_trail) {
    const std::vector<Edge> edges = edges_from(index, *trail.goroutines.back());
    if (edges.empty()) {
      break;
    }
    trail.edges.push_back(std::ranges::max(edges, {}, [&](const Edge& edge) {
      return std::tuple(edge.is_certain(), is_on_trail(edge), is_lock_wait(edge.to->wait), edge.to->wait == Wait::Send);
    }));
    if (is_on_trail(trail.edges.back())) {
      break;
    }
    trail.goroutines.push_back(trail.edges.back().to);
  }
  return trail;
}

}  // namespace chanwatch::triage
