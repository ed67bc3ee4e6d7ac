#include "collector/objects/sources.hpp"

#include <bitset>
#include <deque>
#include <map>
#include <numeric>
#include <tuple>

namespace chanwatch::objects {
namespace {

constexpr std::size_t max_singled_out = 192;
constexpr std::size_t max_guards = 256;
constexpr int max_guard_distance = 2;
constexpr std::uint32_t largest_lock = 24;  // A sync.RWMutex.
// Past these, objects with different destinations may share a number. That costs precision, and never soundness.
constexpr std::size_t max_unions = 1 << 18;
constexpr std::uint64_t visits_for_an_object = 12;
constexpr std::uint32_t outside = UINT32_MAX;

using Group = std::vector<std::uint32_t>;  // Of goroutines.

// The smallest first.
std::vector<Group> group_waiters(const Snapshot& snapshot) {
  std::map<std::pair<std::uint32_t, Pc>, Group> by_place;
  for (std::uint32_t index = 0; index < snapshot.goroutines.size(); ++index) {
    const Goroutine& goroutine = snapshot.goroutines[index];
    if (!goroutine.system && !goroutine.objects.empty())
      by_place[{goroutine.stack, goroutine.created_at}].push_back(index);
  }
  std::vector<Group> groups;
  groups.reserve(by_place.size());
  for (auto& [place, group] : by_place) groups.push_back(std::move(group));
  std::ranges::stable_sort(groups, {}, &Group::size);
  return groups;
}

// The two that have waited longest, and the newest of the rest.
Group examples_of(Group group, const Snapshot& snapshot) {
  const auto oldest_end = group.begin() + std::min<std::ptrdiff_t>(2, std::ssize(group));
  std::ranges::partial_sort(group, oldest_end, {}, [&](std::uint32_t index) {
    const Goroutine& goroutine = snapshot.goroutines[index];
    return std::tuple(goroutine.waiting_since == 0, goroutine.waiting_since, goroutine.id, index);
  });
  if (oldest_end == group.end()) return group;
  return {group[0], group[1], *std::ranges::max_element(oldest_end, group.end(), {}, [&](std::uint32_t index) {
            return snapshot.goroutines[index].id;
          })};
}

class SourceChooser {
 public:
  SourceChooser(const LiveGraph& live, Types& types)
      : live_(live),
        types_(types),
        sources_{std::vector<std::uint32_t>(live.objects.size()), std::vector<bool>(live.objects.size())} {}

  // Objects end with one tag if the same cases of the same groups wait on them.
  void tag_by_waiters(const Group& group) {
    std::vector<std::vector<ObjectId>> cases;
    for (const std::uint32_t goroutine : group) {
      const auto waits = live_.waits[goroutine];
      cases.resize(std::max(cases.size(), waits.size()));
      for (std::size_t index = 0; index < waits.size(); ++index) {
        if (waits[index].object != no_object) cases[index].push_back(waits[index].object);
      }
    }
    for (const std::vector<ObjectId>& waited : cases) {
      const std::uint32_t last_before = last_tag_;
      absl::flat_hash_map<std::uint32_t, std::uint32_t> renamed;
      for (const ObjectId object : waited) {
        std::uint32_t& tag = sources_.tags[object];
        if (tag > last_before) continue;
        std::uint32_t& next = renamed[tag];
        if (next == 0) next = ++last_tag_;
        tag = next;
      }
    }
  }

  void single_out(std::uint32_t goroutine) {
    for (const LiveGraph::Place wait : live_.waits[goroutine]) {
      if (sources_.singled_out.size() == max_singled_out) return;
      if (wait.object == no_object || std::ranges::count(sources_.singled_out, wait.object) != 0) continue;
      sources_.singled_out.push_back(wait.object);
      sources_.tags[wait.object] = ++last_tag_;
    }
  }

  void add_guards(const Lists<ObjectId>& parents) {
    for (ObjectId id = 0; id < live_.names.size(); ++id) {
      if (live_.names[id] != nullptr && live_.names[id]->is_guard) add_guard(id);
    }
    std::vector<bool> seen(live_.objects.size());
    std::vector<ObjectId> level = sources_.singled_out;
    for (const ObjectId id : level) seen[id] = true;
    std::size_t found = 0;
    for (int distance = 0; distance <= max_guard_distance; ++distance) {
      // A table of every connection would use up the allowance before the structs beside it had their turn.
      std::ranges::stable_sort(level, {}, [&](ObjectId id) { return live_.links[id].size(); });
      std::vector<ObjectId> next;
      for (const ObjectId id : level) {
        for (const LiveGraph::Link& link : live_.links[id]) {
          if (sources_.tags[link.to.object] != 0 || !looks_like_guard(link.to)) continue;
          add_guard(link.to.object);
          if (++found == max_guards) return;
        }
        for (const ObjectId parent : parents[id]) {
          if (!seen[parent]) next.push_back(parent);
          seen[parent] = true;
        }
      }
      level = std::move(next);
    }
  }

  Sources take() { return std::move(sources_); }

 private:
  void add_guard(ObjectId id) {
    sources_.tags[id] = ++last_tag_;
    sources_.guards[id] = true;
  }

  bool looks_like_guard(LiveGraph::Place place) {
    const LiveGraph::Object& object = live_.objects[place.object];
    if (object.pointer_free && object.size <= largest_lock) {
      return (live_.known_word(object, place.offset / 8).value >> place.offset % 8 * 8 & 1) != 0;
    }
    const auto channel = types_.as_channel(object);
    return channel && channel->evident;
  }

  const LiveGraph& live_;
  Types& types_;
  Sources sources_;
  std::uint32_t last_tag_ = 0;
};

}  // namespace

Lists<ObjectId> find_parents(const LiveGraph& live) {
  Lists<ObjectId> parents;
  parents.starts.assign(live.objects.size() + 1, 0);
  for (const LiveGraph::Link& link : live.links.items) ++parents.starts[link.to.object];
  std::partial_sum(parents.starts.begin(), parents.starts.end(), parents.starts.begin());
  parents.items.resize(live.links.items.size());
  for (ObjectId id = live.objects.size(); id-- > 0;) {
    for (const LiveGraph::Link& link : live.links[id]) parents.items[--parents.starts[link.to.object]] = id;
  }
  return parents;
}

Sources choose_sources(const LiveGraph& live, const Lists<ObjectId>& parents, Types& types) {
  SourceChooser chooser(live, types);
  const std::vector<Group> groups = group_waiters(live.in.snapshot);
  for (const Group& group : groups) chooser.tag_by_waiters(group);
  for (const Group& group : groups) {
    for (const std::uint32_t goroutine : examples_of(group, live.in.snapshot)) chooser.single_out(goroutine);
  }
  chooser.add_guards(parents);
  return chooser.take();
}

Closure close_backwards(const Sources& sources, const Lists<ObjectId>& parents) {
  using Destinations = std::bitset<max_singled_out>;
  std::vector<Destinations> sets(1);  // Each once.
  absl::flat_hash_map<Destinations, std::uint32_t> numbers{{{}, 0}};
  absl::flat_hash_map<std::pair<std::uint32_t, std::uint32_t>, std::uint32_t> unions;
  const auto number = [&](const Destinations& set) {
    const auto [known, added] = numbers.try_emplace(set, sets.size());
    if (added) sets.push_back(set);
    return known->second;
  };
  const auto unite = [&](std::uint32_t one, std::uint32_t other) {
    if (one == outside || one == other) return other;
    if (unions.size() >= max_unions) return std::max(one, other);
    const auto [known, added] = unions.try_emplace(std::pair(one, other));
    return added ? known->second = number(sets[one] | sets[other]) : known->second;
  };

  std::vector<std::uint32_t> destinations(sources.tags.size(), outside);
  std::vector<bool> is_open(destinations.size());
  std::deque<ObjectId> open;
  std::uint64_t visits_left = visits_for_an_object * destinations.size();
  const auto add = [&](ObjectId id, std::uint32_t more) {
    if (visits_left == 0 && destinations[id] != outside) return;
    const std::uint32_t both = unite(destinations[id], more);
    if (std::exchange(destinations[id], both) == both || is_open[id]) return;
    visits_left -= visits_left > 0 ? 1 : 0;
    is_open[id] = true;
    open.push_back(id);
  };
  for (std::size_t index = 0; index < sources.singled_out.size(); ++index) {
    add(sources.singled_out[index], number(Destinations().set(index)));
  }
  for (ObjectId id = 0; id < sources.tags.size(); ++id) {
    if (sources.tags[id] != 0) add(id, 0);
  }
  for (; !open.empty(); open.pop_front()) {
    is_open[open.front()] = false;
    for (const ObjectId parent : parents[open.front()]) add(parent, destinations[open.front()]);
  }

  Closure closure;
  for (ObjectId id = 0; id < destinations.size(); ++id) {
    if (destinations[id] == outside) continue;
    closure.members.push_back(id);
    closure.destinations.push_back(destinations[id]);
  }
  return closure;
}

}  // namespace chanwatch::objects
