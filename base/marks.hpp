#pragma once

#include <algorithm>
#include <cstdint>
#include <vector>

namespace chanwatch {

// A set of small integers that empties in constant time, for searches that run often over a large graph.
class Marks {
 public:
  explicit Marks(std::size_t size) : stamps_(size) {}

  bool contains(std::size_t member) const { return stamps_[member] == current_; }
  bool insert(std::size_t member) {
    const bool added = !contains(member);
    stamps_[member] = current_;
    return added;
  }
  void clear() {
    if (++current_ == 0) {
      std::ranges::fill(stamps_, 0);
      current_ = 1;
    }
  }

 private:
  std::vector<std::uint16_t> stamps_;
  std::uint16_t current_ = 1;
};

}  // namespace chanwatch
