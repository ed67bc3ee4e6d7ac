#pragma once

#include <functional>

#include "collector/clock.hpp"
#include "collector/descriptor.hpp"
#include "report/text.hpp"

namespace chanwatch {

// Where findings go: as text, and as JSON lines if asked. A failed write is reported once and stops nothing.
class Output {
 public:
  // `json` is a path, "-" for standard output, or empty. Throws Error if it cannot be written. An existing file keeps
  // its content until begin().
  Output(int text_descriptor, std::string json);

  void copy_text_to(const std::string& path);
  void begin();
  void write(const Finding& finding);
  void write(const Tracing& tracing);
  void write(const Summary& summary, bool with_unproven);
  void write(const CheckSummary& summary);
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
  std::int64_t wall_offset_;
  bool failed_ = false;
};

}  // namespace chanwatch
