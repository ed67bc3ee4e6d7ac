#include "monitor/monitor.hpp"

#include <algorithm>

#include "monitor/predictions.hpp"
#include "monitor/schedule.hpp"
#include "monitor/unproven.hpp"
#include "report/printable.hpp"

namespace chanwatch {
namespace {

constexpr std::size_t most_sleepers = 100'000;

}  // namespace

struct Monitor::Parts {
  Parts(const Subject& subject, const MonitorOptions& chosen)
      : options(chosen),
        code(subject),
        index(subject.model == nullptr ? nullptr : std::make_unique<CallIndex>(*subject.model)),
        stepper(subject.model == nullptr ? nullptr
                                         : std::make_unique<Stepper>(code, *index, options.from_start, options.thrifty,
                                                                     std::bind_front(&Parts::on_mismatch, this))),
        prover(code, index.get()),
        explainer(code, history, stepper.get()),
        deadlocks(code, prover, explainer, ledger),
        unproven(code, prover, deadlocks),
        predictions(subject),
        schedule(options) {
    if (!subject.match.differing.empty()) {
      deadlocks.distrust_model("the binary differs from the model in " +
                               counted(subject.match.differing.size(), "function"));
    }
  }

  void on_mismatch(const cw_event& event, const std::vector<PointId>& expected) {
    if (code.subject().match.differing.empty() && mismatched.insert({event.pc, event.kind}).second) {
      deadlocks.distrust_model("the program has done something that its model forbids");
      record(explainer.mismatch(event, expected), event.time);
    }
  }

  void record(Finding finding, std::uint64_t time) {
    finding.time = time;
    ledger.record(std::move(finding));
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
      unproven.set_baseline(snapshot);
    }
    counts.goroutines = snapshot.goroutines.size();
    counts.watched_seconds = static_cast<double>(snapshot.finished - first_look) / 1e9;
    deadlocks.follow(snapshot);
    return true;
  }

  void keep(Snapshot snapshot) {
    if (options.stall > 0) {
      deadlocks.report_stalls(snapshot, options.stall);
    }
    if (stepper != nullptr && !options.one_verdict) {
      stepper->resynchronise(previous, snapshot, [&](const Goroutine& goroutine) -> const Placement& {
        return prover.placement(previous, goroutine);
      });
    }
    previous = std::move(snapshot);
  }

  MonitorOptions options;
  CodeMap code;
  std::unique_ptr<CallIndex> index;
  std::unique_ptr<Stepper> stepper;
  ChannelHistory history;
  Prover prover;
  Explainer explainer;
  Ledger ledger;
  Deadlocks deadlocks;
  UnprovenGroups unproven;
  Predictions predictions;
  Schedule schedule;
  absl::flat_hash_set<std::pair<Pc, std::uint32_t>> mismatched;
  std::vector<cw_fault> sleepers;
  Snapshot previous;
  std::uint64_t first_look = 0;
  Summary counts;
};

Monitor::Monitor(const Subject& subject, const MonitorOptions& options)
    : parts_(std::make_unique<Parts>(subject, options)) {}

Monitor::~Monitor() = default;

void Monitor::on_events(std::span<const cw_event> events) {
  Parts& parts = *parts_;
  for (const cw_event& event : events) {
    parts.counts.events += event.kind != CW_GAP ? 1 : 0;
    parts.history.record(event);
    if (parts.stepper != nullptr) {
      parts.stepper->step(event);
    }
    parts.deadlocks.saw_event(event, parts.options.stall > 0);
  }
}

void Monitor::on_fault(const cw_fault& fault) {
  if (fault.kind != CW_ALL_ASLEEP) {
    parts_->record(parts_->explainer.fault(fault), fault.time);
  } else if (parts_->sleepers.size() < most_sleepers) {
    parts_->sleepers.push_back(fault);
  }
}

void Monitor::on_snapshot(Snapshot snapshot) {
  Parts& parts = *parts_;
  const Request asked = parts.schedule.next().value_or(Request{});
  std::optional<Depth> pause;
  if (!parts.take_in(snapshot, asked.pause)) {
    if (asked.pause) {
      parts.deadlocks.pause_failed(snapshot.defect, snapshot.finished);
    }
    if (asked.pause && snapshot.over_limit) {
      pause = parts.deadlocks.give_up(parts.previous, snapshot.defect, asked.depth == Depth::Heap);
    }
    // A torn look says nothing against the suspects of the one before.
    parts.schedule.after(snapshot, pause, asked.urgent && !snapshot.over_limit ? Concern::Suspect : Concern::None);
    return;
  }
  if (snapshot.consistent) {
    parts.deadlocks.conclude(snapshot, false);
    if (snapshot.over_limit) {
      parts.deadlocks.give_up(parts.previous, snapshot.reach_defect, false);
    }
  } else if (!parts.options.one_verdict || asked.depth == Depth::Heap) {
    pause = parts.deadlocks.suspect(snapshot, parts.options.one_verdict);
  }
  parts.schedule.after(snapshot, pause, parts.deadlocks.concern(snapshot));
  parts.keep(std::move(snapshot));
}

void Monitor::on_last_snapshot(Snapshot snapshot, bool at_exit) {
  Parts& parts = *parts_;
  // When Go's own detector ends the program, its word is the verdict.
  if (!parts.sleepers.empty() || !parts.take_in(snapshot, true) || !snapshot.consistent) {
    return;
  }
  parts.deadlocks.conclude(snapshot, at_exit);
  if (at_exit) {
    parts.deadlocks.report_survivors(snapshot);
  }
  parts.keep(std::move(snapshot));
}

void Monitor::on_end() {
  std::vector<cw_fault>& sleepers = parts_->sleepers;
  std::ranges::sort(sleepers, {}, &cw_fault::goroutine);
  if (!sleepers.empty()) {
    parts_->record(parts_->explainer.all_asleep(sleepers), sleepers.front().time);
  }
}

std::optional<Request> Monitor::request() const { return parts_->schedule.next(); }

std::vector<Finding> Monitor::take_findings() {
  std::vector<Finding> news = parts_->ledger.take_news();
  for (Finding& finding : news) {
    parts_->predictions.compare(finding);
  }
  return news;
}

Summary Monitor::summary() {
  Summary summary = parts_->counts;
  parts_->ledger.add_counts(summary);
  summary.predictions = parts_->predictions.list();
  summary.unproven = parts_->unproven.list(parts_->previous);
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
