#pragma once

#include <atomic>
#include <mutex>
#include <string>

#include "base/descriptor.hpp"

namespace chanwatch {

// The text report and the JSON lines. A failed write is reported once and stops nothing. Safe on any thread.
class Streams {
 public:
  // `json` is a path, "-" for standard output, or empty. Throws Error if it cannot be written.
  Streams(int text_descriptor, std::string json);

  void copy_text_to(const std::string& path);
  void empty_json();  // Until then, an existing file keeps its content.

  int text_descriptor() const { return text_descriptor_; }
  bool has_copy() const { return static_cast<bool>(copy_); }
  void write_text(std::string_view text, std::string_view copy);
  void write_json(std::string_view line);
  bool is_busy();  // Text is being dropped, or another thread is in a write that a full pipe can hold for ever.
  bool failed() const { return failed_; }

 private:
  int text_descriptor_;
  Descriptor copy_;
  std::string json_name_;
  Descriptor json_;
  std::mutex text_mutex_;
  std::mutex json_mutex_;
  std::atomic<bool> failed_ = false;
};

}  // namespace chanwatch
