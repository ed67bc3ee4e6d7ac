#pragma once

#include <functional>

#include "collector/clock.hpp"
#include "collector/descriptor.hpp"
#include "report/text.hpp"
#include "tools/documents.hpp"

namespace chanwatch {

std::filesystem::path working_directory();

// Where findings go: as text, and in the other forms that are asked for. A failed write is reported once and stops
// nothing.
class Output {
 public:
  // Throws Error if a file cannot be written. An existing one keeps its content until begin(). The text goes to
  // standard error if a file is standard output.
  Output(int text_descriptor, std::string command, const WatchOptions& options);

  void copy_text_to(const std::string& path);
  void begin(std::uint64_t start, std::int64_t wall_offset);  // On the clock of all that is written.
  void write(const Finding& finding);
  void write(const TraceStep& step);
  void write(const GoroutineState& goroutine);
  void write(const Tracing& tracing, std::uint64_t time);
  void write(const Summary& summary, bool with_unproven);
  void write(const CheckSummary& summary);
  void write_documents(const std::string& program, const Subject& subject, const Summary& summary, std::uint64_t end);
  void fail() { failed_ = true; }
  bool failed() const { return failed_; }
  int exit_status(const Summary& summary) const;  // Of any command but run.

 private:
  void write_json(const std::string& line);
  void write_text(const std::function<std::string(TextReport&)>& describe);

  int text_descriptor_;
  TextReport text_;
  Descriptor copy_;
  TextReport copy_text_{false, {}};
  std::string json_name_;
  Descriptor json_;
  Documents documents_;
  std::uint64_t start_ = 0;
  std::int64_t wall_offset_ = 0;
  bool failed_ = false;
};

}  // namespace chanwatch
