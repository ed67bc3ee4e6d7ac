#include "collector/recording/chunk.hpp"

#include <fmt/core.h>
#include <xxhash.h>
#include <zstd.h>

#include "base/error.hpp"

namespace chanwatch::record {
namespace {

constexpr int compression_level = 1;  // Its time comes out of the budget.

}  // namespace

std::uint64_t ChunkHeader::own_checksum() const { return XXH3_64bits(this, offsetof(ChunkHeader, header_checksum)); }

ChunkHeader PackedChunk::header(std::uint64_t sequence) const {
  ChunkHeader made{.sequence = sequence,
                   .stored_size = static_cast<std::uint32_t>(stored.size()),
                   .plain_size = plain_size,
                   .checksum = XXH3_64bits(stored.data(), stored.size())};
  made.header_checksum = made.own_checksum();
  return made;
}

PackedChunk pack(std::string_view message) {
  std::string room(ZSTD_compressBound(message.size()), '\0');
  const std::size_t size = ZSTD_compress(room.data(), room.size(), message.data(), message.size(), compression_level);
  if (ZSTD_isError(size) != 0) throw Error(fmt::format("cannot compress a record: {}", ZSTD_getErrorName(size)));
  return {room.substr(0, size), static_cast<std::uint32_t>(message.size())};
}

PackedChunk pack(capnp::MessageBuilder& message) {
  const std::size_t size = capnp::computeSerializedSizeInWords(message) * sizeof(capnp::word);
  if (ZSTD_compressBound(size) > largest_chunk) {
    throw Error(fmt::format("a record takes {} MiB, and a trace allows {}", size >> 20, largest_chunk >> 20));
  }
  const kj::Array<capnp::word> flat = capnp::messageToFlatArray(message);
  return pack({flat.asChars().begin(), size});
}

}  // namespace chanwatch::record
