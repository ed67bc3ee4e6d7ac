#include "collector/record/trace_writer.hpp"

#include "collector/record/codec.hpp"
#include "collector/record/outline.hpp"
#include "report/error.hpp"

namespace chanwatch::record {
namespace {

constexpr std::size_t model_piece_size = 1 << 20;
constexpr std::size_t symbols_in_a_chunk = 1 << 14;

std::vector<PackedChunk> pack_model(std::string_view model) {
  std::vector<PackedChunk> chunks;
  for (std::size_t at = 0; at < model.size(); at += model_piece_size) {
    const std::string_view piece = model.substr(at, model_piece_size);
    capnp::MallocMessageBuilder message;
    message.initRoot<wire::Chunk>().setModel(kj::arrayPtr(piece.data(), piece.size()).asBytes());
    chunks.push_back(pack(message));
  }
  return chunks;
}

}  // namespace

TraceWriter::TraceWriter(TraceFile file, const Opening& opening, const GoBinary& binary, std::string_view model,
                         std::size_t window)
    : file_(std::move(file)), symbols_(binary), window_size_(window) {
  std::vector<PackedChunk> model_chunks = pack_model(model);
  PackedOutline outline = pack_outline(binary);
  capnp::MallocMessageBuilder message;
  wire::Opening::Builder out = message.initRoot<wire::Chunk>().initOpening();
  write_opening(out, opening);
  out.setWindowed(window > 0);
  out.setModelChunks(model_chunks.size());
  out.setOutlineChunks(outline.chunks.size());
  out.setImageSize(outline.image_size);
  out.setSegmentsDigest(outline.segments_digest);
  preamble_.push_back({pack(message), sequence_++});
  for (std::vector<PackedChunk>* part : {&model_chunks, &outline.chunks}) {
    for (PackedChunk& chunk : *part) preamble_.push_back({std::move(chunk), sequence_++});
  }
  if (window_size_ == 0) file_.open();
}

PackedChunk TraceWriter::pack_facts(std::span<const Record> records, std::span<const Pc> pcs) const {
  capnp::MallocMessageBuilder message;
  wire::Facts::Builder out = message.initRoot<wire::Chunk>().initFacts();
  symbols_.write(out, pcs);
  auto list = out.initRecords(records.size());
  for (unsigned index = 0; index < records.size(); ++index) write_record(list[index], records[index]);
  return pack(message);
}

void TraceWriter::write_preamble(const std::stop_token& stop) {
  if (!file_.is_open()) file_.open_beside();
  if (!begun_) file_.write(bytes_of(FileHeader{}), stop);
  begun_ = true;
  for (; !preamble_.empty(); preamble_.pop_front()) {
    file_.write(preamble_.front().chunk, preamble_.front().sequence, stop);
  }
}

void TraceWriter::add(std::span<const Record> records, const std::stop_token& stop) {
  const std::uint64_t sequence = sequence_++;
  const std::vector<Pc> pcs = symbols_.take_new(records);
  if (window_size_ > 0) {
    unwritten_symbols_.insert(unwritten_symbols_.end(), pcs.begin(), pcs.end());
    window_.push_back({pack_facts(records, {}), sequence});
    window_bytes_ += sizeof(ChunkHeader) + window_.back().chunk.stored.size();
    // The newest stays whatever its size, as it may be the look that proves a finding.
    for (; window_bytes_ > window_size_ && window_.size() > 1; window_.pop_front()) {
      window_bytes_ -= sizeof(ChunkHeader) + window_.front().chunk.stored.size();
    }
    return;
  }
  try {
    write_preamble(stop);
    file_.write(pack_facts(records, pcs), sequence, stop);
  } catch (const Error&) {
    symbols_.forget();
    throw;
  }
}

// A chunk with no records has no place in the sequence.
void TraceWriter::write_symbols(const std::stop_token& stop) {
  while (!unwritten_symbols_.empty()) {
    const auto last = std::span(unwritten_symbols_).last(std::min(symbols_in_a_chunk, unwritten_symbols_.size()));
    file_.write(pack_facts({}, last), sequence_, stop);
    unwritten_symbols_.resize(unwritten_symbols_.size() - last.size());
  }
}

void TraceWriter::write_window(const std::stop_token& stop) {
  write_preamble(stop);
  write_symbols(stop);
  for (; !window_.empty(); window_.pop_front()) {
    file_.write(window_.front().chunk, window_.front().sequence, stop);
    window_bytes_ -= sizeof(ChunkHeader) + window_.front().chunk.stored.size();
  }
}

void TraceWriter::close(const Closing& closing, const std::stop_token& stop) {
  if (!file_.is_open()) return;
  const Record record = closing;
  const std::uint64_t sequence = sequence_++;
  write_preamble(stop);
  file_.write(pack_facts({&record, 1}, {}), sequence, stop);
}

}  // namespace chanwatch::record
