#pragma once

#include <memory>
#include <span>

#include "collector/binary/go_binary.hpp"
#include "collector/recording/record.hpp"

namespace chanwatch {

namespace record {
struct Preamble;
}

// Writes a trace on a thread of its own, within a quarter of a second. Whoever gives it facts never waits for the
// file: when the file falls too far behind, facts are left out and the trace has a gap.
class Recorder {
 public:
  struct Options {
    std::string path;
    std::size_t window = 0;  // Unless it is 0, only this many of the latest bytes are kept, until write_window().
  };

  // What the user should hear of.
  struct News {
    std::string failure;  // The first only.
    std::string window_path;
  };

  static void check(const Options& options);  // Throws Error if the file is taken or cannot be written.
  static std::size_t buffer_bytes(const Options& options);

  // `model` is a model file's bytes, or empty. Throws Error.
  using Preamble = record::Preamble;
  static std::shared_ptr<const Preamble> prepare(const GoBinary& binary, std::string_view model);

  // `binary` outlives the recorder. Throws Error.
  Recorder(const Options& options, const Opening& opening, const GoBinary& binary,
           std::shared_ptr<const Preamble> preamble);
  ~Recorder();

  void add_events(std::span<const Event> events);
  void add(Record record);
  void write_window(Closing closing);  // Appends to what earlier windows wrote.
  void finish(Closing closing);        // Waits for the file.

  News take_news();
  bool failed() const;

 private:
  struct Parts;
  std::unique_ptr<Parts> parts_;
};

}  // namespace chanwatch
