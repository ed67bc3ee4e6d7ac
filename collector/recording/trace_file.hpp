#pragma once

#include <stop_token>
#include <string>

#include "base/descriptor.hpp"
#include "collector/recording/chunk.hpp"

namespace chanwatch::record {

// Where a trace is written: a new file, an empty one, a pipe, or with "-" standard output.
class TraceFile {
 public:
  explicit TraceFile(std::string path);  // Makes nothing yet. Throws Error if open() would fail.

  const std::string& path() const { return path_; }
  bool is_open() const { return static_cast<bool>(descriptor_); }

  void open();         // Throws Error.
  void open_beside();  // Likewise, but if the name has been taken meanwhile, it adds a number.

  // Throw Error. A pipe that takes nothing for some seconds after a stop was requested is given up.
  void write(std::string_view bytes, const std::stop_token& stop);
  void write(const PackedChunk& chunk, std::uint64_t sequence, const std::stop_token& stop);

 private:
  bool is_taken() const;
  bool claim(int flags);  // Returns false if the name is taken.

  std::string path_;
  Descriptor descriptor_;
  bool abandoned_ = false;
};

}  // namespace chanwatch::record
