#pragma once

#include <deque>

#include "base/descriptor.hpp"
#include "collector/fingerprint/fingerprint.hpp"
#include "collector/fingerprint/function_code.hpp"
#include "collector/recording/chunk.hpp"

// The outline of an executable is what it takes to tell, with the executable gone, whether a model is of that program:
// a digest of each function, and the loaded file without its private ranges (see redaction.hpp).
namespace chanwatch::record {

inline constexpr std::uint64_t largest_image = 1 << 30;

struct PackedOutline {
  std::uint64_t image_size = 0;
  std::uint64_t segments_digest = 0;
  std::vector<PackedChunk> chunks;
};

PackedOutline pack_outline(const GoBinary& binary);  // Throws Error.

class Outline {
 public:
  Outline(std::string name, std::uint64_t image_size, std::uint64_t segments_digest);

  // These throw Malformed or kj::Exception.
  void read(wire::ImagePiece::Reader in);
  void read(wire::Code::Reader in);

  // Once all is read. They throw Error.
  const GoBinary& binary();
  CodeMatch match(std::span<const std::uint8_t> fingerprint);

 private:
  std::string name_;
  std::uint64_t image_size_;
  std::uint64_t segments_digest_;
  Descriptor image_;
  std::unique_ptr<GoBinary> binary_;
  std::deque<std::string> files_;
  std::vector<fingerprint::FunctionCode> functions_;
  std::vector<std::uint32_t> indices_;  // Of those, in the binary's function table.
  std::uint64_t code_bytes_ = 0;
};

}  // namespace chanwatch::record
