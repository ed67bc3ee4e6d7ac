#pragma once

#include <xxhash.h>

#include <cstdint>
#include <string>
#include <string_view>

namespace chanwatch::fingerprint {

using Digest = std::uint64_t;

inline Digest digest_of(std::string_view data) { return XXH3_64bits(data.data(), data.size()); }

// Gathers numbers and strings, and hashes them at once.
class Hasher {
 public:
  void add(std::uint64_t value) { buffer_.append(reinterpret_cast<const char*>(&value), sizeof value); }
  void add(std::string_view text) { add(digest_of(text)); }

  Digest digest() const { return digest_of(buffer_); }

 private:
  std::string buffer_;
};

}  // namespace chanwatch::fingerprint
