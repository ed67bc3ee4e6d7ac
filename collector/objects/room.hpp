#pragma once

#include <spdlog/spdlog.h>

#include <algorithm>
#include <cstdint>
#include <source_location>

namespace chanwatch::objects {

// The memory that a graph may still take. Once it has run out, or any other limit is passed, there is no graph.
class Room {
 public:
  explicit Room(std::uint64_t bytes) : left_(bytes) {}

  bool take(std::uint64_t bytes, std::source_location where = std::source_location::current()) {
    require(bytes <= left_, where);
    left_ -= std::min(left_, bytes);
    return ok_;
  }
  bool require(bool condition, std::source_location where = std::source_location::current()) {
    if (!condition && std::exchange(ok_, false)) [[unlikely]] {
      spdlog::debug("no graph of objects: a limit was passed in {}", where.function_name());
    }
    return ok_;
  }
  bool ok() const { return ok_; }

 private:
  std::uint64_t left_;
  bool ok_ = true;
};

}  // namespace chanwatch::objects
