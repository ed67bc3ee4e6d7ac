#include "collector/recording/trace_writer.hpp"

#include "base/error.hpp"
#include "collector/recording/codec.hpp"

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

bool is_consistent_look(const Record& record) {
  const auto* look = std::get_if<Look>(&record);
  return look != nullptr && look->snapshot.consistent;
}

}  // namespace

Preamble::Preamble(const GoBinary& binary, std::string_view model_file)
    : model(pack_model(model_file)), outline(pack_outline(binary)) {}

TraceWriter::TraceWriter(TraceFile file, const Opening& opening, const GoBinary& binary,
                         std::shared_ptr<const Preamble> preamble, std::size_t window)
    : file_(std::move(file)), symbols_(binary), window_size_(window), preamble_(std::move(preamble)) {
  const auto& [model, outline] = *preamble_;
  capnp::MallocMessageBuilder message;
  wire::Opening::Builder out = message.initRoot<wire::Chunk>().initOpening();
  write_opening(out, opening);
  out.setWindowed(window > 0);
  out.setModelChunks(model.size());
  out.setOutlineChunks(outline.chunks.size());
  out.setImageSize(outline.image_size);
  out.setSegmentsDigest(outline.segments_digest);
  opening_ = pack(message);
  sequence_ = 1 + model.size() + outline.chunks.size();
  if (window_size_ == 0) file_.open();
}

PackedChunk TraceWriter::pack_facts(std::span<const Record> records, std::span<const Pc> pcs) const {
  capnp::MallocMessageBuilder message;
  wire::Facts::Builder out = message.initRoot<wire::Chunk>().initFacts();
  symbols_.write(out, pcs);
  auto list = out.initRecords(records.size());
  for (unsigned index = 0; index < records.size(); ++index) write_record(list[index], records[index]);
  if (!fits_in_memory(list.asReader())) throw Error("a look is too large for a trace");
  return pack(message);
}

void TraceWriter::write_preamble(const std::stop_token& stop) {
  if (!file_.is_open()) file_.open_beside();
  if (!begun_) file_.write(bytes_of(FileHeader{}), stop);
  begun_ = true;
  if (preamble_ == nullptr) return;
  std::vector<const PackedChunk*> chunks{&opening_};
  for (const std::vector<PackedChunk>* part : {&preamble_->model, &preamble_->outline.chunks}) {
    for (const PackedChunk& chunk : *part) chunks.push_back(&chunk);
  }
  for (; preamble_written_ < chunks.size(); ++preamble_written_)
    file_.write(*chunks[preamble_written_], preamble_written_, stop);
  preamble_.reset();
}

// The newest chunk and the latest consistent look stay whatever their size, as a proof needs them.
void TraceWriter::shrink_window() {
  while (window_bytes_ > window_size_) {
    const auto oldest = window_.begin() + (window_.front().sequence == last_consistent_ ? 1 : 0);
    if (window_.end() - oldest <= 1) return;
    window_bytes_ -= sizeof(ChunkHeader) + oldest->chunk.stored.size();
    window_.erase(oldest);
  }
}

void TraceWriter::add(std::span<const Record> records, const std::stop_token& stop) {
  const std::uint64_t sequence = sequence_++;
  const std::vector<Pc> pcs = symbols_.take_new(records);
  if (window_size_ > 0) {
    unwritten_symbols_.insert(unwritten_symbols_.end(), pcs.begin(), pcs.end());
    window_.push_back({pack_facts(records, {}), sequence});
    window_bytes_ += sizeof(ChunkHeader) + window_.back().chunk.stored.size();
    if (std::ranges::any_of(records, is_consistent_look)) last_consistent_ = sequence;
    return shrink_window();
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
