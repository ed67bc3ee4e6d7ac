#pragma once

#include <vector>

#include "base/strong_types.hpp"
#include "collector/binary/bytes.hpp"

namespace chanwatch {

// An instruction, reduced to what a digest of its function needs.
struct ReducedInstruction {
  enum class Kind : std::uint8_t { kPlain, kBranch, kData, kThreadLocal };

  Kind kind = Kind::kPlain;
  std::uint8_t length = 0;
  std::uint8_t displacement_at = 0;
  bool takes_address = false;
  bool jumps_indirectly = false;
  bool loads_tls_offset = false;  // It may, if a thread-local access follows.
  std::uint32_t offset = 0;
  std::uint32_t mnemonic = 0;
  std::uint64_t target = 0;  // A link-time address, of code or of data.
};

// Leaves out what linking may add: padding, and the instruction with which a PIE finds the current goroutine.
std::vector<ReducedInstruction> reduce_code(bytes::Span code, Pc entry);

}  // namespace chanwatch
