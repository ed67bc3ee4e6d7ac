#pragma once

#include <algorithm>
#include <cstdint>

namespace chanwatch::objects {

// The memory that a graph may still take. Once it has run out, or any other limit is passed, there is no graph.
class Room {
 public:
  explicit Room(std::uint64_t bytes) : left_(bytes) {}

  bool take(std::uint64_t bytes) {
    require(bytes <= left_);
    left_ -= std::min(left_, bytes);
    return ok_;
  }
  bool require(bool condition) { return ok_ = ok_ && condition; }
  bool ok() const { return ok_; }

 private:
  std::uint64_t left_;
  bool ok_ = true;
};

}  // namespace chanwatch::objects
