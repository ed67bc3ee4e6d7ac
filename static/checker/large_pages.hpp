#pragma once

#include <sys/mman.h>

#include <cstdlib>
#include <new>
#include <vector>

namespace chanwatch::checker {

// Asks for huge pages for large arrays. A search reads its own at random, and would mostly wait for page tables.
template <typename Item>
struct LargePages {
  using value_type = Item;
  static constexpr std::size_t page = 2 << 20;

  LargePages() = default;
  template <typename Other>
  explicit LargePages(LargePages<Other>) {}

  Item* allocate(std::size_t count) {
    const std::size_t bytes = count * sizeof(Item);
    void* memory = bytes < page ? std::malloc(bytes) : std::aligned_alloc(page, (bytes + page - 1) / page * page);
    if (memory == nullptr) {
      throw std::bad_alloc();
    }
    if (bytes >= page) {
      madvise(memory, bytes, MADV_HUGEPAGE);
    }
    return static_cast<Item*>(memory);
  }
  void deallocate(Item* items, std::size_t) { std::free(items); }
  bool operator==(const LargePages&) const = default;
};

template <typename Item>
using LargeVector = std::vector<Item, LargePages<Item>>;

}  // namespace chanwatch::checker
