#pragma once

#include <array>
#include <cstdint>
#include <string>
#include <string_view>

#include "collector/recording/schema.hpp"

// A trace is a file header and chunks. A chunk is a header and one Cap'n Proto message in a zstd frame. Both headers
// are zstd's skippable frames, so `zstd -d` gives the bare messages. Numbers are little-endian.
namespace chanwatch::record {

inline constexpr std::uint32_t format_version = 1;
inline constexpr std::uint32_t largest_chunk = 64 << 20;  // Before compression, and after.

struct FileHeader {
  std::uint32_t frame = 0x184d2a5b;
  std::uint32_t frame_size = 16;
  std::array<char, 12> magic{'c', 'h', 'a', 'n', 'w', 'a', 't', 'c', 'h', '-', 't', '\n'};
  std::uint32_t version = format_version;
};

struct ChunkHeader {
  std::uint32_t frame = 0x184d2a5c;
  std::uint32_t frame_size = 32;
  std::uint64_t sequence = 0;  // From 0. A flight recorder skips the numbers of what it let go.
  std::uint32_t stored_size = 0;
  std::uint32_t plain_size = 0;
  std::uint64_t checksum = 0;         // XXH3 of the stored bytes.
  std::uint64_t header_checksum = 0;  // Of the fields above, so a reader can find its place again after damage.

  std::uint64_t own_checksum() const;
};

template <typename Header>
std::string_view bytes_of(const Header& header) {
  return {reinterpret_cast<const char*>(&header), sizeof header};
}

// A compressed message, which gets its number when it is written.
struct PackedChunk {
  std::string stored;
  std::uint32_t plain_size = 0;

  ChunkHeader header(std::uint64_t sequence) const;
};

PackedChunk pack(std::string_view message);
PackedChunk pack(capnp::MessageBuilder& message);  // Throws Error if it is too large.

}  // namespace chanwatch::record
