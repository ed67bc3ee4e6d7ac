#include "static/checker/graph.hpp"

#define XXH_INLINE_ALL
#include <xxhash.h>

#include <algorithm>
#include <array>

namespace chanwatch::checker {

Graph::Graph() : table_(64) {
  allocate(1);  // So that no place is zero.
}

std::uint64_t Graph::hash_of(Bytes state) { return XXH3_64bits(state.data(), state.size()); }

Graph::Place Graph::allocate(std::size_t words) {
  if (block_used_ + words > block_size_) {
    block_size_ = std::max(words, std::clamp<std::size_t>(allocated_ / 4, 1 << 10, 1 << 20));
    std::unique_ptr<std::uint32_t[], FreeBlock> block(LargePages<std::uint32_t>().allocate(block_size_));
    blocks_.push_back(std::move(block));
    block_used_ = 0;
    allocated_ += block_size_;
  }
  return (blocks_.size() - 1) << offset_bits | std::exchange(block_used_, block_used_ + words);
}

StateId Graph::find(Bytes state, std::uint64_t hash) const {
  const std::size_t mask = table_.size() - 1;
  for (std::size_t slot = hash & mask; table_[slot] != 0; slot = (slot + 1) & mask) {
    if ((table_[slot] ^ hash) >> place_bits == 0) {
      const Place place = table_[slot] & ((Place{1} << place_bits) - 1);
      const Bytes known = bytes_at(place);
      if (known.size() == state.size() && std::memcmp(known.data(), state.data(), state.size()) == 0) {
        return *at(place);
      }
    }
  }
  return no_state;
}

void Graph::enter(Place place, std::uint64_t hash) {
  const std::size_t mask = table_.size() - 1;
  std::size_t slot = hash & mask;
  while (table_[slot] != 0) {
    slot = (slot + 1) & mask;
  }
  table_[slot] = hash >> place_bits << place_bits | place;
}

StateId Graph::insert(Bytes state, std::uint64_t hash, StateId parent) {
  if (const StateId known = find(state, hash); known != no_state) {
    return known;
  }
  if (states_.size() * 3 >= table_.size() * 2) {
    const std::size_t doubled = table_.size() * 2;
    table_ = {};
    table_.shrink_to_fit();
    table_.resize(doubled);
    // A few at a time, so that their entries are fetched together.
    std::array<std::uint64_t, 32> hashes{};
    for (std::size_t first = 0; first < states_.size(); first += hashes.size()) {
      const std::size_t count = std::min(hashes.size(), states_.size() - first);
      for (std::size_t i = 0; i < count; ++i) {
        hashes[i] = hash_of(bytes(first + i));
        prefetch(hashes[i]);
      }
      for (std::size_t i = 0; i < count; ++i) {
        enter(states_[first + i].place, hashes[i]);
      }
    }
  }
  const auto id = static_cast<StateId>(states_.size());
  const Place place = allocate(2 + (state.size() + 3) / 4);
  std::uint32_t* words = at(place);
  words[0] = id;
  words[1] = state.size();
  std::memcpy(words + 2, state.data(), state.size());
  if (states_.size() == states_.capacity()) {
    states_.reserve(8 * states_.size());  // What is not used yet costs no memory, and growing means copying.
  }
  states_.push_back({.place = place, .parent = parent});
  enter(place, hash);
  return id;
}

void Graph::set_successors(StateId state, std::span<const StateId> successors, Expansion expansion) {
  StateId* stored = at(allocate(successors.size()));
  std::ranges::copy(successors, stored);
  Record& record = states_[state];
  edges_ += successors.size() - record.successor_count;
  record.successors = stored;
  record.successor_count = successors.size();
  record.expansion = expansion;
}

std::size_t Graph::memory() const {
  return states_.size() * sizeof(Record) + table_.size() * sizeof(table_[0]) + allocated_ * sizeof(std::uint32_t);
}

}  // namespace chanwatch::checker
