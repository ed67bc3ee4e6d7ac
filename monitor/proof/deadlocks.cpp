#include "monitor/proof/deadlocks.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <array>

#include "monitor/triage/triage.hpp"

namespace chanwatch {
namespace {

constexpr std::uint32_t tolerated_failed_pauses = 3;
constexpr std::uint32_t looks_to_suspect_standstill = 8;

// A goroutine with only such frames runs finalizers, or is a test's that has reported its result and is about to end.
bool is_housekeeping(const SourceFrame& frame) {
  constexpr std::array packages{"runtime.", "testing.", "sync.", "sync/atomic.", "internal/"};
  return std::ranges::any_of(packages, [&](const char* package) { return frame.function.starts_with(package); });
}

// Waits that no proof covers, such as a select with a timeout, may be long all the same. A sleep is as long as it asks.
bool is_open_ended(std::string_view state) {
  return state == "IO wait" || state == "semacquire" || state.starts_with("select") || state.starts_with("chan ") ||
         state.starts_with("sync.");
}

// The main goroutine's group, if nothing can run. A main that parks itself does not make a global deadlock.
const WaitingGroup* blocked_main(const Snapshot& snapshot, const Verdict& verdict) {
  const auto main = std::ranges::find_if(verdict.groups, [&](const WaitingGroup& group) {
    const Goroutine& member = snapshot.goroutines[group.members.front()];
    return is_main(member) && !is_parked_main(member);
  });
  return verdict.all_blocked && main != verdict.groups.end() ? &*main : nullptr;
}

const WaitingGroup* global_deadlock(const Snapshot& snapshot, const Verdict& verdict) {
  return std::ranges::all_of(verdict.groups, [](const WaitingGroup& group) { return group.stuck == group.members; })
             ? blocked_main(snapshot, verdict)
             : nullptr;
}

std::vector<std::uint32_t> everyone_in(const Verdict& verdict) {
  std::vector<std::uint32_t> everyone;
  for (const WaitingGroup& group : verdict.groups) {
    everyone.insert(everyone.end(), group.members.begin(), group.members.end());
  }
  return everyone;
}

}  // namespace

Deadlocks::Deadlocks(const CodeMap& code, Prover& prover, const Explainer& explainer, FindingStore& store)
    : code_(code), prover_(prover), explainer_(explainer), store_(store), examiner_(code) {}

Verdict Deadlocks::judge(const Snapshot& snapshot, bool heap) {
  Verdict verdict = prover_.judge(snapshot, {distrust_.empty(), heap});
  if (heap) {
    examiner_.refine(verdict, snapshot);
  }
  return verdict;
}

// It is idle, its owner is still held and has not been closed, and it is not in its own way.
bool Deadlocks::lingers(const Snapshot& snapshot, const Verdict& verdict, std::uint32_t member) {
  const Goroutine& goroutine = snapshot.goroutines[member];
  const instances::Fate* fate = examiner_.fate(snapshot, member);
  return examiner_.is_idle(snapshot, goroutine) && verdict.is_reachable(goroutine) &&
         (fate == nullptr || (!fate->is_abandoned && !fate->is_left_behind &&
                              !(fate->obstacle && fate->obstacle->holder == goroutine.id)));
}

bool Deadlocks::is_news(const Snapshot& snapshot, const Verdict& verdict, std::uint32_t member) {
  const auto entry = reported_.find(snapshot.goroutines[member].id);
  return !is_settled(snapshot.goroutines[member]) ||
         (entry != reported_.end() && entry->second.lingers && !lingers(snapshot, verdict, member));
}

void Deadlocks::plan_examinations(const Snapshot& snapshot) {
  examiner_.plan(snapshot, suspects_, [&](const Goroutine& goroutine) {
    return !is_settled(goroutine) || (!is_parked_main(goroutine) && reported_.at(goroutine.id).lingers);
  });
}

bool Deadlocks::is_settled(const Goroutine& goroutine) const {
  const auto entry = reported_.find(goroutine.id);
  return is_parked_main(goroutine) || (entry != reported_.end() && entry->second.certainty == Certainty::Proven);
}

std::optional<std::size_t> Deadlocks::reported_stack(GoroutineId id) const {
  const auto entry = reported_.find(id);
  return entry == reported_.end() ? std::nullopt : std::optional(entry->second.stack);
}

void Deadlocks::for_each_unreported(const Snapshot& last,
                                    const std::function<void(const Goroutine&, const std::string&)>& visit) const {
  std::map<std::pair<std::uint32_t, Pc>, std::string> findings;
  for (const Goroutine& goroutine : last.goroutines) {
    if (const auto entry = reported_.find(goroutine.id); entry != reported_.end()) {
      findings[{goroutine.stack, goroutine.created_at}] = entry->second.finding;
    }
  }
  for (const Goroutine& goroutine : last.goroutines) {
    if (goroutine.parked && pinned_.contains(goroutine.id) && !reported_.contains(goroutine.id) &&
        !is_parked_main(goroutine)) {
      visit(goroutine, findings[{goroutine.stack, goroutine.created_at}]);
    }
  }
}

std::map<std::string, std::vector<GoroutineId>> Deadlocks::extents(const Snapshot& last) const {
  std::map<std::string, std::vector<GoroutineId>> members;
  for (const auto& [id, entry] : reported_) {
    if (!entry.lingers || !lingering_.contains(entry.finding) || !lingering_.at(entry.finding).counts) {
      members[entry.finding].push_back(id);
    }
  }
  for_each_unreported(
      last, [&](const Goroutine& goroutine, const std::string& finding) { members[finding].push_back(goroutine.id); });
  members.erase("");
  return members;
}

std::string Deadlocks::unconfirmed(const Snapshot& last) const {
  bool any = false;
  for_each_unreported(last, [&](const Goroutine& goroutine, const std::string& finding) {
    any = any || (finding.empty() && waited(goroutine, last.finished) > 0);
  });
  return any && failed_pauses_ > 0 ? "a goroutine looks stuck, but " + pause_defect_ : "";
}

std::string Deadlocks::proof_of(GoroutineId id) const {
  const auto entry = reported_.find(id);
  return entry != reported_.end() && entry->second.certainty == Certainty::Proven ? entry->second.finding : "";
}

Concern Deadlocks::concern(const Snapshot& last) const {
  Concern highest = Concern::None;
  for (const Goroutine& goroutine : last.goroutines) {
    if (goroutine.wait != Wait::None && !goroutine.system && !is_settled(goroutine)) {
      highest = std::max(highest, suspects_.concern(goroutine, last));
    }
  }
  return highest;
}

// A look at a running process can be torn, so it takes two to say that a goroutine has moved.
void Deadlocks::follow(const Snapshot& snapshot) {
  suspects_.follow(snapshot);
  if (!distrust_.empty()) {
    doubts_.follow(snapshot);
  }
  if (reported_.empty()) {
    return;
  }
  for (auto& [id, entry] : reported_) {
    ++entry.looks_elsewhere;
  }
  const std::vector<std::size_t> stacks = stack_hashes(snapshot);
  for (const Goroutine& goroutine : snapshot.goroutines) {
    const auto entry = reported_.find(goroutine.id);
    if (entry != reported_.end() && goroutine.parked &&
        (!snapshot.stacks[goroutine.stack].complete || stacks[goroutine.stack] == entry->second.stack)) {
      entry->second.looks_elsewhere = 0;
    }
  }
  std::vector<GoroutineId> moved;
  for (const auto& [id, entry] : reported_) {
    if (entry.looks_elsewhere >= 2) {
      moved.push_back(id);
    }
  }
  std::ranges::sort(moved);
  for (const GoroutineId id : moved) {
    retract(id, snapshot.finished);
  }
}

void Deadlocks::retract(GoroutineId id, std::uint64_t time) {
  const Reported woken = reported_.extract(id).mapped();
  if (woken.certainty != Certainty::Proven || woken.kind == Kind::Stranded) {
    return;
  }
  const Finding& wrong = store_.get(woken.finding, Certainty::Proven);
  if (code_.subject().model != nullptr) {
    distrust_ = "a proof has been retracted";
  }
  store_.record({.id = {wrong.id.rbegin(), wrong.id.rend()},
                 .kind = Kind::Retracted,
                 .proof = "observed",
                 .operation = wrong.operation,
                 .site = wrong.site,
                 .created_at = wrong.created_at,
                 .goroutines = {id},
                 .stack = wrong.stack,
                 .message = "finding " + wrong.id + " was wrong about it; this is a bug in chanwatch, please report it",
                 .time = time});
}

std::optional<Depth> Deadlocks::suspect(const Snapshot& snapshot, bool at_once) {
  if (!distrust_.empty()) {
    const Verdict doubtful = prover_.judge(snapshot, {.heap = false});
    const auto is_known = [&](const Goroutine& goroutine) {
      return reported_.contains(goroutine.id) || is_parked_main(goroutine) || waits_on_nothing(goroutine);
    };
    suspect_groups(snapshot, doubtful, doubts_.vote(snapshot, doubtful, at_once, is_known), distrust_);
  }
  const Verdict verdict = judge(snapshot, true);
  remember_pinned(snapshot, verdict);
  remember_links(snapshot, verdict);
  const bool global = global_deadlock(snapshot, verdict) != nullptr;
  std::vector<std::uint32_t> ready = suspects_.vote(snapshot, verdict, at_once, [&](const Goroutine& goroutine) {
    return is_settled(goroutine) &&
           (!global || is_parked_main(goroutine) || reported_.at(goroutine.id).kind == Kind::GlobalDeadlock);
  });
  // An examination is too dear to wait for a second.
  pause_must_examine_ = at_once;
  for (const WaitingGroup& group : snapshot.objects == nullptr ? std::vector<WaitingGroup>() : verdict.groups) {
    for (const std::uint32_t member : group.members) {
      const Goroutine& goroutine = snapshot.goroutines[member];
      const bool is_shown = std::ranges::binary_search(group.examined, member) ||
                            (is_settled(goroutine) && std::ranges::binary_search(group.stuck, member));
      if (is_shown && is_news(snapshot, verdict, member) && (at_once || waited(goroutine, snapshot.finished) > 0)) {
        ready.push_back(member);
        pause_must_examine_ = true;
      }
    }
  }
  std::ranges::sort(ready);
  ready.erase(std::ranges::unique(ready).begin(), ready.end());
  // Only the heap tells whether an idle goroutine has been left behind.
  pause_must_examine_ =
      pause_must_examine_ || (distrust_.empty() && std::ranges::any_of(ready, [&](std::uint32_t member) {
                                return examiner_.is_idle(snapshot, snapshot.goroutines[member]);
                              }));
  suspect_standstill(snapshot, verdict);
  if (ready.empty()) {
    return std::nullopt;
  }
  if (failed_pauses_ >= tolerated_failed_pauses) {
    suspect_groups(snapshot, verdict, ready, pause_defect_);
  }
  ready_.clear();
  for (const std::uint32_t member : ready) {
    ready_.insert(snapshot.goroutines[member].id);
  }
  return !at_once && !pause_must_examine_ && std::ranges::includes(stuck_by_model(snapshot), ready) ? Depth::Goroutines
                                                                                                    : Depth::Heap;
}

std::vector<std::uint32_t> Deadlocks::stuck_by_model(const Snapshot& snapshot) {
  std::vector<std::uint32_t> stuck;
  for (const WaitingGroup& group : judge(snapshot, false).groups) {
    stuck.insert(stuck.end(), group.stuck.begin(), group.stuck.end());
  }
  std::ranges::sort(stuck);
  return stuck;
}

std::optional<Depth> Deadlocks::give_up(const Snapshot& look, const std::string& why, bool may_retry) {
  const std::vector<std::uint32_t> provable = may_retry ? stuck_by_model(look) : std::vector<std::uint32_t>();
  std::optional<Depth> retry;
  std::vector<std::uint32_t> unproven;
  for (std::uint32_t index = 0; index < look.goroutines.size(); ++index) {
    if (!ready_.contains(look.goroutines[index].id) || is_settled(look.goroutines[index])) {
      continue;
    }
    if (std::ranges::binary_search(provable, index)) {
      retry = Depth::Goroutines;
    } else {
      unproven.push_back(index);
    }
  }
  suspect_groups(look, judge(look, true), unproven, why);
  return retry;
}

void Deadlocks::pause_failed(const std::string& why, std::uint64_t now) {
  pause_defect_ = why;
  ++failed_pauses_;
  suspects_.back_off(now, false);
}

void Deadlocks::conclude(const Snapshot& snapshot, bool at_exit) {
  const Verdict verdict = judge(snapshot, true);
  remember_pinned(snapshot, verdict);
  const std::size_t known = reported_.size();
  if (const WaitingGroup* main = global_deadlock(snapshot, verdict)) {
    report_global(snapshot, verdict, *main, at_exit);
  } else {
    report_groups(snapshot, verdict, at_exit);
    report_stranded(snapshot, verdict, at_exit);
  }
  if (!snapshot.reach_defect.empty()) {
    pause_failed(snapshot.reach_defect, snapshot.finished);
  } else {
    failed_pauses_ = 0;
    suspects_.back_off(snapshot.finished, reported_.size() > known);
  }
}

void Deadlocks::report_global(const Snapshot& snapshot, const Verdict& verdict, const WaitingGroup& main,
                              bool at_exit) {
  Finding finding = explainer_.outline(Kind::GlobalDeadlock, snapshot, snapshot.goroutines[main.members.front()]);
  finding.at_exit = at_exit;
  finding.root_cause = true;
  explainer_.explain_deadlock(finding, snapshot, verdict, main);
  explainer_.explain_global_deadlock(finding, snapshot, verdict);
  record(std::move(finding), snapshot, everyone_in(verdict));
}

void Deadlocks::report_groups(const Snapshot& snapshot, const Verdict& verdict, bool at_exit) {
  if (std::ranges::none_of(verdict.groups, [&](const WaitingGroup& group) {
        return std::ranges::any_of(group.stuck,
                                   [&](std::uint32_t member) { return is_news(snapshot, verdict, member); });
      })) {
    return;
  }
  std::vector<Link> links = link_stuck_groups(snapshot, verdict, prover_, code_.subject().model);
  if (snapshot.reach.empty()) {
    walked_links_.refine(links, snapshot, verdict);
  }
  std::vector<std::uint32_t> needed;  // By those that are not idle themselves.
  for (const Link& link : links) {
    if (!examiner_.is_idle(snapshot, snapshot.goroutines[verdict.groups[link.group].stuck.front()])) {
      std::ranges::copy_if(link.waits_for, std::back_inserter(needed), [&](std::uint32_t member) {
        const instances::Fate* fate = examiner_.fate(snapshot, member);
        return fate == nullptr || !fate->is_apart;
      });
    }
  }
  for (const Link& link : links) {
    const std::vector<std::uint32_t>& stuck = verdict.groups[link.group].stuck;
    report_group(snapshot, verdict, link, std::ranges::find_first_of(stuck, needed) != stuck.end(), at_exit);
  }
}

void Deadlocks::report_group(const Snapshot& snapshot, const Verdict& verdict, const Link& link, bool is_needed,
                             bool at_exit) {
  WaitingGroup group = verdict.groups[link.group];
  Finding finding = explainer_.outline(Kind::PartialDeadlock, snapshot, snapshot.goroutines[group.stuck.front()]);
  Lingering& past = lingering_[finding.id];
  std::vector<std::uint32_t> idle;
  std::ranges::copy_if(group.stuck, std::back_inserter(idle),
                       [&](std::uint32_t member) { return lingers(snapshot, verdict, member); });
  past.gains += past.size > 0 && idle.size() > past.size ? 1 : 0;
  past.size = std::max(past.size, idle.size());
  past.first_size = past.first_size == 0 ? past.size : past.first_size;
  if (is_needed || past.grows()) {
    idle.clear();
  }
  std::erase_if(group.stuck, [&](std::uint32_t member) {
    const auto entry = reported_.find(snapshot.goroutines[member].id);
    return entry != reported_.end() && entry->second.kind == Kind::Stranded;
  });
  // Idle siblings are not part of a finding that counts.
  const bool counted = std::exchange(past.counts, past.counts || !std::ranges::includes(idle, group.stuck));
  if (past.counts) {
    std::erase_if(group.stuck, [&](std::uint32_t member) { return std::ranges::binary_search(idle, member); });
  }
  if (!group.stuck.empty()) {
    finding = explainer_.outline(Kind::PartialDeadlock, snapshot, snapshot.goroutines[group.stuck.front()]);
    finding.at_exit = at_exit;
    finding.persistence = past.counts ? "" : "lingers";
    if (!store_.has(finding.id, Certainty::Proven) || counted != past.counts) {
      explainer_.explain_chain(finding, snapshot, link);
      explainer_.explain_deadlock(finding, snapshot, verdict, group, examiner_.fate(snapshot, group.stuck.front()));
    }
    record(finding, snapshot, group.stuck);
  }
  for (const std::uint32_t member : idle) {
    const Goroutine& goroutine = snapshot.goroutines[member];
    if (past.counts && !is_settled(goroutine)) {
      reported_[goroutine.id] = {finding.kind,      finding.certainty,
                                 finding.id,        hash_of(snapshot.stacks[goroutine.stack]),
                                 snapshot.finished, true};
    }
  }
}

void Deadlocks::report_stranded(const Snapshot& snapshot, const Verdict& verdict, bool at_exit) {
  for (WaitingGroup group : verdict.groups) {
    group.stuck = group.stranded;
    std::erase_if(group.stuck, [&](std::uint32_t member) { return is_settled(snapshot.goroutines[member]); });
    if (!group.stuck.empty()) {
      Finding finding = explainer_.outline(Kind::Stranded, snapshot, snapshot.goroutines[group.stuck.front()]);
      finding.at_exit = at_exit;
      explainer_.explain_stranded(finding, snapshot, verdict, group);
      record(std::move(finding), snapshot, group.stuck);
    }
  }
}

void Deadlocks::suspect_groups(const Snapshot& snapshot, const Verdict& verdict, std::span<const std::uint32_t> ready,
                               const std::string& why_unproven) {
  for (const WaitingGroup& group : verdict.groups) {
    std::vector<std::uint32_t> members;
    std::ranges::copy_if(group.stuck, std::back_inserter(members),
                         [&](std::uint32_t member) { return std::ranges::binary_search(ready, member); });
    if (members.empty()) {
      continue;
    }
    Finding finding = explainer_.outline(Kind::PartialDeadlock, snapshot, snapshot.goroutines[members.front()]);
    finding.certainty = Certainty::Suspected;
    if (std::ranges::all_of(members, [&](std::uint32_t member) { return lingers(snapshot, verdict, member); })) {
      finding.persistence = "lingers";
    }
    if (!store_.has(finding.id, Certainty::Suspected)) {
      explainer_.explain_deadlock(finding, snapshot, verdict, group);
      finding.message += "; but that is not proven, as " + why_unproven;
    }
    record(std::move(finding), snapshot, members);
  }
}

// With no model, a finalizer or a call from C may release anything that a global can reach.
void Deadlocks::suspect_standstill(const Snapshot& snapshot, const Verdict& verdict) {
  const WaitingGroup* main = blocked_main(snapshot, verdict);
  looks_at_standstill_ = main == nullptr ? 0 : looks_at_standstill_ + 1;
  if (looks_at_standstill_ != looks_to_suspect_standstill || is_settled(snapshot.goroutines[main->members.front()])) {
    return;
  }
  Finding finding = explainer_.outline(Kind::GlobalDeadlock, snapshot, snapshot.goroutines[main->members.front()]);
  finding.certainty = Certainty::Suspected;
  finding.proof = "standstill";
  explainer_.explain_global_deadlock(finding, snapshot, verdict);
  finding.message += "; but a finalizer or a call from C might still release one";
  record(std::move(finding), snapshot, everyone_in(verdict));
}

void Deadlocks::report_stalls(const Snapshot& snapshot, std::uint64_t longer_than) {
  report_waits(snapshot,
               [&](const Goroutine& goroutine) {
                 return (goroutine.wait != Wait::None || is_open_ended(snapshot.states[goroutine.state])) &&
                        suspects_.waited(goroutine, snapshot.finished) >= longer_than;
               },
               {.proof = "long-wait",
                .message = fmt::format("it has waited for more than {:g} s", static_cast<double>(longer_than) / 1e9)});
}

void Deadlocks::report_survivors(const Snapshot& snapshot) {
  std::vector<bool> expected;
  for (const Stack& stack : snapshot.stacks) {
    const std::vector<SourceFrame> frames = code_.frames_of(stack);
    const auto runs = [&](std::string_view function) {
      return std::ranges::count(frames, function, &SourceFrame::function) > 0;
    };
    if (runs("runtime.fatalpanic") || runs("runtime.fatalthrow")) {
      return;  // A crash cuts everything short.
    }
    const bool housekeeping = !frames.empty() && std::ranges::all_of(frames, is_housekeeping);
    expected.push_back(housekeeping || runs("os.Exit") || runs("os/signal.loop"));
  }
  report_waits(snapshot, [&](const Goroutine& goroutine) { return !is_main(goroutine) && !expected[goroutine.stack]; },
               {.proof = "live-at-exit", .message = "it had not ended when the program exited", .at_exit = true});
}

void Deadlocks::report_waits(const Snapshot& snapshot, const std::function<bool(const Goroutine&)>& selected,
                             const Finding& form) {
  std::map<std::pair<std::uint32_t, Pc>, std::vector<std::uint32_t>> groups;
  for (std::uint32_t index = 0; index < snapshot.goroutines.size(); ++index) {
    const Goroutine& goroutine = snapshot.goroutines[index];
    if (!goroutine.system && !is_settled(goroutine) && selected(goroutine)) {
      groups[{goroutine.stack, goroutine.created_at}].push_back(index);
    }
  }
  for (const auto& [place, members] : groups) {
    Finding finding = explainer_.outline(Kind::Stall, snapshot, snapshot.goroutines[members.front()]);
    finding.certainty = Certainty::Suspected;
    finding.proof = form.proof;
    finding.message = form.message;
    finding.at_exit = form.at_exit;
    // A goroutine whose stack is moving has no frames.
    if (finding.stack.empty() && finding.created_at) {
      finding.site = *finding.created_at;
    }
    record(std::move(finding), snapshot, members);
  }
}

void Deadlocks::remember_pinned(const Snapshot& snapshot, const Verdict& verdict) {
  if (snapshot.reach.empty()) {
    return;
  }
  pinned_.clear();
  const std::vector<std::uint64_t> pinned = pinned_bytes(snapshot, verdict);
  for (std::size_t group = 0; group < pinned.size(); ++group) {
    for (const std::uint32_t member : verdict.groups[group].stuck) {
      pinned_[snapshot.goroutines[member].id] = pinned[group] / verdict.groups[group].stuck.size();
    }
  }
}

void Deadlocks::remember_links(const Snapshot& snapshot, const Verdict& verdict) {
  const auto is_new = [&](const WaitingGroup& group) {
    const Goroutine& first = snapshot.goroutines[group.stuck.empty() ? 0 : group.stuck.front()];
    return !group.stuck.empty() && !is_parked_main(first) && !reported_.contains(first.id);
  };
  if (!snapshot.reach.empty() && verdict.obstacle.empty() && std::ranges::any_of(verdict.groups, is_new)) {
    walked_links_ = {snapshot, verdict, link_stuck_groups(snapshot, verdict, prover_, code_.subject().model)};
  }
}

void Deadlocks::record(Finding finding, const Snapshot& snapshot, std::span<const std::uint32_t> members) {
  finding.time = snapshot.finished;
  std::vector<bool> labelled(snapshot.label_sets.size());
  std::pair<std::uint32_t, std::size_t> hashed{no_id, 0};
  for (const std::uint32_t member : members) {
    const Goroutine& goroutine = snapshot.goroutines[member];
    finding.goroutines.push_back(goroutine.id);
    if (const std::uint64_t waited = suspects_.waited(goroutine, snapshot.finished); waited > 0) {
      finding.waited = std::max(finding.waited.value_or(0), waited);
    }
    if (const auto pinned = pinned_.find(goroutine.id); pinned != pinned_.end()) {
      finding.pinned_bytes = finding.pinned_bytes.value_or(0) + pinned->second;
    }
    triage::add_labels(finding.labels, snapshot.label_sets[labelled[goroutine.labels] ? 0 : goroutine.labels]);
    labelled[goroutine.labels] = true;
    if (finding.kind != Kind::Stall && (finding.certainty == Certainty::Proven || !is_settled(goroutine))) {
      if (hashed.first != goroutine.stack) {
        hashed = {goroutine.stack, hash_of(snapshot.stacks[goroutine.stack])};
      }
      reported_[goroutine.id] = {finding.kind,  finding.certainty, finding.id,
                                 hashed.second, snapshot.finished, is_lingering(finding)};
    }
  }
  store_.record(std::move(finding));
}

}  // namespace chanwatch
