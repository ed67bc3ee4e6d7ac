#pragma once

#include "report/check_report.hpp"

namespace chanwatch {

// The automaton of one function, around the line at which a goroutine stands.
struct Chart {
  struct Transition {
    std::uint32_t from = 0;
    std::uint32_t to = 0;
    std::string label;
    std::uint32_t line = 0;
    bool awaited = false;  // The goroutine is in the middle of it.
  };

  Position position;
  std::vector<bool> may_end;  // By state.
  std::optional<std::uint32_t> start;
  std::vector<Transition> transitions;
  bool truncated = false;
};

struct ShownFinding {
  Finding finding;
  std::vector<std::pair<std::uint64_t, std::uint64_t>> counts;  // Times, and its goroutines by then.
  std::vector<std::size_t> charts;                              // Into Page::charts, innermost first.
};

struct Page {
  std::string command;
  std::string program;
  std::string base;
  std::string standard_prefix;
  std::uint64_t start = 0;  // On the findings' clock.
  std::uint64_t end = 0;
  std::int64_t wall_offset = 0;
  std::optional<Summary> summary;
  std::vector<ShownFinding> findings;
  std::optional<CheckSummary> offline_summary;
  std::vector<ShownFinding> offline_findings;
  std::vector<Chart> charts;
  bool with_lingering = false;
};

// One page that needs no other file. It has the source lines that can be read here.
std::string html_page(const Page& page);

}  // namespace chanwatch
