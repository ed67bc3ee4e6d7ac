#pragma once

#include "collector/recording/playback.hpp"
#include "monitor/monitor.hpp"
#include "monitor/stepping/timeline.hpp"

namespace chanwatch {

// Feeds a trace's facts to a monitor, as a session feeds a process's.
class Replayer {
 public:
  struct Options {
    bool own_model = true;    // The subject's model, or its lack of one, is the recording's.
    std::uint64_t stall = 0;  // Unless it is 0, it replaces the recording's.
    std::uint64_t until = UINT64_MAX;
    bool with_traces = false;
    std::shared_ptr<const MonitoredProtocol> monitored;
    Timeline* timeline = nullptr;
    std::function<void(const Finding&)> on_finding = [](const Finding&) {};
    std::function<void(const TracingChange&)> on_tracing = [](const TracingChange&) {};
    std::function<void(const std::string&)> on_defect = [](const std::string&) {};
  };

  Replayer(Playback& playback, const Subject& subject, Options options);

  Summary replay();  // Throws Error on a record that is too large.
  std::uint64_t end() const { return end_; }
  Monitor& monitor() { return monitor_; }

 private:
  void take(Gap gap);
  void take(Events& events);
  void take(const Fault& fault);
  void take(Look& look);
  void take(const TracingChange& change);
  void take(const Closing& closing) { closing_ = closing; }
  void publish();

  Playback& playback_;
  Options options_;
  Monitor monitor_;
  std::uint64_t end_;
  bool had_gap_ = false;
  std::optional<Tracing> tracing_;
  Closing closing_;
  std::vector<std::string> defects_;
};

}  // namespace chanwatch
