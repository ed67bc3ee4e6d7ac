#include "collector/recording/playback.hpp"

#include <fmt/core.h>

#include "base/error.hpp"
#include "collector/recording/chunk_reader.hpp"
#include "collector/recording/codec.hpp"
#include "collector/recording/outline.hpp"
#include "collector/recording/symbol_table.hpp"

namespace chanwatch {
namespace {

namespace wire = record::wire;
using Chunk = record::ChunkReader::Chunk;

constexpr std::size_t largest_model = std::size_t{1} << 30;
constexpr std::size_t most_records = 1 << 16;  // In a chunk.
constexpr std::size_t most_defects = 20;

}  // namespace

struct Playback::Parts {
  Parts(int descriptor, std::string trace_name)
      : name(std::move(trace_name)), chunks(descriptor, name, [this](std::uint64_t from, std::uint64_t to) {
          damaged(fmt::format("bytes {} to {} are damaged", from, to - 1));
        }) {}

  std::string moment() const {
    return fmt::format("{:.3f} s into the recording", static_cast<double>(latest - opening.time) / 1e9);
  }

  void damaged(const std::string& what) {
    gap_told = true;
    if (++defect_count <= most_defects) {
      defects.push_back(defect_count == most_defects ? "there is more damage, which is not listed"
                        : latest > opening.time      ? what + ", " + moment()
                                                     : what);
    }
  }

  // Returns whether `read` made sense of the chunk.
  template <typename Read>
  bool attempt(Read read) {
    std::string why;
    try {
      read();
      return true;
    } catch (const record::Malformed& error) {
      why = error.what();
    } catch (const kj::Exception&) {
      why = "it is not a valid message";
    }
    damaged(fmt::format("the chunk at byte {} is damaged ({})", chunk->offset, why));
    return false;
  }

  void read_opening() {
    chunk = chunks.next();
    const bool read = chunk && chunk->sequence == 0 && attempt([&] {
                        record::require(chunk->content.isOpening(), "it is out of place");
                        const wire::Opening::Reader in = chunk->content.getOpening();
                        opening = record::read_opening(in);
                        windowed = in.getWindowed();
                        model_chunks = in.getModelChunks();
                        outline_chunks = in.getOutlineChunks();
                        outline.emplace(opening.program, in.getImageSize(), in.getSegmentsDigest());
                      });
    if (!read) {
      throw Error(fmt::format("the trace {} {} its first record, which describes the rest", name,
                              chunk ? "is damaged in" : fmt::format("ends at byte {}, in", chunks.offset())),
                  "copy it again, as a binary file");
    }
    latest = opening.time;
    expected = 1 + model_chunks + outline_chunks;
  }

  void read_preamble() {
    std::uint64_t model_read = 0;
    std::uint64_t outline_read = 0;
    while ((chunk = chunks.next()) && chunk->sequence < expected) {
      attempt([&] {
        const wire::Chunk::Reader in = chunk->content;
        if (in.isModel() && chunk->sequence == 1 + model_read) {
          const kj::ArrayPtr<const char> piece = in.getModel().asChars();
          record::require(model.size() + piece.size() <= largest_model, "its model is too large");
          model.append(piece.begin(), piece.size());
          ++model_read;
        } else if ((in.isImage() || in.isCode()) && chunk->sequence == 1 + model_chunks + outline_read) {
          in.isImage() ? outline->read(in.getImage()) : outline->read(in.getCode());
          ++outline_read;
        }
      });
    }
    if (model_read != model_chunks) {
      model = {};
      defects.emplace_back("its model is not whole, and is left out");
    }
    if (outline_read != outline_chunks) outline.reset();
    // Damage that fell within these parts has cost no fact.
    gap_told = gap_told && (windowed || !chunk || chunk->sequence != expected);
  }

  record::Outline& whole_outline() {
    if (!outline) {
      throw Error(fmt::format("the trace {} has lost the part that tells whether a model is of its program", name),
                  "copy it again, or replay it without --model and --src");
    }
    return *outline;
  }

  void begin_gap() {
    ++gaps;
    records.emplace_back(Gap{});
    records.emplace_back(Events{{.time = latest, .lost = last_lost + gaps, .kind = CW_GAP}});
  }

  void replace_lost_symbols() {
    try {
      symbols.fall_back_on(whole_outline().binary());
    } catch (const Error&) {
      outline.reset();
      lacks_symbols = true;
    }
  }

  void take(Record record) {
    if (std::holds_alternative<Gap>(record)) {
      damaged("the recorder fell behind and left facts out");
      gap_told = false;
      return begin_gap();
    }
    if (auto* events = std::get_if<Events>(&record)) {
      for (Event& event : *events) event.lost = (last_lost = event.lost) + gaps;
    } else if (auto* fault = std::get_if<Fault>(&record)) {
      fault->lost += gaps;
    }
    closed = std::holds_alternative<Closing>(record);
    latest = std::max(latest, time_of(record));
    records.push_back(std::move(record));
  }

  void read_facts() {
    std::vector<Record> read;
    const bool sound = attempt([&] {
      record::require(chunk->content.isFacts(), "it is out of place");
      const wire::Facts::Reader in = chunk->content.getFacts();
      symbols.read(in);
      record::require(in.getRecords().size() <= most_records, "it has too many records");
      record::require(record::fits_in_memory(in.getRecords()), "its records would take over 256 MiB");
      read = read_each(in.getRecords(), record::read_record);
      record::require(read.empty() || chunk->sequence >= expected, "it is out of order");
    });
    if (gap_told) replace_lost_symbols();
    if (!sound || read.empty()) return;
    // The recorder also numbers what it could not write, and what a window let go.
    if (chunk->sequence != expected) {
      if (!windowed && !gap_told) damaged("facts are missing before byte " + std::to_string(chunk->offset));
      if (!windowed) replace_lost_symbols();
      begin_gap();
    }
    gap_told = false;
    expected = chunk->sequence + 1;
    for (Record& record : read) take(std::move(record));
  }

  void read_end() {
    ended = true;
    if (!closed) {
      defects.push_back(
          fmt::format("it is cut short: what is intact ends at byte {}, {}", chunks.intact_end(), moment()));
    } else if (chunks.offset() != chunks.intact_end()) {
      defects.push_back(fmt::format("what follows byte {} is cut short or damaged, {}", chunks.intact_end(), moment()));
    }
  }

  std::string name;
  record::ChunkReader chunks;
  std::optional<Chunk> chunk;  // The next to be taken in.
  Opening opening;
  std::uint64_t model_chunks = 0;
  std::uint64_t outline_chunks = 0;
  std::string model;
  std::optional<record::Outline> outline;
  record::SymbolTable symbols;
  std::deque<Record> records;
  std::uint64_t expected = 0;
  std::uint64_t latest = 0;
  std::uint32_t gaps = 0;
  std::uint32_t last_lost = 0;
  bool windowed = false;
  bool gap_told = false;  // There has been damage since the last records.
  bool lacks_symbols = false;
  bool closed = false;
  bool ended = false;
  std::vector<std::string> defects;
  std::size_t defect_count = 0;
};

Playback::Playback(int descriptor, std::string name) : parts_(std::make_unique<Parts>(descriptor, std::move(name))) {
  parts_->read_opening();
  parts_->read_preamble();
}

Playback::~Playback() = default;

const Opening& Playback::opening() const { return parts_->opening; }
const Symbols& Playback::symbols() const { return parts_->symbols; }
bool Playback::lacks_symbols() const { return parts_->lacks_symbols; }
std::string Playback::take_model() { return std::exchange(parts_->model, {}); }
const GoBinary& Playback::binary() { return parts_->whole_outline().binary(); }
CodeMatch Playback::match(std::span<const std::uint8_t> fingerprint) {
  return parts_->whole_outline().match(fingerprint);
}
std::vector<std::string> Playback::take_defects() { return std::exchange(parts_->defects, {}); }

std::optional<Record> Playback::next() {
  Parts& parts = *parts_;
  while (parts.records.empty() && !parts.ended) {
    if (!parts.chunk) parts.chunk = parts.chunks.next();
    parts.chunk ? parts.read_facts() : parts.read_end();
    parts.chunk.reset();
  }
  if (parts.records.empty()) return std::nullopt;
  Record record = std::move(parts.records.front());
  parts.records.pop_front();
  return record;
}

}  // namespace chanwatch
