#pragma once

#include <set>

#include "collector/recording/recorder.hpp"
#include "monitor/monitor.hpp"
#include "session/commands.hpp"

namespace chanwatch {

// Refuses a file that is taken or cannot be written, before any slow work. With only --record-last, it names one.
void settle_trace_file(WatchOptions& options, pid_t pid);

// The trace of --record or --record-last, and what the user hears of it. Without either, it does nothing.
class Recording {
 public:
  // `opening` needs only its times and its process. The binary outlives the recording. Throws Error.
  Recording(const WatchOptions& options, const GoBinary& binary, const Subject& subject, const MonitorOptions& mode,
            Opening opening, std::shared_ptr<const Recorder::Preamble> preamble = nullptr);

  explicit operator bool() const { return recorder_ != nullptr; }
  bool keeps_window() const { return options_.window > 0; }
  std::size_t buffer_bytes() const { return recorder_ ? Recorder::buffer_bytes(options_) : 0; }

  void judge_and_add(Look look, Monitor& monitor);
  void add_events(std::span<const Event> events);
  template <typename Fact>  // It is copied only if there is a recording.
  void add(const Fact& fact) {
    if (recorder_) {
      recorder_->add(fact);
    }
  }

  bool is_reason_for_window(const Finding& finding);  // Once for each finding.
  void write_window(const Closing& closing);
  void tell_news();
  bool finish(const Closing& closing);  // Returns whether all was written.

 private:
  Recorder::Options options_;
  std::unique_ptr<Recorder> recorder_;
  std::set<std::pair<std::string, Certainty>> findings_;
};

}  // namespace chanwatch
