#include "session/replay/replayer.hpp"

#include "session/replay/time_order.hpp"

namespace chanwatch {
namespace {

MonitorOptions mode_of(const Opening& opening, const Replayer::Options& options) {
  return {.from_start = opening.from_start,
          .budgeted = opening.budgeted && options.own_model,
          .one_verdict = opening.one_verdict,
          .stall = options.stall > 0 ? options.stall : opening.stall,
          .with_traces = options.with_traces,
          .monitored = options.monitored};
}

}  // namespace

Replayer::Replayer(Playback& playback, const Subject& subject, Options options)
    : playback_(playback),
      options_(std::move(options)),
      monitor_(subject, mode_of(playback.opening(), options_)),
      end_(playback.opening().time) {}

void Replayer::take(Gap) {
  had_gap_ = true;
  if (playback_.lacks_symbols()) {
    monitor_.set_model_aside("the trace has lost some of its symbols");
  }
}

void Replayer::take(Events& events) {
  publish();
  if (options_.until != UINT64_MAX) {
    std::erase_if(events, [&](const Event& event) { return event.time > options_.until; });
  }
  monitor_.on_events(events);
  if (options_.timeline != nullptr) {
    options_.timeline->on_events(events);
  }
}

void Replayer::take(const Fault& fault) {
  monitor_.on_fault(fault);
  if (options_.timeline != nullptr) {
    options_.timeline->on_fault(fault);
  }
}

void Replayer::take(Look& look) {
  // What discredited the model may have been in the gap.
  if (had_gap_ && options_.own_model && !look.distrust.empty() && monitor_.distrust().empty()) {
    monitor_.set_model_aside(look.distrust);
  }
  if (options_.timeline != nullptr) {
    options_.timeline->on_snapshot(look.snapshot);
  }
  monitor_.on_look(std::move(look));
  publish();
}

void Replayer::take(const TracingChange& change) {
  tracing_ = change.tracing;
  options_.on_tracing(change);
}

void Replayer::publish() {
  for (const Finding& finding : monitor_.take_findings()) {
    options_.on_finding(finding);
  }
  for (std::string& defect : playback_.take_defects()) {
    options_.on_defect(defect);
    defects_.push_back(std::move(defect));
  }
}

Summary Replayer::replay() {
  while (std::optional<Record> record = playback_.next()) {
    const std::uint64_t time = time_of(*record);
    end_ = std::max(end_, std::min(time, options_.until));
    if (time <= options_.until || std::holds_alternative<Events>(*record)) {
      std::visit([this](auto& fact) { take(fact); }, *record);
    }
    if (time > options_.until && time - options_.until > longest_disorder) {
      break;
    }
  }
  publish();
  // The live run would have taken the pause that this monitor now wants.
  if (!options_.own_model || !defects_.empty()) {
    monitor_.give_up("the trace has no consistent look at it");
  }
  monitor_.on_end();
  publish();
  Summary summary = monitor_.summary();
  add_closing(summary, closing_);
  summary.tracing = tracing_;
  summary.defects = defects_;
  if (summary.inconclusive.empty() && !defects_.empty()) {
    summary.inconclusive = "the trace is not whole";
  }
  return summary;
}

}  // namespace chanwatch
