#pragma once

#include <absl/container/flat_hash_map.h>

#include <cstdint>

namespace chanwatch {

// A bounded table that forgets the half that was used longer ago.
template <typename Key, typename Value>
class Generations {
 public:
  explicit Generations(std::size_t generation_size) : generation_size_(generation_size) {}

  Value& use(Key key, Value fresh = {}) {
    if (const auto entry = recent_.find(key); entry != recent_.end()) {
      return entry->second;
    }
    if (const auto entry = older_.find(key); entry != older_.end()) {
      fresh = std::move(entry->second);
    }
    if (recent_.size() >= generation_size_) {
      older_.swap(recent_);
      recent_.erase(recent_.begin(), recent_.end());  // Unlike clear, it keeps the memory.
    }
    return recent_.emplace(key, std::move(fresh)).first->second;
  }

  const Value* find(Key key) const {
    for (const auto* generation : {&recent_, &older_}) {
      if (const auto entry = generation->find(key); entry != generation->end()) {
        return &entry->second;
      }
    }
    return nullptr;
  }

  template <typename Visit>
  void for_each(Visit visit) const {
    for (const auto& [key, value] : recent_) {
      visit(key, value);
    }
    for (const auto& [key, value] : older_) {
      if (!recent_.contains(key)) {
        visit(key, value);
      }
    }
  }

  std::size_t size() const { return recent_.size() + older_.size(); }

 private:
  std::size_t generation_size_;
  absl::flat_hash_map<Key, Value> recent_;
  absl::flat_hash_map<Key, Value> older_;
};

}  // namespace chanwatch
