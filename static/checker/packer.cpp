#include "static/checker/packer.hpp"

#include <algorithm>

namespace chanwatch::checker {
namespace {

constexpr std::uint32_t no_holder = ~std::uint32_t{0};
constexpr std::uint8_t has_tallies = 0x80;
constexpr std::size_t longest_number = 5;

void put(std::uint8_t*& out, std::uint32_t number) {
  for (; number >= 0x80; number >>= 7) [[unlikely]] {
    *out++ = number | 0x80;
  }
  *out++ = number;
}

std::uint32_t take_number(const std::uint8_t*& in) {
  std::uint32_t number = 0;
  for (int shift = 0;; shift += 7) {
    number |= static_cast<std::uint32_t>(*in & 0x7f) << shift;
    if (*in++ < 0x80) {
      return number;
    }
  }
}

// What being held in this slot adds to an object's colour.
constexpr std::uint64_t tint(std::uint64_t holder, int slot) { return std::rotl(holder, 7 * slot + 1) + slot / 64; }

}  // namespace

void Packer::colour(const State& state, bool skip_garbage) {
  holders_.resize(std::max(holders_.size(), state.slots.size()));
  bool nested = false;
  for (std::size_t object = 0; object < state.objects.size(); ++object) {
    object_colour_[object] = state.objects[object].shape->hash;
    first_holder_[object] = no_holder;
    nested |= state.objects[object].shape->slots != 0;
  }
  for (std::size_t object = 0; nested && object < state.objects.size(); ++object) {
    if (skip_garbage && place_[object] == nowhere) {
      continue;
    }
    const Node node = state.objects[object];
    int slot = 0;
    for (const ObjectIndex held : state.slots_of(node)) {
      object_colour_[held] += tint(node.shape->hash, slot);
      object_colour_[object] += mix(state.objects[held].shape->hash, ++slot);
    }
  }
  std::uint32_t count = 0;
  for_each_member(present_, [&](std::uint32_t goroutine) {
    const Node node = state.goroutines[goroutine];
    const std::uint64_t hash = node.shape->hash;
    std::uint16_t slot = 0;
    for (const ObjectIndex held : state.slots_of(node)) {
      object_colour_[held] += tint(hash, slot);
      holders_[count] = {first_holder_[held], slot++, static_cast<std::uint8_t>(goroutine)};
      first_holder_[held] = count++;
    }
  });
  for_each_member(present_, [&](std::uint32_t goroutine) {
    const Node node = state.goroutines[goroutine];
    std::uint64_t colour = node.shape->hash;
    for (const ObjectIndex held : state.slots_of(node)) {
      colour = mix(colour, object_colour_[held]);
    }
    goroutine_colour_[goroutine] = colour;
  });
}

// Lets each goroutine's colour see one link further.
void Packer::refine(const State& state) {
  for_each_member(present_, [&](std::uint32_t goroutine) {
    int slot = 0;
    for (const ObjectIndex held : state.slots_of(state.goroutines[goroutine])) {
      object_colour_[held] += tint(goroutine_colour_[goroutine], slot++);
    }
  });
  for_each_member(present_, [&](std::uint32_t goroutine) {
    for (const ObjectIndex held : state.slots_of(state.goroutines[goroutine])) {
      goroutine_colour_[goroutine] = mix(goroutine_colour_[goroutine], object_colour_[held]);
    }
  });
}

std::uint32_t Packer::first_of(const State& state, GoroutineSet candidates) {
  while (true) {
    std::uint64_t least = ~std::uint64_t{0};
    for_each_member(candidates, [&](std::uint32_t each) { least = std::min(least, goroutine_colour_[each]); });
    GoroutineSet tied = 0;
    for_each_member(candidates,
                    [&](std::uint32_t each) { tied |= GoroutineSet{goroutine_colour_[each] == least} << each; });
    const std::uint32_t first = std::countr_zero(tied);
    if (tied == only(first) || refinements_left_ == 0 || state.goroutines[first].shape->slots == 0) {
      return first;
    }
    --refinements_left_;
    refine(state);
    candidates = tied;
  }
}

inline void Packer::place_slots(const State& state, Node node) {
  for (const ObjectIndex held : state.slots_of(node)) {
    if (place_[held] == nowhere) {
      place_[held] = object_count_;
      object_order_[object_count_++] = held;
    }
  }
}

inline void Packer::place_goroutine(const State& state, std::uint32_t goroutine) {
  unplaced_ &= ~only(goroutine);
  goroutine_order_[goroutine_count_++] = goroutine;
  place_slots(state, state.goroutines[goroutine]);
}

inline void Packer::place_holders(const State& state, ObjectIndex object) {
  // A key is a colour whose low bits are replaced by the goroutine.
  std::array<std::uint64_t, most_goroutines> keys;
  std::size_t count = 0;
  for (std::uint32_t next = first_holder_[object]; next != no_holder; next = holders_[next].next) {
    const Holder holder = holders_[next];
    if ((unplaced_ & only(holder.goroutine)) != 0) {
      const std::uint64_t key =
          (goroutine_colour_[holder.goroutine] + holder.slot) * most_goroutines + holder.goroutine;
      std::size_t at = count++;
      for (; at > 0 && keys[at - 1] > key; --at) {
        keys[at] = keys[at - 1];
      }
      keys[at] = key;
    }
  }
  for (std::size_t i = 0; i < count; ++i) {
    place_goroutine(state, keys[i] % most_goroutines);
  }
}

// Walks outward from the shared record, and then from the least goroutine that is left.
void Packer::order(const State& state) {
  std::fill_n(place_.begin(), state.objects.size(), nowhere);
  place_[shared_record] = object_order_[0] = 0;
  object_count_ = 1;
  goroutine_count_ = 0;
  unplaced_ = present_;
  refinements_left_ = 2;
  for (std::uint32_t next = 0; next < object_count_ || unplaced_ != 0;) {
    if (next == object_count_) {
      place_goroutine(state, symmetry_ ? first_of(state, unplaced_) : std::countr_zero(unplaced_));
      continue;
    }
    const ObjectIndex object = object_order_[next++];
    place_slots(state, state.objects[object]);
    if (symmetry_) {
      place_holders(state, object);
    }
  }
}

Bytes Packer::pack(const State& state) {
  present_ = 0;
  for (std::size_t goroutine = 0; goroutine < state.goroutines.size(); ++goroutine) {
    present_ |= state.goroutines[goroutine].shape != nullptr ? only(goroutine) : 0;
  }
  if (symmetry_) {
    colour(state, false);
  }
  order(state);
  if (symmetry_ && left_garbage(state)) {
    colour(state, true);
    order(state);
  }

  const std::size_t numbers = 3 + state.tallies.size() + goroutine_count_ + object_count_ + state.slots.size();
  bytes_.resize(std::max(bytes_.size(), numbers * longest_number));
  std::uint8_t* out = bytes_.data();
  *out++ = state.flags | (state.tallies.empty() ? 0 : has_tallies);
  if (!state.tallies.empty()) {
    put(out, state.tallies.size());
    out = std::ranges::copy(state.tallies, out).out;
  }
  *out++ = goroutine_count_;
  const ObjectIndex* const slots = state.slots.data();
  const auto put_node = [&](Node node) {
    const std::uint32_t end = node.first_slot + node.shape->slots;
    put(out, node.shape->id);
    for (std::uint32_t slot = node.first_slot; slot < end; ++slot) {
      put(out, place_[slots[slot]]);
    }
  };
  for (std::uint32_t i = 0; i < goroutine_count_; ++i) {
    put_node(state.goroutines[goroutine_order_[i]]);
  }
  for (std::uint32_t i = 0; i < object_count_; ++i) {
    put_node(state.objects[object_order_[i]]);
  }
  return {bytes_.data(), out};
}

ObjectIndex Packer::place_of_goroutine(std::size_t goroutine) const {
  const auto placed = std::span(goroutine_order_).first(goroutine_count_);
  const auto place = std::ranges::find(placed, goroutine);
  return place == placed.end() ? nowhere : place - placed.begin();
}

void unpack(Bytes bytes, const Tables& tables, State& state) {
  const std::uint8_t* in = bytes.data();
  state.flags = flags_of(bytes);
  const std::uint32_t tallies = (*in++ & has_tallies) != 0 ? take_number(in) : 0;
  state.tallies.assign(in, in + tallies);
  in += tallies;
  state.goroutines.resize(*in++);
  state.objects.clear();
  state.slots.clear();
  const auto take_node = [&] {
    const Node node{&tables.shape(take_number(in)), static_cast<std::uint32_t>(state.slots.size())};
    for (std::uint32_t slot = 0; slot < node.shape->slots; ++slot) {
      state.slots.push_back(take_number(in));
    }
    return node;
  };
  std::ranges::generate(state.goroutines, take_node);
  while (in != bytes.data() + bytes.size()) {
    state.objects.push_back(take_node());
  }
}

}  // namespace chanwatch::checker
