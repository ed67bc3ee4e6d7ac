#pragma once

#include <bit>
#include <cstdint>
#include <vector>

namespace chanwatch::alias {

// A set of integers as the sorted non-zero words of a bitmap.
class SparseSet {
 public:
  SparseSet() = default;
  explicit SparseSet(std::uint32_t member) : words_{{member / 64, std::uint64_t{1} << (member % 64)}} {}

  bool empty() const { return words_.empty(); }
  std::size_t words() const { return words_.size(); }
  bool contains(std::uint32_t member) const;

  void unite(const SparseSet& other);
  SparseSet without(const SparseSet& other) const;

  template <typename Visit>
  void for_each(Visit visit) const {
    for (const Word& word : words_) {
      for (std::uint64_t bits = word.bits; bits != 0; bits &= bits - 1) {
        visit(word.index * 64 + static_cast<std::uint32_t>(std::countr_zero(bits)));
      }
    }
  }

 private:
  struct Word {
    std::uint32_t index;
    std::uint64_t bits;
  };
  using Cursor = std::vector<Word>::const_iterator;

  Cursor seek(Cursor from, std::uint32_t index) const;

  std::vector<Word> words_;
};

}  // namespace chanwatch::alias
