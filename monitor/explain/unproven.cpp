#include "monitor/explain/unproven.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "base/go_names.hpp"

namespace chanwatch {
namespace {

constexpr std::size_t most_groups = 10;

std::string why_not_blocked(const std::string& state) {
  if (state == "sleep") {
    return "its sleep will end";
  }
  if (state == "select" || state.starts_with("chan ")) {
    return "a timer will wake it, or it is being woken";
  }
  return state == "IO wait" || state == "syscall" ? "it waits for the outside world, of which nothing can be proved"
                                                  : "it is not in a wait that chanwatch can judge";
}

}  // namespace

UnprovenGroups::UnprovenGroups(const CodeMap& code, Prover& prover, const Deadlocks& deadlocks)
    : code_(code), prover_(prover), deadlocks_(deadlocks) {}

template <typename Visit>
void UnprovenGroups::for_each_waiter(const Snapshot& snapshot, Visit visit) const {
  const std::vector<std::size_t> stacks = stack_hashes(snapshot);
  for (std::uint32_t index = 0; index < snapshot.goroutines.size(); ++index) {
    const Goroutine& goroutine = snapshot.goroutines[index];
    if (goroutine.parked && !goroutine.system && !deadlocks_.is_settled(goroutine)) {
      visit(Key{stacks[goroutine.stack], goroutine.created_at}, index);
    }
  }
}

void UnprovenGroups::set_baseline(const Snapshot& first) {
  for_each_waiter(first, [&](Key key, std::uint32_t index) { baseline_[first.goroutines[index].id] = key; });
}

bool UnprovenGroups::was_waiting_at_first(GoroutineId id) const {
  const auto first = baseline_.find(id);
  return first != baseline_.end() && deadlocks_.reported_stack(id).value_or(first->second.first) == first->second.first;
}

// A goroutine that has been proven stuck since the first look has not left its group, so it is in neither count.
absl::flat_hash_map<UnprovenGroups::Key, std::int64_t> UnprovenGroups::first_counts(const Snapshot& last) const {
  absl::flat_hash_map<Key, std::int64_t> counts;
  for (const auto& [id, key] : baseline_) {
    ++counts[key];
  }
  for (const Goroutine& goroutine : last.goroutines) {
    if (const auto first = baseline_.find(goroutine.id); first != baseline_.end() && deadlocks_.is_settled(goroutine)) {
      --counts[first->second];
    }
  }
  return counts;
}

std::vector<Unproven> UnprovenGroups::list(const Snapshot& last) {
  absl::flat_hash_map<Key, Tally> groups;
  for_each_waiter(
      last, [&](Key key, std::uint32_t index) { ++groups.try_emplace(key, Tally{0, index}).first->second.count; });
  absl::flat_hash_map<Key, std::int64_t> before = first_counts(last);
  std::vector<std::pair<Key, Tally>> largest(groups.begin(), groups.end());
  // Among groups of one size, a leak is likelier to be blocked than asleep, and to have started late.
  std::ranges::sort(largest, std::greater(), [&](const std::pair<Key, Tally>& group) {
    const Goroutine& example = last.goroutines[group.second.example];
    return std::tuple(group.second.count, example.wait != Wait::None, example.id);
  });
  largest.resize(std::min(largest.size(), most_groups));
  const Verdict verdict = prover_.judge(last, {.model = deadlocks_.distrust().empty()});
  std::vector<Unproven> listed;
  for (const auto& [key, tallied] : largest) {
    const Goroutine& goroutine = last.goroutines[tallied.example];
    Unproven& group = listed.emplace_back(Unproven{.count = tallied.count,
                                                   .growth = static_cast<std::int64_t>(tallied.count) - before[key],
                                                   .state = last.states[goroutine.state],
                                                   .site = code_.site(last.stacks[goroutine.stack])});
    if (const auto creator = code_.frames_of(goroutine.created_at); !creator.empty()) {
      group.created_at = code_.position(creator.front());
    }
    explain(group, last, verdict, tallied.example);
  }
  return listed;
}

void UnprovenGroups::explain(Unproven& group, const Snapshot& snapshot, const Verdict& verdict, std::uint32_t example) {
  const auto waiting = std::ranges::find_if(
      verdict.groups, [&](const WaitingGroup& other) { return std::ranges::binary_search(other.members, example); });
  if (waiting == verdict.groups.end()) {
    group.why = why_not_blocked(group.state);
  } else if (std::ranges::binary_search(waiting->stuck, example)) {
    group.why = "it looked stuck at the last look, but no pause has confirmed that";
  } else if (waiting->counterpart == no_id) {
    const std::string& model = !deadlocks_.distrust().empty() ? deadlocks_.distrust()
                               : !verdict.obstacle.empty()    ? verdict.obstacle
                                                              : waiting->needs.unknown;
    group.why = fmt::format("{}, and {}",
                            !snapshot.reach.empty()         ? "live code holds what it waits on"
                            : snapshot.reach_defect.empty() ? "no walk of the heap has shown it stuck"
                                                            : snapshot.reach_defect,
                            model);
  } else {
    const Model& model = *code_.subject().model;
    const auto [goroutine, route] = prover_.continuations()->route_to(waiting->counterpart);
    const Position where = code_.position(waiting->counterpart);
    for (const RoutineId routine : route) {
      group.route.push_back(model.function_of(routine).name);
    }
    const std::string place =
        where.line == 0 ? "in " + group.route.back() : fmt::format("at {}:{}", base_name(where.file), where.line);
    group.why = fmt::format("{}, from {}, may release it with the {} {}",
                            goroutine == 0 ? "the runtime" : fmt::format("goroutine {}", goroutine),
                            group.route.front(), name_of(model.points[waiting->counterpart].action), place);
  }
}

}  // namespace chanwatch
