#pragma once

#include <functional>

#include "base/clock.hpp"
#include "report/gate.hpp"
#include "report/text.hpp"
#include "session/output/documents.hpp"
#include "session/output/streams.hpp"
#include "session/watch/metrics_server.hpp"

namespace chanwatch {

// Where one process's findings go: past the suppressions, into each form that is asked for, and to the gate.
class Output {
 public:
  // Throws Error if a file cannot be used. An existing one keeps its content until begin(). The text goes to standard
  // error if a file is standard output.
  Output(int text_descriptor, const std::string& command, const WatchOptions& options);
  Output(const Output& whole, Origin origin);  // For one of many processes. It may be used on another thread.
  Output(const Output&) = delete;
  Output& operator=(const Output&) = delete;
  ~Output();

  void copy_text_to(const std::string& path);
  void set_origin(Origin origin) { origin_ = std::move(origin); }
  void expect_work() { expects_work_ = true; }                // Against a baseline, an idle target shows nothing.
  void lead_with_answer() { held_back_.emplace(); }           // The findings' text then waits for the summary.
  void begin(std::uint64_t start, std::int64_t wall_offset);  // On the clock of all that is written.

  void write(Finding finding);
  void write(const TraceStep& step);
  void write(const GoroutineState& goroutine);
  void write(const Tracing& tracing, std::uint64_t time);
  void write_start(const std::string& model_path);
  void write_failure(const std::string& why);

  bool counts(const Finding& finding) const;  // As is_counted, with these options.
  bool has_gate() const;
  bool gates_on(Kind kind, Certainty certainty) const;
  bool serves_metrics() const;
  void update(const TargetStats& stats);
  void add_overhead(double cost_seconds, double allowed_seconds);
  void beat();

  // These write the summary, and return it with the suppressions and the gate applied.
  Summary conclude(Summary summary, bool with_unproven);
  CheckSummary conclude(CheckSummary summary, std::vector<std::string> doubts);
  void write_documents(const std::string& program, const Subject& subject, const Summary& summary, std::uint64_t end);

  void fail() { failed_ = true; }
  bool failed() const;
  int exit_status(const Summary& summary) const;  // Of any command but run.

 private:
  struct Shared;
  // Of an id, as its surest finding last had it.
  struct Standing {
    Certainty certainty;
    bool counts;
  };

  void write_text(const std::function<std::string(TextReport&)>& describe);
  bool is_uncounted(const std::string& id) const;
  void discount(Summary& summary) const;
  void add_unconfirmed(Summary& summary) const;

  std::shared_ptr<Shared> shared_;
  bool is_part_ = false;
  std::optional<Origin> origin_;
  std::optional<Metrics::Target> target_;
  TextReport text_;
  TextReport copy_text_{false, {}};
  Documents documents_;
  std::map<std::string, Certainty> suppressed_;        // The surest of each id.
  std::set<std::string> unsuppressed_;                 // One goroutine that no rule covers is enough.
  std::map<std::string, std::string> source_digests_;  // By id.
  std::map<std::string, Standing> standings_;          // By id.
  std::optional<std::vector<Finding>> held_back_;
  std::uint64_t start_ = 0;
  std::int64_t wall_offset_ = 0;
  bool expects_work_ = false;
  bool failed_ = false;
};

}  // namespace chanwatch
