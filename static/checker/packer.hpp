#pragma once

#include <array>
#include <span>
#include <vector>

#include "static/checker/state.hpp"
#include "static/checker/tables.hpp"

namespace chanwatch::checker {

using Bytes = std::span<const std::uint8_t>;

// Packs a state into a few bytes for each goroutine and object, and leaves out the objects that nothing holds.
//
// With symmetry on, it orders goroutines and objects by what they are and how they are linked, not by when they were
// made, so states that differ by a renaming nearly always pack alike. A tie that it breaks badly costs a duplicate
// state and nothing else: the bytes always describe the state given.
class Packer {
 public:
  explicit Packer(bool symmetry) : symmetry_(symmetry) {}

  // Valid until the next call, as are the three answers below.
  Bytes pack(const State& state);

  // Where a goroutine or an object went, or `nowhere`.
  ObjectIndex place_of_goroutine(std::size_t goroutine) const;
  ObjectIndex place_of_object(std::size_t object) const { return place_[object]; }
  bool left_garbage(const State& state) const { return object_count_ < state.objects.size(); }

 private:
  struct Holder {
    std::uint32_t next;
    std::uint16_t slot;
    std::uint8_t goroutine;
  };

  void colour(const State& state, bool skip_garbage);
  void refine(const State& state);
  std::uint32_t first_of(const State& state, GoroutineSet candidates);
  void order(const State& state);
  void place_slots(const State& state, Node node);
  void place_goroutine(const State& state, std::uint32_t goroutine);
  void place_holders(const State& state, ObjectIndex object);

  bool symmetry_;
  GoroutineSet present_ = 0;
  GoroutineSet unplaced_ = 0;
  int refinements_left_ = 0;
  std::uint32_t goroutine_count_ = 0;
  std::uint32_t object_count_ = 0;
  std::array<std::uint8_t, most_goroutines> goroutine_order_;
  std::array<std::uint64_t, most_goroutines> goroutine_colour_;
  std::array<ObjectIndex, most_objects> object_order_;
  std::array<ObjectIndex, most_objects> place_;
  std::array<std::uint64_t, most_objects> object_colour_;
  std::array<std::uint32_t, most_objects> first_holder_;
  std::vector<Holder> holders_;
  std::vector<std::uint8_t> bytes_;
};

void unpack(Bytes bytes, const Tables& tables, State& state);

// The flags of a packed state.
inline std::uint8_t flags_of(Bytes bytes) { return bytes[0] & 0x7f; }

}  // namespace chanwatch::checker
