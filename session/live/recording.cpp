#include "session/live/recording.hpp"

#include <fmt/core.h>

#include "monitor/protocol/monitored_protocol.hpp"
#include "session/output/console.hpp"
#include "static/model/model_file.hpp"

namespace chanwatch {

void settle_trace_file(WatchOptions& options, pid_t pid) {
  if (options.record.empty() && options.record_last > 0) {
    options.record = fmt::format("chanwatch-{}.trace", pid);
  }
  if (!options.record.empty()) {
    Recorder::check({options.record});
  }
}

Recording::Recording(const WatchOptions& options, const GoBinary& binary, const Subject& subject,
                     const MonitorOptions& mode, Opening opening, std::shared_ptr<const Recorder::Preamble> preamble)
    : options_{options.record, options.record_last} {
  if (options.record.empty()) {
    return;
  }
  opening.program = binary.name();
  opening.standard_prefix = subject.standard_prefix;
  opening.from_start = mode.from_start;
  opening.budgeted = mode.budgeted;
  opening.one_verdict = mode.one_verdict;
  opening.stall = mode.stall;
  opening.match = subject.match;
  opening.contract = mode.monitored == nullptr ? "" : protocol::encode_contract(mode.monitored->contract);
  if (preamble == nullptr) {
    preamble = Recorder::prepare(binary, subject.model == nullptr ? "" : encode_model(*subject.model));
  }
  recorder_ = std::make_unique<Recorder>(options_, opening, binary, std::move(preamble));
}

// A trace keeps only the bits of the target's objects that the verdict has read.
void Recording::judge_and_add(Look look, Monitor& monitor) {
  if (!recorder_ || look.snapshot.objects == nullptr) {
    add(look);
    return monitor.on_look(std::move(look));
  }
  monitor.on_look(look);
  add(look);
}

void Recording::add_events(std::span<const Event> events) {
  if (recorder_) {
    recorder_->add_events(events);
  }
}

// Most programs leave some goroutine running at their exit.
bool Recording::is_reason_for_window(const Finding& finding) {
  return keeps_window() && !(finding.kind == Kind::Stall && finding.at_exit) &&
         findings_.emplace(finding.id, finding.certainty).second;
}

void Recording::write_window(const Closing& closing) {
  if (keeps_window()) {
    recorder_->write_window(closing);
  }
}

void Recording::tell_news() {
  const Recorder::News news = recorder_ ? recorder_->take_news() : Recorder::News{};
  if (!news.failure.empty()) {
    console::error(news.failure, "what has been recorded can be replayed, and monitoring goes on");
  }
  if (!news.window_path.empty()) {
    console::note("wrote the recent past to " + news.window_path);
  }
}

bool Recording::finish(const Closing& closing) {
  if (!recorder_) {
    return true;
  }
  recorder_->finish(closing);
  tell_news();
  return !recorder_->failed();
}

}  // namespace chanwatch
