#pragma once

#include <absl/container/flat_hash_map.h>
#include <absl/types/span.h>

#include <atomic>
#include <deque>
#include <memory>
#include <mutex>
#include <new>
#include <vector>

#include "static/ltl/program/word.hpp"

namespace chanwatch::data {

// Numbers things by their content, from one, so that a state needs only the number. Any thread may use it. The numbers
// depend on the threads' timing, so nothing may depend on their order.
template <typename Item>
class Pool {
 public:
  const Item& operator[](Word id) const { return *chunks_[id >> chunk_bits][id & (chunk_size - 1)]; }

  // `complete` fills in an item that is new, and returns how many bytes that took.
  template <typename Complete>
  const Item& intern(const std::vector<Word>& key, Complete complete) {
    const std::scoped_lock lock(mutex_);
    if (const auto known = by_key_.find(absl::MakeConstSpan(key)); known != by_key_.end()) {
      return *known->second;
    }
    const std::size_t id = items_.size() + 1;
    auto& chunk = chunks_.at(id >> chunk_bits);
    if (chunk == nullptr) {
      chunk = std::make_unique_for_overwrite<const Item*[]>(chunk_size);
    }
    Item& item = items_.emplace_back();
    item.id = static_cast<Word>(id);
    item.key = key;
    bytes_ += complete(item) + key.size() * sizeof(Word) + sizeof(Item) + bytes_to_find_one;
    by_key_.emplace(absl::MakeConstSpan(item.key), &item);
    return *(chunk[id & (chunk_size - 1)] = &item);
  }

  std::size_t bytes() const { return bytes_; }

 private:
  static constexpr int chunk_bits = 15;
  static constexpr std::size_t chunk_size = std::size_t{1} << chunk_bits;
  static constexpr std::size_t bytes_to_find_one = 80;

  std::vector<std::unique_ptr<const Item*[]>> chunks_{chunk_size};
  std::deque<Item> items_;
  absl::flat_hash_map<absl::Span<const Word>, const Item*> by_key_;
  std::mutex mutex_;
  std::atomic<std::size_t> bytes_ = 0;
};

}  // namespace chanwatch::data
