#include "collector/objects/stacks.hpp"

#include <bit>

namespace chanwatch::objects {

Stacks::Layout::Layout(const std::vector<FramePlan>& frames, bool unwound) {
  for (ListId index = 0; index < frames.size(); ++index) {
    const FramePlan& frame = frames[index];
    const ListId list = unwound ? index : every_frame;
    if (frame.whole) {
      whole.push_back(list);
      regions.push_back({frame.slots.live.front(), list, true, true});
      continue;
    }
    for (const StackPlan::Slots slots : frame.slots.live) live.push_back({slots, list});
    pointers.insert(pointers.end(), frame.slots.pointers.begin(), frame.slots.pointers.end());
    for (const StackPlan::Slots slots : frame.slots.objects)
      regions.push_back({slots, list, false, frame.objects_live});
  }
  std::ranges::stable_sort(regions, {}, [](const Region& region) { return region.slots.begin; });
  for (std::int64_t furthest = 0; Region & region : regions) {
    region.furthest = furthest = std::max(furthest, region.slots.end);
  }
  for (const FramePlan& frame : frames) {
    for (const StackPlan::Slots slots : frame.slots.live) {
      for_each_overlap(slots, [&](std::size_t region) { regions[region].used = true; });
    }
  }
}

// Finds the objects in use on one stack after another, and what the runtime keeps for each goroutine.
class Stacks::Gatherer {
 public:
  Gatherer(Stacks& stacks, HeapCopy& copy, Functions& functions, Room& room, bool is_stopped)
      : stacks_(stacks),
        copy_(copy),
        field_(copy.layout),
        functions_(functions),
        room_(room),
        records_left_(copy.image.objects()),
        is_stopped_(is_stopped) {}

  void gather(std::size_t index, const Goroutine& goroutine, const Layout& layout, bool has_frames) {
    const StackCopy& stack_copy = copy_.goroutines[index];
    stack_ = copy_.goroutines.stack(index);
    from_ = stack_copy.stack_from;
    bounds_ = {from_ + stack_.size_bytes() - stack_copy.stack_size, from_ + stack_.size_bytes()};
    own_ = {&layout, stacks_.numbers_.size(), stacks_.extras_.size()};
    records_left_ += stack_.size();
    stacks_.numbers_.resize(own_.first_region + layout.regions.size());
    const std::size_t first_object = stacks_.objects_.size();

    for (const std::uint64_t word : stack_) functions_.note_word(word);
    for (std::size_t region = 0; region < layout.regions.size(); ++region) {
      if (layout.regions[region].used) use(region);
    }
    for (const Run& run : layout.live) {
      for (const std::uint64_t word : words_in(stack_, run.slots)) reach(Address(word));
    }
    read_g(copy_.image.words_at(stack_copy.g, field_.g.size), has_frames ? 0 : other_list);
    for (const Address sudog : copy_.goroutines.sudogs(index)) add_message(sudog, goroutine);
    if (goroutine.wait == Wait::None) {
      follow(pointer_at(stack_copy.g + field_.g.waiting), field_.sudog.wait_link,
             [&](Address sudog) { add_message(sudog, goroutine); });
    }
    for (std::size_t open = first_object; open < stacks_.objects_.size(); ++open) {
      for (const std::uint64_t word : Words(stacks_.objects_[open].words)) reach(Address(word));
    }

    own_.extras_end = stacks_.extras_.size();
    stacks_.own_.push_back(own_);
    stacks_.extents_.push_back({bounds_, index});
    room_.take(sizeof(Own) + sizeof(Extent) + 4 * layout.regions.size() +
               sizeof(StackObject) * (stacks_.objects_.size() - first_object));
  }

 private:
  bool in_copy(Address address) const { return address - from_ < stack_.size_bytes(); }

  Address pointer_at(Address address) {
    if (in_copy(address)) return Address(stack_[(address - from_) / 8]);
    const Words word = copy_.image.words_at(address, 8);
    return Address(word.empty() ? 0 : word.front());
  }

  // There cannot be more records than there are objects and stack slots. A running target's list may seem circular.
  template <typename Visit>
  void follow(Address record, RuntimeLayout::Offset link, Visit visit) {
    Address landmark;
    for (std::uint64_t steps = 1; record != 0 && room_.require(records_left_ > 0); record = pointer_at(record + link)) {
      if (record == landmark && !is_stopped_) return;
      if (std::has_single_bit(steps++)) landmark = record;
      --records_left_;
      visit(record);
    }
  }

  void use(std::size_t index) {
    const Region& region = own_.layout->regions[index];
    std::uint32_t& number = stacks_.numbers_[own_.first_region + index];
    const Words words = words_in(stack_, region.slots);
    if (number != 0 || words.empty()) return;
    stacks_.objects_.push_back({from_ + 8 * (words.data() - stack_.data()), words, region.whole});
    number = stacks_.objects_.size();
  }

  void reach(Address address) {
    if (!in_copy(address)) return;
    const auto slot = static_cast<std::int64_t>((address - from_) / 8);
    own_.layout->for_each_overlap({slot, slot + 1}, [&](std::size_t region) { use(region); });
  }

  void add(ListId list, Address address) {
    functions_.note_word(address.value());
    reach(address);
    if (address.value() >= system_page_size && room_.take(sizeof(Extra)))
      stacks_.extras_.push_back({address.value(), list});
  }

  // The runtime's records have positions in the stack and its bounds, which are no pointers.
  void add_unless_position(ListId list, Address address) {
    if (address < bounds_.begin || address > bounds_.end) add(list, address);
  }

  // The records of a wait belong to the runtime's function that is waiting, in the innermost frame.
  void read_g(Words g, ListId innermost) {
    for (std::uint64_t offset = 0; offset < g.size_bytes(); offset += 8) {
      const Address word(g[offset / 8]);
      if (offset == field_.g.closure || offset == field_.g.panics) {
        add(other_list, word);
      } else if (offset == field_.g.defers) {
        follow(word, field_.defer.link, [&](Address record) { read_defer(record); });
      } else if (offset != field_.g.self) {
        add_unless_position(offset == field_.g.waiting || offset == field_.g.param ? innermost : other_list, word);
      }
    }
  }

  // The record of a loop over a function has no function, but a list of what the loop's body has deferred.
  void read_defer(Address record) {
    add(deferred_list, pointer_at(record + field_.defer.function));
    reach(record);
    const auto slot = copy_.image.slot_at(record);
    if (!slot) return;
    for (Address at = slot->start; const std::uint64_t word : slot->words) {
      if (at != record + field_.defer.function && at != record + field_.defer.link) {
        add_unless_position(other_list, Address(word));
      }
      at += 8;
    }
  }

  // The record of a wait for a lock has the lock in this field.
  void add_message(Address sudog, const Goroutine& goroutine) {
    const Address message = pointer_at(sudog + field_.sudog.element);
    if (goroutine.objects.size() != 1 || goroutine.objects.front().address != message) add(other_list, message);
  }

  Stacks& stacks_;
  HeapCopy& copy_;
  const RuntimeLayout& field_;
  Functions& functions_;
  Room& room_;
  std::uint64_t records_left_;
  bool is_stopped_;

  Words stack_;
  Address from_;
  AddressRange bounds_;
  Own own_;
};

Stacks::Stacks(HeapCopy& copy, StackMaps& maps, const Snapshot& snapshot, Functions& functions, Room& room)
    : copy_(copy), layouts_(2 * snapshot.stacks.size() + 1) {
  const FramePlan every_word{.slots = {.live = {{0, INT32_MAX}}}, .whole = true};
  layouts_.back() = std::make_unique<const Layout>(std::vector{every_word}, false);
  Gatherer gatherer(*this, copy, functions, room, snapshot.consistent);
  for (std::size_t i = 0; i < snapshot.goroutines.size() && room.ok(); ++i) {
    const Goroutine& goroutine = snapshot.goroutines[i];
    const Stack& stack = snapshot.stacks[goroutine.stack];
    const StackCopy& stack_copy = copy.goroutines[i];
    auto& layout =
        stack_copy.unwound ? layouts_[2 * goroutine.stack + (stack_copy.on_thread ? 1 : 0)] : layouts_.back();
    if (!layout) {
      layout = std::make_unique<const Layout>(maps.plan_frames(stack, stack_copy.on_thread), true);
      room.take(std::span(layout->live).size_bytes() + std::span(layout->regions).size_bytes());
    }
    gatherer.gather(i, goroutine, *layout, !stack.frames.empty());
  }
  std::ranges::sort(extents_, {}, [](const Extent& extent) { return extent.range.begin; });
  // If two goroutines claim one stack, a pointer into it could be taken for the wrong one's.
  for (std::size_t i = 1; i < extents_.size() && snapshot.consistent; ++i)
    room.require(extents_[i - 1].range.end <= extents_[i].range.begin);
}

}  // namespace chanwatch::objects
