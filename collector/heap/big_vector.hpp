#pragma once

#include <sys/mman.h>

#include <cstddef>
#include <new>
#include <vector>

namespace chanwatch {

// Takes memory straight from the kernel, and gives it straight back. Huge pages are not asked for: in a virtual
// machine, the host has often taken the free ones away, and getting them back costs more than they save.
template <typename T>
struct PageAllocator {
  using value_type = T;

  T* allocate(std::size_t count) {
    void* pages = ::mmap(nullptr, count * sizeof(T), PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (pages == MAP_FAILED) throw std::bad_alloc();
    return static_cast<T*>(pages);
  }
  void deallocate(T* pages, std::size_t count) { ::munmap(pages, count * sizeof(T)); }
  void construct(T* /*element*/) {}  // New pages are zero already.

  bool operator==(const PageAllocator&) const = default;
};

// For plain data that is sized like the target's heap. Elements added by resize are zero unless it has ever shrunk.
template <typename T>
using BigVector = std::vector<T, PageAllocator<T>>;

}  // namespace chanwatch
