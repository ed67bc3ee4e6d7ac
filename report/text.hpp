#pragma once

#include <filesystem>

#include "report/check_report.hpp"

namespace chanwatch {

std::string short_name(const Position& position);  // Of its function, with only the last part of the import path.

// Writes findings as compiler-style diagnostics, with the source lines where it can read them.
class TextReport {
 public:
  // Files under `base` are named relative to it.
  TextReport(bool colour, std::filesystem::path base);

  // A finding that was shown before, and has grown, gets one line, and only when it has doubled. One that does not
  // count gets one line in all.
  std::string describe(const Finding& finding, bool with_lingering = false);
  std::string describe(const TraceStep& step, std::uint64_t start) const;  // Times count from `start`.
  std::string describe(const GoroutineState& goroutine, std::uint64_t start) const;
  static std::string describe(const Tracing& tracing);
  static std::string describe(const Origin& origin);  // To go before a line about that process.
  static std::string describe(const ProcessNews& news);
  std::string describe(const Summary& summary) const;
  std::string describe(const CheckSummary& summary) const;
  std::string describe_chains(const Summary& summary, bool all = false) const;
  std::string describe_unproven(const Summary& summary, bool all = false) const;

 private:
  static constexpr std::string_view alarm = "1;31";
  static constexpr std::string_view caution = "1;33";
  static constexpr std::string_view margin = "1;34";
  static constexpr std::string_view strong = "1";

  std::string paint(std::string_view style, std::string_view text) const;
  std::string place(const Position& position) const;
  std::string excerpt(const Position& position, std::string_view style, char mark, std::string_view label) const;
  std::string note(std::string_view topic, const std::string& body) const;
  std::string callers(const Finding& finding) const;
  std::string describe(const std::optional<GateVerdict>& gate) const;
  std::string describe(const WaitChain& chain) const;
  std::string describe(const Unproven& group, double watched_seconds, bool in_full) const;
  std::string describe_lasso(const Finding& finding) const;
  std::string describe_possible(const Finding& finding) const;
  std::string describe(const std::vector<TraceStep>& trace) const;
  std::string describe(const std::vector<Prediction>& predictions) const;

  bool colour_;
  std::filesystem::path base_;
  std::map<std::pair<std::string, Certainty>, std::size_t> shown_;
};

}  // namespace chanwatch
