#pragma once

#include "collector/descriptor.hpp"
#include "report/text.hpp"

namespace chanwatch {

std::uint64_t monotonic_now();

// Where findings go: as text, and as JSON lines if asked. A failed write is reported once and stops nothing.
class Output {
 public:
  // `json` is a path, "-" for standard output, or empty. Throws Error if it cannot be written. An existing file keeps
  // its content until begin().
  Output(int text_descriptor, std::string json);

  void begin();
  void write(const Finding& finding);
  void write(const Summary& summary);
  bool failed() const { return failed_; }

 private:
  void write_json(const std::string& line);

  int text_descriptor_;
  TextReport text_;
  std::string json_name_;
  Descriptor json_;
  std::int64_t wall_offset_;
  bool failed_ = false;
};

}  // namespace chanwatch
