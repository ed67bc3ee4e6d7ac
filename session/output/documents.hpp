#pragma once

#include <functional>

#include "report/page.hpp"
#include "report/profile.hpp"
#include "session/commands.hpp"
#include "session/output/files.hpp"

namespace chanwatch {

struct Subject;

// Gathers findings for what is written at the end: the page of --html and the profile of --pprof.
class Documents {
 public:
  Documents(std::string command, const WatchOptions& options);  // Throws Error if a file cannot be written.

  void add(const Finding& finding);

  struct Span {
    std::uint64_t start = 0;
    std::uint64_t end = 0;
    std::int64_t wall_offset = 0;
  };
  // Returns whether all was written. It reports what was not.
  bool write(const std::string& program, const Subject& subject, const Summary& summary, Span span);

 private:
  Page make_page(const Subject& subject, const Summary& summary);

  std::string command_;
  bool with_lingering_;
  LateFile html_;
  LateFile pprof_;
  std::vector<ShownFinding> findings_;
  std::map<std::pair<std::string, Certainty>, std::size_t> indices_;
  Profile profile_;
};

using ChartAt = std::function<std::optional<Chart>(const Position&)>;

void add_offline(Page& page, CheckReport report);
void add_charts(Page& page, const ChartAt& chart_at);  // For every finding.

}  // namespace chanwatch
