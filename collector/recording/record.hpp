#pragma once

#include <variant>

#include "collector/fingerprint/fingerprint.hpp"
#include "collector/probing/event.hpp"
#include "collector/snapshot/look.hpp"
#include "report/finding.hpp"

// What a trace holds.
namespace chanwatch {

struct Opening {
  std::string program;
  std::uint64_t time = 0;
  std::int64_t wall_offset = 0;  // Added to a time, it gives nanoseconds since 1970.
  std::string standard_prefix;
  // As in the monitor's options.
  bool from_start = false;
  bool budgeted = false;
  bool one_verdict = false;
  std::uint64_t stall = 0;
  CodeMatch match;  // Of the trace's own model.
  std::int64_t pid = 0;
  std::string container;
  std::string contract;  // The protocol that was monitored, if one was, as its own encoder wrote it.
};

using Events = std::vector<Event>;

struct Gap {};  // Records are missing here.

struct TracingChange {
  std::uint64_t time = 0;
  Tracing tracing;
};

// What only the live run could know.
struct Closing {
  std::uint64_t time = 0;
  std::uint64_t dropped = 0;
  std::string inconclusive;
  std::optional<Cost> cost;
  double target_seconds = 0;  // Of CPU time, since the opening.
  std::string cut_short;
};

using Record = std::variant<Gap, Events, Fault, Look, TracingChange, Closing>;

void add_closing(Summary& summary, const Closing& closing);
std::uint64_t time_of(const Record& record);  // Of its end. 0 for a gap.

}  // namespace chanwatch
