#pragma once

#include <sys/mman.h>

#include <cstddef>

#include "base/error.hpp"

namespace chanwatch {

// A part of a BPF map, shared with the kernel.
class Mapping {
 public:
  Mapping(int map, std::size_t offset, std::size_t size, int protection)
      : data_(::mmap(nullptr, size, protection, MAP_SHARED, map, static_cast<off_t>(offset))), size_(size) {
    if (data_ == MAP_FAILED) throw system_error("cannot map the probes' buffers", "free some memory");
  }
  Mapping(const Mapping&) = delete;
  Mapping& operator=(const Mapping&) = delete;
  ~Mapping() { ::munmap(data_, size_); }

  template <typename T>
  T* at(std::size_t offset = 0) const {
    return reinterpret_cast<T*>(static_cast<std::byte*>(data_) + offset);
  }

 private:
  void* data_;
  std::size_t size_;
};

}  // namespace chanwatch
