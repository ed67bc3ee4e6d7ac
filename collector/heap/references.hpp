#pragma once

#include "collector/heap/copy.hpp"
#include "collector/heap/stack_maps.hpp"

namespace chanwatch {

// The addresses in the heap that each goroutine of a snapshot holds itself: in its stack, its g and its defers.
class References {
 public:
  // Also blanks, in the copy, each g and the records that queue blocked goroutines. The runtime can reach them all,
  // but hands out nothing that it finds through them without waking the goroutine.
  References(HeapCopy& copy, StackMaps& maps, const Snapshot& snapshot);

  Words of(std::size_t goroutine) const {
    return Words(addresses_).first(ends_[goroutine + 1]).subspan(ends_[goroutine]);
  }

 private:
  class Gatherer;

  BigVector<std::uint64_t> addresses_;
  std::vector<std::size_t> ends_{0};
};

}  // namespace chanwatch
