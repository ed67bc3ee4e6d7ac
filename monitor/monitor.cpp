#include "monitor/monitor.hpp"

#include <algorithm>

#include "monitor/explainer.hpp"
#include "monitor/ledger.hpp"
#include "monitor/suspects.hpp"
#include "report/printable.hpp"

namespace chanwatch {
namespace {

constexpr std::uint64_t look_period = 200'000'000;
constexpr std::uint64_t rest_for_each_look =
    4;  // Times its length, so that looks at a huge process leave time for events.
constexpr std::size_t most_sleepers = 100'000;

bool is_parked_main(const Goroutine& goroutine) {
  return goroutine.created_at == 0 && goroutine.wait == Wait::EmptySelect;
}

}  // namespace

class Monitor::Parts {
 public:
  Parts(const Subject& subject, bool from_start)
      : code(subject),
        index(subject.model == nullptr ? nullptr : std::make_unique<CallIndex>(*subject.model)),
        stepper(subject.model == nullptr
                    ? nullptr
                    : std::make_unique<Stepper>(code, *index, from_start,
                                                [this](const cw_event& event, const std::vector<PointId>& expected) {
                                                  on_mismatch(event, expected);
                                                })),
        prover(code, index.get()),
        explainer(code, history, stepper.get()) {
    if (subject.model != nullptr && !subject.match.differing.empty()) {
      distrust = "the model is of other code: " + counted(subject.match.differing.size(), "function") + " changed";
    }
  }

  // A goroutine that has been reported as deadlocked.
  struct Reported {
    Kind kind;
    Certainty certainty;
    std::string finding;
    std::size_t stack;
    std::uint64_t time;
    std::uint32_t looks_elsewhere = 0;
  };

  void on_mismatch(const cw_event& event, const std::vector<PointId>& expected) {
    if (!code.subject().match.differing.empty() || !mismatched.insert({event.pc, event.kind}).second) {
      return;
    }
    distrust = "the program has done something that its model forbids";
    record(explainer.mismatch(event, expected), event.time);
  }

  void record(Finding finding, std::uint64_t time) {
    finding.time = time;
    ledger.record(std::move(finding));
  }

  void retract(GoroutineId id, std::uint64_t time) {
    const Reported woken = reported.extract(id).mapped();
    if (woken.certainty != Certainty::Proven) {
      return;
    }
    Finding finding = ledger.get(woken.finding, Certainty::Proven);
    finding.message = "finding " + finding.id + " was wrong about it; this is a bug in chanwatch, please report it";
    std::ranges::reverse(finding.id);
    finding.kind = Kind::Retracted;
    finding.proof = "observed";
    finding.goroutines = {id};
    distrust = "one of its proofs has been retracted";
    record(std::move(finding), time);
  }

  // A look at a running process can be torn, so it takes two to say that a goroutine has moved.
  void check_reported(const Snapshot& snapshot) {
    for (auto& [id, entry] : reported) {
      ++entry.looks_elsewhere;
    }
    for (const Goroutine& goroutine : snapshot.goroutines) {
      const Stack& stack = snapshot.stacks[goroutine.stack];
      if (const auto entry = reported.find(goroutine.id);
          entry != reported.end() &&
          (goroutine.parked && stack.complete ? hash_of(stack) == entry->second.stack : goroutine.parked)) {
        entry->second.looks_elsewhere = 0;
      }
    }
    std::vector<GoroutineId> moved;
    for (const auto& [id, entry] : reported) {
      if (entry.looks_elsewhere >= 2) {
        moved.push_back(id);
      }
    }
    std::ranges::sort(moved);
    for (const GoroutineId id : moved) {
      retract(id, snapshot.finished);
    }
  }

  void report(Kind kind, Certainty certainty, const Snapshot& snapshot, const Verdict& verdict,
              const WaitingGroup& group, std::span<const std::uint32_t> members) {
    Finding finding = explainer.outline(kind, snapshot, snapshot.goroutines[group.members.front()]);
    finding.certainty = certainty;
    if (!ledger.has(finding.id, certainty)) {
      explainer.explain_deadlock(finding, snapshot, verdict, group);
      if (kind == Kind::GlobalDeadlock) {
        explainer.explain_global_deadlock(finding, snapshot, verdict);
      }
      if (certainty == Certainty::Suspected) {
        finding.message += "; but that is not proven, as " + (distrust.empty() ? pause_defect : distrust);
      }
    }
    for (const std::uint32_t member : members) {
      const Goroutine& goroutine = snapshot.goroutines[member];
      finding.goroutines.push_back(goroutine.id);
      reported[goroutine.id] = {kind, certainty, finding.id, hash_of(snapshot.stacks[goroutine.stack]),
                                snapshot.finished};
    }
    record(std::move(finding), snapshot.finished);
  }

  bool trusts(const WaitingGroup& group) const { return group.on_nothing || distrust.empty(); }

  // The main goroutine's group, if the whole program is deadlocked. A main that parks itself is not.
  const WaitingGroup* global_deadlock(const Snapshot& snapshot, const Verdict& verdict) const {
    const auto main = std::ranges::find_if(verdict.groups, [&](const WaitingGroup& group) {
      const Goroutine& member = snapshot.goroutines[group.members.front()];
      return member.created_at == 0 && !is_parked_main(member);
    });
    return verdict.all_stuck && main != verdict.groups.end() &&
                   std::ranges::all_of(verdict.groups, [&](const WaitingGroup& group) { return trusts(group); })
               ? &*main
               : nullptr;
  }

  void conclude(const Snapshot& snapshot, const Verdict& verdict) {
    if (const WaitingGroup* main = global_deadlock(snapshot, verdict)) {
      std::vector<std::uint32_t> everyone;
      for (const WaitingGroup& group : verdict.groups) {
        everyone.insert(everyone.end(), group.members.begin(), group.members.end());
      }
      report(Kind::GlobalDeadlock, Certainty::Proven, snapshot, verdict, *main, everyone);
      return;
    }
    for (const WaitingGroup& group : verdict.groups) {
      if (group.stuck && trusts(group) && !is_parked_main(snapshot.goroutines[group.members.front()])) {
        report(Kind::PartialDeadlock, Certainty::Proven, snapshot, verdict, group, group.members);
      }
    }
  }

  // Returns whether a pause could prove something new. What none could prove is reported as suspected.
  bool suspect(const Snapshot& snapshot, const Verdict& verdict) {
    const bool global = global_deadlock(snapshot, verdict) != nullptr;
    std::vector<std::uint32_t> ripe = suspects.update(snapshot, verdict, [&](const Goroutine& goroutine) {
      const auto entry = reported.find(goroutine.id);
      return is_parked_main(goroutine) ||
             (entry != reported.end() && (!global || entry->second.kind == Kind::GlobalDeadlock) &&
              (entry->second.certainty == Certainty::Proven || !distrust.empty()));
    });
    std::ranges::sort(ripe);
    bool provable = false;
    for (const WaitingGroup& group : verdict.groups) {
      std::vector<std::uint32_t> members;
      std::ranges::set_intersection(group.members, ripe, std::back_inserter(members));
      provable = provable || (!members.empty() && trusts(group));
      if (!members.empty() && (!trusts(group) || !pause_defect.empty())) {
        report(Kind::PartialDeadlock, Certainty::Suspected, snapshot, verdict, group, members);
      }
    }
    return provable;
  }

  void on_snapshot(Snapshot snapshot, bool paused) {
    next = {false,
            snapshot.finished + std::max(look_period, rest_for_each_look * (snapshot.finished - snapshot.started))};
    if (paused) {
      counts.pauses += snapshot.pause > 0 ? 1 : 0;
      counts.max_pause_ms = std::max(counts.max_pause_ms, static_cast<double>(snapshot.pause) / 1e6);
      pause_defect = snapshot.defect;
    }
    if (!snapshot.defect.empty() || snapshot.goroutines.empty()) {
      if (paused) {
        suspects.back_off(snapshot.finished, false);
      }
      return;
    }
    counts.goroutines = snapshot.goroutines.size();
    check_reported(snapshot);
    const Verdict verdict = prover.judge(snapshot);
    if (snapshot.consistent) {
      const std::size_t known = reported.size();
      conclude(snapshot, verdict);
      suspects.back_off(snapshot.finished, reported.size() > known);
    } else if (suspect(snapshot, verdict)) {
      next = {true, snapshot.finished};
    }
    if (stepper != nullptr) {
      stepper->resynchronise(previous, snapshot, [&](const Goroutine& goroutine) -> const Placement& {
        return prover.placement(previous, goroutine);
      });
    }
    previous = std::move(snapshot);
  }

  CodeMap code;
  std::unique_ptr<CallIndex> index;
  std::unique_ptr<Stepper> stepper;
  ChannelHistory history;
  Prover prover;
  Explainer explainer;
  Suspects suspects;
  Ledger ledger;
  absl::flat_hash_map<GoroutineId, Reported> reported;
  absl::flat_hash_set<std::pair<Pc, std::uint32_t>> mismatched;
  std::vector<cw_fault> sleepers;
  std::string distrust;      // Why the model can only raise suspicions.
  std::string pause_defect;  // Why the last pause failed.
  Snapshot previous;
  Request next;
  Summary counts;
};

Monitor::Monitor(const Subject& subject, bool from_start) : parts_(std::make_unique<Parts>(subject, from_start)) {}

Monitor::~Monitor() = default;

void Monitor::on_events(std::span<const cw_event> events) {
  Parts& parts = *parts_;
  parts.counts.events += events.size();
  for (const cw_event& event : events) {
    parts.history.record(event);
    if (parts.stepper != nullptr) {
      parts.stepper->step(event);
    }
    if (!parts.reported.empty()) {
      if (const auto entry = parts.reported.find(event.goroutine);
          entry != parts.reported.end() && event.time > entry->second.time) {
        parts.retract(event.goroutine, event.time);
      }
    }
  }
}

void Monitor::on_fault(const cw_fault& fault) {
  if (fault.kind != CW_ALL_ASLEEP) {
    parts_->record(parts_->explainer.fault(fault), fault.time);
  } else if (parts_->sleepers.size() < most_sleepers) {
    parts_->sleepers.push_back(fault);
  }
}

void Monitor::on_snapshot(Snapshot snapshot, bool paused) { parts_->on_snapshot(std::move(snapshot), paused); }

void Monitor::on_end() {
  std::vector<cw_fault>& sleepers = parts_->sleepers;
  std::erase_if(sleepers, [&](const cw_fault& sleeper) {
    const std::vector<SourceFrame> creator = parts_->code.frames_of(StackFrame{sleeper.created_at});
    return sleeper.goroutine != 1 && !creator.empty() && creator.front().function.starts_with("runtime.");
  });
  std::ranges::sort(sleepers, {}, &cw_fault::goroutine);
  if (!sleepers.empty()) {
    parts_->record(parts_->explainer.all_asleep(sleepers), sleepers.front().time);
  }
}

Request Monitor::request() const { return parts_->next; }

std::vector<Finding> Monitor::take_findings() { return parts_->ledger.take_news(); }

Summary Monitor::summary() const {
  Summary summary = parts_->counts;
  parts_->ledger.add_counts(summary);
  if (const Subject& subject = parts_->code.subject(); subject.model != nullptr) {
    parts_->stepper->add_counts(summary);
    summary.differing_functions = subject.match.differing.size();
    summary.model = subject.match.differing.empty() ? "matches" : "differs";
  }
  return summary;
}

std::size_t Monitor::tracked() const {
  return parts_->history.size() + (parts_->stepper == nullptr ? 0 : parts_->stepper->tracked_goroutines());
}

}  // namespace chanwatch
