#pragma once

#include <cstdint>
#include <cstring>
#include <memory>
#include <span>
#include <vector>

#include "static/checker/large_pages.hpp"
#include "static/checker/packer.hpp"

namespace chanwatch::checker {

using StateId = std::uint32_t;  // In order of discovery, from the initial state's 0.
inline constexpr StateId no_state = ~StateId{0};

// The states found so far and the edges between them. Any number of threads may read it while none writes.
class Graph {
 public:
  enum class Expansion : std::uint8_t { None, Full, Reduced, Drop };

  Graph();

  static std::uint64_t hash_of(Bytes state);
  void prefetch(std::uint64_t hash) const { __builtin_prefetch(&table_[hash & (table_.size() - 1)]); }
  // Once that has arrived: fetches the state that the entry leads to. GCC would drop a call that only prefetches.
  [[gnu::always_inline]] void prefetch_state(std::uint64_t hash) const {
    if (const std::uint64_t entry = table_[hash & (table_.size() - 1)]; (entry ^ hash) >> place_bits == 0) {
      const std::uint32_t* words = at(entry & ((Place{1} << place_bits) - 1));
      __builtin_prefetch(words);
      __builtin_prefetch(words + 8);
    }
  }
  StateId find(Bytes state, std::uint64_t hash) const;
  StateId insert(Bytes state, std::uint64_t hash, StateId parent);
  void set_successors(StateId state, std::span<const StateId> successors, Expansion expansion);

  std::size_t size() const { return states_.size(); }
  std::uint64_t edges() const { return edges_; }
  Bytes bytes(StateId state) const { return bytes_at(states_[state].place); }
  StateId parent(StateId state) const { return states_[state].parent; }
  Expansion expansion(StateId state) const { return states_[state].expansion; }
  std::span<const StateId> successors(StateId state) const {
    return {states_[state].successors, states_[state].successor_count};
  }
  std::size_t memory() const;

 private:
  // Where a state's id, size and bytes lie: a block, then a word in it. It leaves room for a tag in a table entry.
  using Place = std::uint64_t;
  static constexpr int offset_bits = 22;
  static constexpr int place_bits = 40;

  struct Record {
    const StateId* successors = nullptr;
    Place place : place_bits = 0;
    Expansion expansion : 8 = Expansion::None;
    StateId parent = no_state;
    std::uint32_t successor_count = 0;
  };

  struct FreeBlock {
    void operator()(std::uint32_t* block) const { LargePages<std::uint32_t>().deallocate(block, 0); }
  };

  Place allocate(std::size_t words);
  std::uint32_t* at(Place place) const {
    return blocks_[place >> offset_bits].get() + (place & ((Place{1} << offset_bits) - 1));
  }
  Bytes bytes_at(Place place) const {
    const std::uint32_t* words = at(place);
    return {reinterpret_cast<const std::uint8_t*>(words + 2), words[1]};
  }
  void enter(Place place, std::uint64_t hash);

  LargeVector<Record> states_;
  LargeVector<std::uint64_t> table_;  // Open addressing. An entry is the top of a hash and a place, or zero.
  std::vector<std::unique_ptr<std::uint32_t[], FreeBlock>> blocks_;
  std::size_t block_size_ = 0;  // In words, as are the next two.
  std::size_t block_used_ = 0;
  std::size_t allocated_ = 0;
  std::uint64_t edges_ = 0;
};

}  // namespace chanwatch::checker
