#include "static/alias/sparse_set.hpp"

#include <algorithm>

namespace chanwatch::alias {

// Sets of like size want the very next word; a small set against a large one wants a search.
SparseSet::Cursor SparseSet::seek(Cursor from, std::uint32_t index) const {
  for (int step = 0; step < 4; ++step, ++from) {
    if (from == words_.end() || from->index >= index) {
      return from;
    }
  }
  return std::ranges::lower_bound(from, words_.end(), index, {}, &Word::index);
}

bool SparseSet::contains(std::uint32_t member) const {
  const auto found = seek(words_.begin(), member / 64);
  return found != words_.end() && found->index == member / 64 && (found->bits >> (member % 64) & 1) != 0;
}

void SparseSet::unite(const SparseSet& other) {
  std::size_t missing = 0;
  auto at = words_.cbegin();
  for (const Word& word : other.words_) {
    at = seek(at, word.index);
    if (at != words_.end() && at->index == word.index) {
      words_[at - words_.cbegin()].bits |= word.bits;
    } else {
      ++missing;
    }
  }
  // Merge from the back, in place.
  std::size_t mine = words_.size();
  words_.resize(mine + missing);
  for (auto theirs = other.words_.rbegin(); missing > 0;) {
    if (mine > 0 && words_[mine - 1].index >= theirs->index) {
      theirs += words_[mine - 1].index == theirs->index ? 1 : 0;
      --mine;
      words_[mine + missing] = words_[mine];
    } else {
      --missing;
      words_[mine + missing] = *theirs++;
    }
  }
}

SparseSet SparseSet::without(const SparseSet& other) const {
  SparseSet rest;
  auto at = other.words_.begin();
  for (Word word : words_) {
    at = other.seek(at, word.index);
    if (at != other.words_.end() && at->index == word.index) {
      word.bits &= ~at->bits;
    }
    if (word.bits != 0) {
      rest.words_.push_back(word);
    }
  }
  return rest;
}

}  // namespace chanwatch::alias
