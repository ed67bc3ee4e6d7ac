#pragma once

#include <functional>
#include <memory>
#include <optional>
#include <vector>

#include "collector/recording/chunk.hpp"

namespace chanwatch::record {

// Reads the intact chunks of a trace from a file or a pipe, and passes over the rest.
class ChunkReader {
 public:
  struct Chunk {
    wire::Chunk::Reader content;  // Valid until the next is read. Reading it may throw kj::Exception.
    std::uint64_t sequence = 0;
    std::uint64_t offset = 0;
  };
  using OnDamage = std::function<void(std::uint64_t from, std::uint64_t to)>;  // Offsets in the file.

  // Throws Error unless this is a trace of a version that we know. Messages call it `name`.
  ChunkReader(int descriptor, std::string name, OnDamage on_damage);

  std::optional<Chunk> next();  // Throws Error on a chunk that is too large.

  std::uint64_t intact_end() const { return intact_end_; }  // Where the last intact chunk ends.
  std::uint64_t offset() const { return offset_; }

 private:
  std::string_view peek(std::size_t size);  // Shorter at the end of the input.
  void skip(std::size_t size);
  std::optional<ChunkHeader> find_header();
  std::optional<wire::Chunk::Reader> unpack(const ChunkHeader& header, std::string_view stored);

  int descriptor_;
  std::string name_;
  OnDamage on_damage_;
  std::string buffer_;
  std::size_t used_ = 0;
  bool ended_ = false;
  std::uint64_t offset_ = 0;
  std::uint64_t intact_end_ = 0;
  std::uint64_t rescanned_ = 0;
  kj::Array<capnp::word> words_;
  kj::Own<capnp::FlatArrayMessageReader> message_;
};

}  // namespace chanwatch::record
