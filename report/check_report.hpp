#pragma once

#include "report/finding.hpp"

namespace chanwatch {

struct PropertyVerdict {
  std::string name;     // Such as global-deadlock-freedom.
  std::string verdict;  // holds, fails or unknown.
  std::string note;     // Why it is unknown, or what its holding rests on. May be empty.
};

struct UnknownFragment {
  Position position;
  std::string name;
  std::string reason;
};

struct CheckSummary {
  std::uint64_t findings = 0;  // Those that count towards the exit status.
  std::uint64_t ignored = 0;
  std::uint64_t hidden = 0;  // Left out until an option asks for them.
  std::uint64_t states = 0;
  std::vector<PropertyVerdict> properties;
  bool classic = false;
  std::string control;     // finite, fenced or unfenced.
  std::uint32_t k = 0;     // If not zero, what holds is shown for this many tracked channels.
  std::string parameters;  // Such as "len(items) in 0..3".

  // Fragments.
  std::uint64_t held = 0;
  std::uint64_t failed = 0;
  std::uint64_t unknown = 0;
  std::uint64_t cached = 0;
  bool timed_out = false;  // Some met a time limit, so another run may differ.
  std::map<std::string, std::map<std::string, std::uint64_t>> sorts;  // How many of each sort have each verdict.
  std::map<std::string, std::uint64_t> unknown_reasons;
  std::optional<GateVerdict> gate;
  std::vector<UnknownFragment> unknown_fragments;  // Each is listed, so leave it empty to show only the counts.
};

// All that an offline check found.
struct CheckReport {
  std::vector<Finding> findings;
  CheckSummary summary;
};

// For a cache or a model file. What only a live finding has, such as its time, is left out.
std::string serialise(const CheckReport& report);
std::optional<CheckReport> deserialise(std::string_view text);  // Nothing if the text is damaged.

}  // namespace chanwatch
