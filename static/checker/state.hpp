#pragma once

#include <bit>
#include <cstdint>
#include <span>
#include <vector>

#include "static/checker/shape.hpp"

namespace chanwatch::checker {

using ObjectIndex = std::uint16_t;
using GoroutineSet = std::uint64_t;

inline constexpr std::size_t most_goroutines = 64;
inline constexpr std::size_t most_objects = 512;
inline constexpr ObjectIndex shared_record = 0;
inline constexpr ObjectIndex nowhere = 0xffff;

constexpr GoroutineSet only(std::size_t goroutine) { return GoroutineSet{1} << goroutine; }

template <typename Visit>
void for_each_member(GoroutineSet set, Visit visit) {
  for (; set != 0; set &= set - 1) {
    visit(static_cast<std::uint32_t>(std::countr_zero(set)));
  }
}

// Once set, a flag stays.
namespace flag {
// A goroutine stands at Exit or panics. It may be slow to, so the others still run, but no wait of theirs is a failure.
inline constexpr std::uint8_t exiting = 1;
inline constexpr std::uint8_t lost = 2;       // Likewise for a goroutine that gave up or met a limit.
inline constexpr std::uint8_t abandoned = 4;  // A waiter was dropped. Only the classic meaning needs to know.
inline constexpr std::uint8_t untracked = 8;  // The bound k took effect, so this may be no state of the system.
}  // namespace flag

struct Node {
  const Shape* shape = nullptr;  // A goroutine that has just ended has none.
  std::uint32_t first_slot = 0;  // In State::slots.
};

// A state of the whole system, unpacked.
struct State {
  std::uint8_t flags = 0;
  std::vector<Node> goroutines;
  std::vector<Node> objects;
  std::vector<ObjectIndex> slots;
  std::vector<std::uint8_t> tallies;  // In a k-bounded search, how often each repeated step has run.

  std::span<const ObjectIndex> slots_of(Node node) const { return {slots.data() + node.first_slot, node.shape->slots}; }

  // A value of the node's shape, as a value of this state.
  Value bind(Node node, Value value) const {
    if (is_reference(value)) {
      return reference(slots[node.first_slot + index_of(value)]);
    }
    return value == shared_value ? reference(shared_record) : value;
  }

  const Shape& shape_of(Value object) const { return *objects[index_of(object)].shape; }
  Value word_of(Value object, std::size_t index) const {
    return bind(objects[index_of(object)], shape_of(object).word(index));
  }
};

}  // namespace chanwatch::checker
