#pragma once

#include <cstdint>
#include <map>
#include <set>
#include <vector>

namespace chanwatch {

// The items of `work` and all that they lead to. `expand(item, work)` sees each once, and adds its successors.
template <typename Item, typename Expand>
std::set<Item> reachable_from(std::vector<Item> work, Expand expand) {
  std::set<Item> found;
  while (!work.empty()) {
    const Item item = work.back();
    work.pop_back();
    if (found.insert(item).second) {
      expand(item, work);
    }
  }
  return found;
}

// Numbers keys from 0, in the order in which they are first met. A reference to a key outlives additions.
template <typename Key>
class Numbering {
 public:
  std::uint32_t number_of(Key key) {
    const auto [known, added] = numbers_.try_emplace(std::move(key), keys_.size());
    if (added) {
      keys_.push_back(&known->first);
    }
    return known->second;
  }
  const Key& operator[](std::size_t number) const { return *keys_[number]; }
  std::size_t size() const { return keys_.size(); }

 private:
  std::map<Key, std::uint32_t> numbers_;
  std::vector<const Key*> keys_;
};

}  // namespace chanwatch
