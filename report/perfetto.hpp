#pragma once

#include <iosfwd>
#include <unordered_map>

#include "report/json_values.hpp"

namespace chanwatch {

// Streams a timeline with one track for each goroutine, in the Trace Event format that Perfetto opens. Operations are
// instants, and a wait that looks have seen is a slice.
class PerfettoTimeline {
 public:
  PerfettoTimeline(std::ostream& out, std::string_view program, std::uint64_t start);

  void add(const TraceStep& step);
  void add(const Finding& finding);
  void finish(std::uint64_t end);

 private:
  using Track = std::optional<TraceStep>;  // Its present wait.

  Track& track_of(GoroutineId goroutine, const Position* origin = nullptr);
  void end_wait(Track& track, std::uint64_t time);
  Json event_of(const TraceStep& step, const char* phase) const;
  void write(const Json& event);

  std::ostream& out_;
  std::uint64_t start_;
  std::unordered_map<GoroutineId, Track> tracks_;
};

}  // namespace chanwatch
