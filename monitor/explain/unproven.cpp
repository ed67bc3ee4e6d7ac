#include "monitor/explain/unproven.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "base/go_names.hpp"
#include "monitor/triage/triage.hpp"

namespace chanwatch {
namespace {

std::string why_not_blocked(const std::string& state) {
  if (state == "running" || state == "runnable") {
    return "it is not waiting";
  }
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

UnprovenGroups::UnprovenGroups(const CodeMap& code, Prover& prover, Deadlocks& deadlocks)
    : code_(code), prover_(prover), deadlocks_(deadlocks) {}

void UnprovenGroups::set_baseline(const Snapshot& first) {
  first_look_ = first.finished;
  const std::vector<std::size_t> stacks = stack_hashes(first);
  for (const Goroutine& goroutine : first.goroutines) {
    if (goroutine.parked && !goroutine.system && !deadlocks_.is_settled(goroutine)) {
      baseline_[goroutine.id] = {stacks[goroutine.stack], goroutine.created_at};
    }
  }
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

void UnprovenGroups::add_to(Summary& summary, const Snapshot& last) {
  absl::flat_hash_map<Key, std::int64_t> before = first_counts(last);
  const auto waited = [&](const Goroutine& each) { return deadlocks_.waited(each, last.finished); };
  const auto stayed = [&](const Goroutine& each) {
    return last.finished == first_look_ &&
           (last.details == nullptr || std::ranges::binary_search(last.details->stayed, each.id));
  };
  triage::Triage found = triage::triage(
      code_, last,
      {.is_proven = [&](const Goroutine& each) { return deadlocks_.is_settled(each); },
       .is_steady = [&](const Goroutine& each) { return waited(each) > 0 || stayed(each); },
       .waited = waited,
       .count_at_first =
           [&](const Goroutine& each) { return before[{hash_of(last.stacks[each.stack]), each.created_at}]; },
       .is_idle = [&](const Goroutine& each) { return deadlocks_.is_idle(last, each); }});
  const Verdict verdict = prover_.judge(last, {.model = deadlocks_.distrust().empty()});
  std::vector<const WaitingGroup*> waiting(last.goroutines.size());
  for (const WaitingGroup& group : verdict.groups) {
    std::ranges::for_each(group.members, [&](std::uint32_t member) { waiting[member] = &group; });
  }
  for (std::size_t index = 0; index < found.groups.size(); ++index) {
    explain(found.groups[index], last, verdict, waiting[found.examples[index]], found.examples[index]);
  }
  summary.unproven = std::move(found.groups);
  summary.chains = std::move(found.chains);
}

void UnprovenGroups::explain(Unproven& group, const Snapshot& snapshot, const Verdict& verdict,
                             const WaitingGroup* waiting, std::uint32_t example) {
  if (waiting == nullptr) {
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
