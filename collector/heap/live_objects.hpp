#pragma once

#include "collector/heap/image.hpp"

namespace chanwatch {

// The objects that some roots lead to. Every word that falls within an object is taken for a pointer to it.
struct LiveObjects {
  LiveObjects(const HeapImage& image, std::span<const Words> roots);

  BigVector<std::uint8_t> reached;  // By object.
  std::uint64_t bytes = 0;          // Two threads that meet at an object may both count it.
};

}  // namespace chanwatch
