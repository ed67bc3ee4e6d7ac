#pragma once

#include <iosfwd>

#include "report/finding.hpp"

namespace chanwatch {

// What a gate needs of a finding.
struct GatedFinding {
  std::string id;
  Kind kind = Kind::PartialDeadlock;
  Certainty certainty = Certainty::Proven;
  std::string operation;
  Position site;
  std::optional<Position> created_at;
  std::uint64_t gained = 0;
  bool suppressed = false;
  std::string source_digest;
  bool piles_up = false;  // At the end. A deadlock may too.
  bool lingers = false;
  bool counted = true;
};

// An earlier --json output.
struct Baseline {
  std::vector<GatedFinding> findings;  // Each id once.
  std::optional<Work> work;
  bool had_model = false;
};

// Throws Error, with the line, unless the text is such an output. Its last line may be cut short.
Baseline read_baseline(std::istream& lines, const std::string& name);

}  // namespace chanwatch
