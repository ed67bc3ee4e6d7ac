#pragma once

#include <deque>

#include "collector/binary/go_binary.hpp"
#include "collector/recording/outline.hpp"
#include "collector/recording/symbol_table.hpp"
#include "collector/recording/trace_file.hpp"

namespace chanwatch::record {

// What comes between the opening and the facts. It is the same for every process of a binary.
struct Preamble {
  Preamble(const GoBinary& binary, std::string_view model_file);  // Throws Error.

  std::vector<PackedChunk> model;
  PackedOutline outline;
};

// Turns records into chunks, and writes them: as they come, or with a window only when told. For one thread at a time.
class TraceWriter {
 public:
  // `window` is in bytes, or 0. `binary` outlives the writer. Throws Error.
  TraceWriter(TraceFile file, const Opening& opening, const GoBinary& binary, std::shared_ptr<const Preamble> preamble,
              std::size_t window);

  // These throw Error. What could not be written is a gap, and later calls may succeed.
  void add(std::span<const Record> records, const std::stop_token& stop);
  void write_window(const std::stop_token& stop);
  void close(const Closing& closing, const std::stop_token& stop);  // Does nothing if nothing has been written.

  const std::string& path() const { return file_.path(); }

 private:
  struct Numbered {
    PackedChunk chunk;
    std::uint64_t sequence = 0;
  };

  PackedChunk pack_facts(std::span<const Record> records, std::span<const Pc> pcs) const;
  void shrink_window();
  void write_preamble(const std::stop_token& stop);
  void write_symbols(const std::stop_token& stop);

  TraceFile file_;
  SymbolWriter symbols_;
  std::size_t window_size_;
  PackedChunk opening_;
  std::shared_ptr<const Preamble> preamble_;  // Until all of it is written.
  std::size_t preamble_written_ = 0;          // Chunks, with the opening.
  bool begun_ = false;
  std::uint64_t sequence_ = 0;
  std::deque<Numbered> window_;
  std::size_t window_bytes_ = 0;
  std::uint64_t last_consistent_ = 0;  // The number of the chunk with that look.
  std::vector<Pc> unwritten_symbols_;  // Of the window, and of what it has let go.
};

}  // namespace chanwatch::record
