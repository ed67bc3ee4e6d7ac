#include "collector/recording/chunk_reader.hpp"

#include <fmt/core.h>
#include <unistd.h>
#include <xxhash.h>
#include <zstd.h>

#include <cstring>
#include <utility>

#include "base/error.hpp"

namespace chanwatch::record {
namespace {

constexpr std::size_t read_size = 1 << 18;
constexpr std::size_t most_visits = 4;  // Of each word of a message, or it points at its own parts over and over.
constexpr const char* name_a_trace = "name a file that --record wrote";

template <typename Header>
Header header_in(std::string_view bytes) {
  Header header;
  bytes.copy(reinterpret_cast<char*>(&header), sizeof header);
  return header;
}

}  // namespace

ChunkReader::ChunkReader(int descriptor, std::string name, OnDamage on_damage)
    : descriptor_(descriptor), name_(std::move(name)), on_damage_(std::move(on_damage)) {
  const std::string_view start = peek(sizeof(FileHeader));
  if (start.starts_with("chanwatch-m")) throw Error(name_ + " is a model, not a trace", name_a_trace);
  if (start.size() < sizeof(FileHeader) || header_in<FileHeader>(start).magic != FileHeader{}.magic) {
    throw Error(name_ + (start.empty() ? " is empty" : " is not a chanwatch trace"), name_a_trace);
  }
  if (const std::uint32_t version = header_in<FileHeader>(start).version; version > format_version || version == 0) {
    throw Error(fmt::format("the trace {} has format version {}, and this chanwatch reads up to {}", name_, version,
                            format_version),
                "upgrade chanwatch");
  }
  skip(sizeof(FileHeader));
  intact_end_ = offset_;
}

std::string_view ChunkReader::peek(std::size_t size) {
  while (buffer_.size() - used_ < size && !ended_) {
    buffer_.erase(0, std::exchange(used_, 0));
    const std::size_t had = buffer_.size();
    buffer_.resize(had + read_size);
    const ssize_t count = ::read(descriptor_, buffer_.data() + had, read_size);
    if (count < 0 && errno != EINTR) throw system_error("cannot read " + name_, name_a_trace);
    buffer_.resize(had + std::max<ssize_t>(count, 0));
    ended_ = count == 0;
  }
  return std::string_view(buffer_).substr(used_, size);
}

void ChunkReader::skip(std::size_t size) {
  used_ += size;
  offset_ += size;
}

std::optional<ChunkHeader> ChunkReader::find_header() {
  const ChunkHeader blank;
  const std::string_view marker = bytes_of(blank).substr(0, offsetof(ChunkHeader, sequence));
  for (std::string_view bytes; (bytes = peek(sizeof blank)).size() == sizeof blank;) {
    const auto header = header_in<ChunkHeader>(bytes);
    if (bytes.starts_with(marker) && header.header_checksum == header.own_checksum()) return header;
    const std::string_view rest = std::string_view(buffer_).substr(used_);
    skip(std::min(rest.find(marker, 1), rest.size() - marker.size()));
  }
  skip(buffer_.size() - used_);
  return std::nullopt;
}

std::optional<wire::Chunk::Reader> ChunkReader::unpack(const ChunkHeader& header, std::string_view stored) {
  if (stored.size() != header.stored_size || XXH3_64bits(stored.data(), stored.size()) != header.checksum ||
      ZSTD_getFrameContentSize(stored.data(), stored.size()) != header.plain_size) {
    return std::nullopt;
  }
  message_ = nullptr;
  const std::size_t size = header.plain_size / sizeof(capnp::word);
  if (words_.size() < size) words_ = kj::heapArray<capnp::word>(size);
  if (ZSTD_decompress(words_.begin(), size * sizeof(capnp::word), stored.data(), stored.size()) != header.plain_size) {
    return std::nullopt;
  }
  try {
    message_ = kj::heap<capnp::FlatArrayMessageReader>(
        words_.slice(0, size), capnp::ReaderOptions{.traversalLimitInWords = most_visits * size});
    return message_->getRoot<wire::Chunk>();
  } catch (const kj::Exception&) {
    return std::nullopt;
  }
}

std::optional<ChunkReader::Chunk> ChunkReader::next() {
  while (const std::optional<ChunkHeader> header = find_header()) {
    const std::uint64_t start = offset_;
    if (const std::uint32_t size = std::max(header->stored_size, header->plain_size); size > largest_chunk) {
      throw Error(fmt::format("the trace {} has a record of {} bytes at byte {}, and the limit is {} MiB", name_, size,
                              start, largest_chunk >> 20),
                  "chanwatch writes none so large; " + std::string(name_a_trace));
    }
    skip(sizeof *header);
    const std::string_view stored = peek(header->stored_size);
    if (const std::optional<wire::Chunk::Reader> content = unpack(*header, stored)) {
      skip(stored.size());
      if (start != intact_end_) on_damage_(intact_end_, start);
      intact_end_ = offset_;
      return Chunk{*content, header->sequence, start};
    }
    // A chunk that a full disk cut short has the next inside it. Headers inside one another must not cost a square.
    rescanned_ += stored.size();
    if (rescanned_ > offset_ + 2 * std::uint64_t{largest_chunk}) skip(stored.size());
  }
  return std::nullopt;
}

}  // namespace chanwatch::record
