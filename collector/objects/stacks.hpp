#pragma once

#include <algorithm>
#include <memory>
#include <vector>

#include "collector/heap/copy.hpp"
#include "collector/heap/stack_maps.hpp"
#include "collector/objects/functions.hpp"
#include "collector/objects/room.hpp"

namespace chanwatch::objects {

// Where a goroutine holds a word: the index of a frame, or one of these.
using ListId = std::uint32_t;
inline constexpr ListId every_frame = UINT32_MAX;  // Or the others, if it has no frames.
inline constexpr ListId deferred_list = UINT32_MAX - 1;
inline constexpr ListId other_list = UINT32_MAX - 2;
inline constexpr ListId finalized_list = UINT32_MAX - 3;

// A variable in use whose address is taken, or a frame that counts whole.
struct StackObject {
  Address address;
  Words words;
  bool whole = false;
};

// What each goroutine holds itself, as References finds it, but by frame and with the objects on its stack.
class Stacks {
 public:
  // The g's and the records that queue them must not have been blanked yet.
  Stacks(HeapCopy& copy, StackMaps& maps, const Snapshot& snapshot, Functions& functions, Room& room);

  const std::vector<StackObject>& objects() const { return objects_; }
  bool contains(Address address) const { return owner_of(address) != nullptr; }

  // Calls `found` with the index of each object that contains the address. An argument is in two frames.
  template <typename Found>
  void find(Address address, Found found) const {
    const Extent* owner = owner_of(address);
    if (owner == nullptr || address < copy_.goroutines[owner->goroutine].stack_from) return;
    const Own& own = own_[owner->goroutine];
    const auto slot = static_cast<std::int64_t>((address - copy_.goroutines[owner->goroutine].stack_from) / 8);
    own.layout->for_each_overlap({slot, slot + 1}, [&](std::size_t region) {
      if (const std::uint32_t number = numbers_[own.first_region + region]; number != 0) found(number - 1);
    });
  }

  // Calls `visit` with the words of the goroutine's frames that Go's collector follows.
  template <typename Visit>
  void for_each_pointer(std::size_t goroutine, Visit visit) const {
    for (const StackPlan::Slots slots : own_[goroutine].layout->pointers) {
      std::ranges::for_each(words_in(copy_.goroutines.stack(goroutine), slots), visit);
    }
  }

  // Calls visit(list, word) for all that the goroutine holds, but for registers.
  template <typename Visit>
  void for_each_held(std::size_t goroutine, Visit visit) const {
    const Own& own = own_[goroutine];
    for (const Run& run : own.layout->live) {
      for (const std::uint64_t word : words_in(copy_.goroutines.stack(goroutine), run.slots)) visit(run.list, word);
    }
    for (std::size_t region = 0; region < own.layout->regions.size(); ++region) {
      const std::uint32_t number = numbers_[own.first_region + region];
      if (number == 0) continue;
      const ListId list = own.layout->regions[region].list;
      visit(list, objects_[number - 1].address.value());
      for (const std::uint64_t word : objects_[number - 1].words) visit(list, word);
    }
    for (std::size_t index = own.first_extra; index < own.extras_end; ++index) {
      visit(extras_[index].list, extras_[index].word);
    }
  }

  // The frames that may be using registers. An interrupted frame is always among them.
  const std::vector<ListId>& whole_frames(std::size_t goroutine) const { return own_[goroutine].layout->whole; }

 private:
  class Gatherer;

  struct Run {
    StackPlan::Slots slots;
    ListId list = 0;
  };
  struct Region {
    StackPlan::Slots slots;
    ListId list = 0;
    bool whole = false;
    bool used = false;          // Whether or not anything points into it.
    std::int64_t furthest = 0;  // The greatest end of this and those before it.
  };
  // What the goroutines of one stack have in common.
  struct Layout {
    explicit Layout(const std::vector<FramePlan>& frames, bool unwound);

    template <typename Visit>
    void for_each_overlap(StackPlan::Slots slots, Visit visit) const {
      const auto starts_before = [&](const Region& region) { return region.slots.begin < slots.end; };
      for (std::size_t after = std::ranges::partition_point(regions, starts_before) - regions.begin();
           after > 0 && regions[after - 1].furthest > slots.begin; --after) {
        if (regions[after - 1].slots.end > slots.begin) visit(after - 1);
      }
    }

    std::vector<Run> live;  // Of the frames that have maps.
    std::vector<StackPlan::Slots> pointers;
    std::vector<Region> regions;  // In order.
    std::vector<ListId> whole;
  };
  struct Own {
    const Layout* layout = nullptr;
    std::size_t first_region = 0, first_extra = 0, extras_end = 0;
  };
  struct Extra {
    std::uint64_t word = 0;
    ListId list = 0;
  };
  struct Extent {
    AddressRange range;
    std::size_t goroutine = 0;
  };

  static Words words_in(Words stack, StackPlan::Slots slots) {
    const std::int64_t end = std::clamp<std::int64_t>(slots.end, 0, std::ssize(stack));
    return stack.first(end).subspan(std::clamp<std::int64_t>(slots.begin, 0, end));
  }

  const Extent* owner_of(Address address) const {
    if (extents_.empty() || address < extents_.front().range.begin || address >= extents_.back().range.end)
      return nullptr;
    const Extent& last =
        std::ranges::upper_bound(extents_, address, {}, [](const Extent& one) { return one.range.begin; })[-1];
    return last.range.contains(address) ? &last : nullptr;
  }

  const HeapCopy& copy_;
  std::vector<std::unique_ptr<const Layout>> layouts_;
  std::vector<Own> own_;                // By goroutine.
  std::vector<std::uint32_t> numbers_;  // For each region of each goroutine: its object counted from 1, or 0.
  std::vector<StackObject> objects_;
  std::vector<Extra> extras_;    // From outside the stack.
  std::vector<Extent> extents_;  // In order.
};

}  // namespace chanwatch::objects
