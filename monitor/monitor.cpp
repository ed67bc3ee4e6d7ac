#include "monitor/monitor.hpp"

#include <algorithm>

#include "base/printable.hpp"
#include "monitor/explain/predictions.hpp"
#include "monitor/explain/recent_events.hpp"
#include "monitor/explain/unproven.hpp"
#include "monitor/growth/pile_ups.hpp"
#include "monitor/proof/coverage.hpp"
#include "monitor/proof/recording_pauses.hpp"
#include "monitor/proof/schedule.hpp"
#include "monitor/protocol/protocol_monitor.hpp"
#include "monitor/triage/triage.hpp"
#include "projection/automata/endpoint.hpp"

namespace chanwatch {
namespace {

constexpr std::size_t most_sleepers = 100'000;

}  // namespace

struct Monitor::Indexes {
  explicit Indexes(const Subject& subject)
      : code(subject), calls(subject.model == nullptr ? nullptr : std::make_unique<CallIndex>(*subject.model)) {}

  CodeMap code;
  std::unique_ptr<CallIndex> calls;
};

struct Monitor::Parts {
  Parts(std::shared_ptr<const Indexes> shared, const MonitorOptions& chosen)
      : options(chosen),
        indexes(std::move(shared)),
        code(indexes->code),
        stepper(indexes->calls == nullptr
                    ? nullptr
                    : std::make_unique<Stepper>(code, *indexes->calls, options.from_start, options.budgeted,
                                                std::bind_front(&Parts::on_mismatch, this))),
        prover(code, indexes->calls.get()),
        explainer(code, history, stepper.get()),
        deadlocks(code, prover, explainer, store),
        unproven(code, prover, deadlocks),
        pile_ups(code, explainer, deadlocks),
        coverage(prover, deadlocks, store),
        predictions(code.subject()),
        schedule(options),
        recording_pauses(deadlocks),
        recent_events(options.with_traces ? std::make_unique<RecentEvents>(code) : nullptr),
        protocol_monitor(
            options.monitored == nullptr
                ? nullptr
                : std::make_unique<ProtocolMonitor>(*options.monitored, code, explainer, store, options.from_start)) {
    if (const Subject& subject = code.subject(); !subject.match.differing.empty()) {
      deadlocks.distrust_model("the binary differs from the model in " +
                               counted(subject.match.differing.size(), "function"));
    }
  }

  void on_mismatch(const Event& event, const std::vector<PointId>& expected) {
    if (!model_aside && code.subject().match.differing.empty() && mismatched.insert({event.pc, event.kind}).second) {
      deadlocks.distrust_model("the program has done something that its model forbids");
      record(explainer.mismatch(event, expected), event.time);
    }
  }

  void record(Finding finding, std::uint64_t time) {
    finding.time = time;
    store.record(std::move(finding));
  }

  void collect_news() {
    for (Finding& finding : store.take_news()) {
      if (protocol_monitor != nullptr && is_deadlock(finding.kind) && finding.kind != Kind::Stranded &&
          finding.certainty == Certainty::Proven) {
        protocol_monitor->on_deadlock(finding);
      }
      if (is_deadlock(finding.kind) && finding.certainty == Certainty::Suspected) {
        coverage.suspected(finding);
        suspects.reset();
      }
      news.push_back(std::move(finding));
    }
  }

  void add_holders(std::span<Finding> findings) const {
    if (findings.empty() || previous.details == nullptr || previous.details->locks.empty()) {
      return;
    }
    const triage::DetailsIndex index(code, previous);
    for (Finding& finding : findings) {
      const auto example = std::ranges::find(previous.goroutines, finding.example, &Goroutine::id);
      if (example != previous.goroutines.end() && !finding.waits_on.empty() &&
          addresses_of(*example) == finding.waits_on) {
        triage::add_holders(finding, index, *example);
      }
    }
  }

  // Returns whether the snapshot can be used.
  bool take_in(const Snapshot& snapshot, bool paused) {
    counts.pauses += snapshot.pause > 0 ? 1 : 0;
    counts.max_pause_ms = std::max(counts.max_pause_ms, static_cast<double>(snapshot.pause) / 1e6);
    if (options.one_verdict) {
      counts.inconclusive = snapshot.defect.empty() ? snapshot.reach_defect : snapshot.defect;
    } else if (!paused) {
      // A torn look is made up for by the next. One that is refused leaves the monitor blind.
      counts.inconclusive = snapshot.over_limit ? snapshot.defect : "";
    }
    if (!snapshot.defect.empty() || snapshot.goroutines.empty()) {
      return false;
    }
    if (previous.goroutines.empty()) {
      first_look = snapshot.finished;
      first_id = options.from_start ? GoroutineId() : snapshot.last_id;
      unproven.set_baseline(snapshot);
    }
    if (snapshot.over_limit && !paused && counts.blind_spots.empty()) {
      counts.blind_spots = {snapshot.reach_defect};
    }
    counts.goroutines = snapshot.goroutines.size();
    counts.watched_seconds = static_cast<double>(snapshot.finished - first_look) / 1e9;
    if (snapshot.last_id != 0 && !options.one_verdict) {
      counts.work = {snapshot.last_id - std::min(first_id, snapshot.last_id), 0, counts.watched_seconds};
    }
    deadlocks.follow(snapshot);
    pile_ups.follow(snapshot);
    coverage.looked(snapshot, paused);
    return true;
  }

  void keep(Snapshot snapshot) {
    deadlocks.plan_examinations(snapshot);
    if (options.stall > 0) {
      deadlocks.report_stalls(snapshot, options.stall);
    }
    if (stepper != nullptr && !options.one_verdict) {
      stepper->resynchronise(previous, snapshot, [&](const Goroutine& goroutine) -> const Placement& {
        return prover.placement(previous, goroutine);
      });
    }
    if (snapshot.consistent) {
      recording_pauses.seen_at(snapshot.finished);
    }
    if (recent_events != nullptr) {
      recent_events->keep_waiters(snapshot);
    }
    previous = std::move(snapshot);
    pile_ups.judge_if_due(previous);
  }

  std::uint64_t count_gained(const std::vector<GoroutineId>& waiting) const {
    return std::ranges::count_if(
        waiting, [&](GoroutineId id) { return options.from_start || !unproven.was_waiting_at_first(id); });
  }

  void on_asked(Look look) {
    Snapshot& snapshot = look.snapshot;
    const Request asked{.pause = look.purpose == Look::Purpose::Confirm,
                        .depth = look.depth,
                        .urgent = schedule.next() && schedule.next()->urgent};
    schedule.serve(asked);
    std::optional<Depth> pause;
    if (!take_in(snapshot, asked.pause)) {
      if (asked.pause) {
        deadlocks.pause_failed(snapshot.defect, snapshot.finished);
        coverage.pause_failed(previous, snapshot.defect);
      }
      if (asked.pause && snapshot.over_limit) {
        pause = deadlocks.give_up(previous, snapshot.defect, asked.depth == Depth::Heap);
      }
      // A torn look says nothing against the suspects of the one before.
      schedule.after(snapshot, pause, asked.urgent && !snapshot.over_limit ? Concern::Suspect : Concern::None);
      return;
    }
    if (snapshot.consistent) {
      deadlocks.conclude(snapshot, false);
      if (snapshot.over_limit) {
        deadlocks.give_up(previous, snapshot.reach_defect, false);
      } else if (deadlocks.wants_another_pause(snapshot)) {
        pause = Depth::Heap;
      }
    } else if (!options.one_verdict || asked.depth == Depth::Heap) {
      pause = deadlocks.suspect(snapshot, options.one_verdict);
    }
    schedule.after(snapshot, pause, deadlocks.concern(snapshot));
    if (options.for_recording && !options.one_verdict && recording_pauses.is_due(snapshot)) {
      schedule.pause_for_recording(snapshot.finished);
    }
    keep(std::move(snapshot));
  }

  // No verdict waits for it, so its failure changes none.
  void on_recording_pause(Snapshot snapshot) {
    recording_pauses.tried(previous, snapshot.finished);
    if (schedule.next() && !options.one_verdict) {
      schedule.after(snapshot, std::nullopt, deadlocks.concern(previous));
    }
    const std::string inconclusive = counts.inconclusive;
    if (take_in(snapshot, true) && snapshot.consistent) {
      deadlocks.conclude(snapshot, false);
      keep(std::move(snapshot));
    }
    counts.inconclusive = inconclusive;
  }

  void on_last(Snapshot snapshot, bool at_exit) {
    // When Go's own detector ends the program, its word is the verdict.
    if (!sleepers.empty() || !take_in(snapshot, true) || !snapshot.consistent) {
      return;
    }
    deadlocks.conclude(snapshot, at_exit);
    if (at_exit) {
      deadlocks.report_survivors(snapshot);
    }
    keep(std::move(snapshot));
  }

  MonitorOptions options;
  std::shared_ptr<const Indexes> indexes;
  const CodeMap& code;
  std::unique_ptr<Stepper> stepper;
  ChannelHistory history;
  Prover prover;
  Explainer explainer;
  FindingStore store;
  Deadlocks deadlocks;
  UnprovenGroups unproven;
  PileUps pile_ups;
  Coverage coverage;
  Predictions predictions;
  Schedule schedule;
  RecordingPauses recording_pauses;
  std::unique_ptr<RecentEvents> recent_events;
  std::unique_ptr<ProtocolMonitor> protocol_monitor;
  bool model_aside = false;
  absl::flat_hash_set<std::pair<Pc, std::uint32_t>> mismatched;
  std::vector<Fault> sleepers;
  std::vector<Finding> news;
  Snapshot previous;
  std::uint64_t first_look = 0;
  GoroutineId first_id;
  Summary counts;
  std::optional<std::map<std::string, std::uint64_t>> suspects;  // Until the next look.
};

std::shared_ptr<const Monitor::Indexes> Monitor::index(const Subject& subject) {
  return std::make_shared<const Indexes>(subject);
}

Monitor::Monitor(std::shared_ptr<const Indexes> indexes, const MonitorOptions& options)
    : parts_(std::make_unique<Parts>(std::move(indexes), options)) {}

Monitor::Monitor(const Subject& subject, const MonitorOptions& options) : Monitor(index(subject), options) {}

Monitor::~Monitor() = default;

void Monitor::on_events(std::span<const Event> events) {
  Parts& parts = *parts_;
  if (parts.protocol_monitor != nullptr) {
    parts.protocol_monitor->on_events(events);
  }
  for (const Event& event : events) {
    if (event.kind > CW_GAP) {
      continue;
    }
    parts.counts.events += event.kind != CW_GAP ? 1 : 0;
    parts.history.record(event);
    if (parts.stepper != nullptr) {
      parts.stepper->step(event);
    }
    parts.deadlocks.saw_event(event, parts.options.stall > 0);
  }
  if (parts.recent_events != nullptr) {
    parts.recent_events->record(events);
  }
}

void Monitor::on_fault(const Fault& fault) {
  if (fault.kind != CW_ALL_ASLEEP) {
    Finding finding = parts_->explainer.fault(fault);
    ++parts_->counts.gained[finding.id];
    parts_->record(std::move(finding), fault.time);
  } else if (parts_->sleepers.size() < most_sleepers) {
    parts_->sleepers.push_back(fault);
  }
}

void Monitor::on_look(Look look) {
  if (parts_->protocol_monitor != nullptr) {
    parts_->protocol_monitor->on_look(look.snapshot);
  }
  if (look.connections) {
    parts_->pile_ups.count(look.snapshot.finished, *look.connections);
  }
  if (look.depth == Depth::Heap && !look.snapshot.defect.empty()) {
    parts_->coverage.walk_failed(look.snapshot.defect, look.purpose != Look::Purpose::Watch);
  }
  parts_->suspects.reset();
  switch (look.purpose) {
    case Look::Purpose::Watch:
    case Look::Purpose::Confirm:
      return parts_->on_asked(std::move(look));
    case Look::Purpose::Record:
      return parts_->on_recording_pause(std::move(look.snapshot));
    case Look::Purpose::Core:
    case Look::Purpose::Exit:
      return parts_->on_last(std::move(look.snapshot), look.purpose == Look::Purpose::Exit);
  }
}

void Monitor::give_up(const std::string& why) {
  if (request() && request()->pause) {
    parts_->deadlocks.give_up(parts_->previous, why, false);
    parts_->coverage.pause_failed(parts_->previous, why);
  }
}

void Monitor::set_model_aside(std::string why) {
  parts_->model_aside = true;
  parts_->deadlocks.distrust_model(std::move(why));
}

const std::string& Monitor::distrust() const { return parts_->deadlocks.distrust(); }

void Monitor::on_end() {
  parts_->pile_ups.conclude(parts_->previous);
  std::vector<Fault>& sleepers = parts_->sleepers;
  // Two threads may each find that nothing can run.
  std::ranges::stable_sort(sleepers, {}, &Fault::goroutine);
  sleepers.erase(std::ranges::unique(sleepers, {}, &Fault::goroutine).begin(), sleepers.end());
  if (!sleepers.empty()) {
    parts_->record(parts_->explainer.all_asleep(sleepers), sleepers.front().time);
  }
  if (parts_->protocol_monitor != nullptr) {
    parts_->collect_news();
    parts_->protocol_monitor->on_end();
  }
}

bool Monitor::can_examine() const { return parts_->deadlocks.can_examine(); }

std::optional<Request> Monitor::request() const {
  std::optional<Request> next = parts_->schedule.next();
  if (!next || !can_examine()) {
    return next;
  }
  const MonitorOptions& options = parts_->options;
  if (next->pause || options.one_verdict) {
    next->examines = next->depth == Depth::Heap &&
                     (!next->pause || options.pause_every > 0 || parts_->deadlocks.pause_must_examine());
    next->pressing = true;
    return next;
  }
  const Examiner::Need need = parts_->deadlocks.examination(next->time);
  next->pressing = need == Examiner::Need::Pressing;
  next->examines = next->pressing || (need == Examiner::Need::Routine && next->depth == Depth::Heap);
  next->second_look = parts_->deadlocks.second_look_at();
  return next;
}

std::vector<Finding> Monitor::take_findings() {
  parts_->collect_news();
  std::vector<Finding> news = std::exchange(parts_->news, {});
  for (Finding& finding : news) {
    parts_->predictions.compare(finding);
    const bool waits = is_deadlock(finding.kind) || finding.kind == Kind::Stall;
    finding.gained = waits ? parts_->count_gained(finding.goroutines) : finding.goroutines.size();
    if (parts_->recent_events != nullptr) {
      parts_->recent_events->add_trace(finding, parts_->previous);
    }
  }
  std::ranges::move(parts_->pile_ups.take_news(), std::back_inserter(news));
  parts_->add_holders(news);
  return news;
}

bool Monitor::wants_verdict() const { return parts_->coverage.wants_verdict(parts_->previous); }

bool Monitor::is_held_back() const { return parts_->coverage.is_held_back(); }

const std::map<std::string, std::uint64_t>& Monitor::suspects() {
  if (!parts_->suspects) {
    parts_->suspects = parts_->coverage.suspects(parts_->previous);
    parts_->pile_ups.add_sizes(*parts_->suspects);
  }
  return *parts_->suspects;
}

bool Monitor::has_uncounted_leak() const {
  const Snapshot& last = parts_->previous;
  std::vector<bool> reported(last.stacks.size());
  std::vector<bool> uncounted(last.stacks.size());
  for (const Goroutine& goroutine : last.goroutines) {
    (parts_->deadlocks.reported_stack(goroutine.id) ? reported : uncounted)[goroutine.stack] = true;
    if (reported[goroutine.stack] && uncounted[goroutine.stack]) {
      return true;
    }
  }
  return false;
}

const Summary& Monitor::counts() const { return parts_->counts; }

Summary Monitor::summary() {
  Summary summary = parts_->counts;
  parts_->store.add_counts(summary);
  for (const auto& [id, members] : parts_->deadlocks.extents(parts_->previous)) {
    summary.gained[id] = parts_->count_gained(members);
  }
  parts_->pile_ups.add_counts(summary);
  if (!parts_->options.one_verdict) {
    summary.unconfirmed = parts_->coverage.unconfirmed(parts_->previous);
  }
  if (std::string why = parts_->deadlocks.unconfirmed(parts_->previous); !why.empty()) {
    summary.blind_spots.push_back(std::move(why));
  }
  if (parts_->protocol_monitor != nullptr) {
    parts_->protocol_monitor->add_counts(summary);
  }
  summary.predictions = parts_->predictions.list();
  parts_->unproven.add_to(summary, parts_->previous);
  if (const Subject& subject = parts_->code.subject(); subject.model != nullptr) {
    parts_->stepper->add_counts(summary);
    summary.differing_functions = subject.match.differing.size();
    summary.model = subject.match.differing.empty() ? "matches" : "differs";
  }
  return summary;
}

void Monitor::add_verdicts(GoroutineState& goroutine) {
  goroutine.finding = parts_->deadlocks.proof_of(goroutine.id);
  if (parts_->stepper == nullptr || !goroutine.finding.empty()) {
    return;
  }
  const Model& model = *parts_->code.subject().model;
  std::set<std::string> next;
  for (const PointId point : parts_->stepper->allowed(goroutine.id)) {
    next.insert(describe(model, point) + " at " + position_text(model, point));
  }
  goroutine.next.assign(next.begin(), next.end());
}

std::size_t Monitor::tracked() const {
  return parts_->history.size() + (parts_->stepper == nullptr ? 0 : parts_->stepper->tracked_goroutines()) +
         (parts_->protocol_monitor == nullptr ? 0 : parts_->protocol_monitor->tracked());
}

}  // namespace chanwatch
