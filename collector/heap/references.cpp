#include "collector/heap/references.hpp"

#include <algorithm>

namespace chanwatch {

// Follows the pointers within one stack, as runtime.scanstack does, and keeps those that leave it.
class References::Gatherer {
 public:
  Gatherer(HeapCopy& copy, BigVector<std::uint64_t>& addresses)
      : layout_(copy.layout), image_(copy.image), addresses_(addresses), defers_left_(copy.image.objects()) {}

  void gather(const StackCopy& stack_copy, Words stack, const StackPlan& plan, std::span<const Address> sudogs) {
    from_ = stack_copy.stack_from;
    stack_ = stack;
    objects_ = plan.objects;
    reached_.assign(objects_.size(), false);
    defers_left_ += stack.size();
    open_.assign(plan.live.begin(), plan.live.end());

    if (const std::span<std::uint64_t> g = image_.words_at(stack_copy.g, layout_.g.size); !g.empty()) {
      g[layout_.g.stack_high / 8] = 0;  // The address of whatever follows the stack.
      for (const std::uint64_t word : g) keep(Address(word));
      add(Address(g[layout_.g.closure / 8]));
      add(Address(g[layout_.g.panics / 8]));
      // Records on the stack are in no map, and a record in the heap may have its function on the stack.
      for (Address defer(g[layout_.g.defers / 8]); defer != 0 && defers_left_ > 0; --defers_left_) {
        add(defer);
        add(pointer_at(defer + layout_.defer.function));
        defer = pointer_at(defer + layout_.defer.link);
      }
      std::ranges::fill(g, 0);
      image_.clear_slack(stack_copy.g, layout_.g.size);
    }
    for (const Address sudog : sudogs) {
      add(pointer_at(sudog + layout_.sudog.element));
      std::ranges::fill(image_.words_at(sudog, layout_.sudog.size), 0);
    }
    while (!open_.empty()) {
      const StackPlan::Slots slots = open_.back();
      open_.pop_back();
      const std::int64_t end = std::min(slots.end, std::ssize(stack_));
      for (std::int64_t slot = slots.begin; slot < end; ++slot) add(Address(stack_[slot]));
    }
  }

  void keep(Address address) {
    image_.find(address, [&](const HeapImage::Object&) { addresses_.push_back(address.value()); });
  }

 private:
  bool in_stack(Address address) const { return address - from_ < stack_.size_bytes(); }

  Address pointer_at(Address address) {
    if (in_stack(address)) return Address(stack_[(address - from_) / 8]);
    const Words word = image_.words_at(address, 8);
    return Address(word.empty() ? 0 : word.front());
  }

  void add(Address address) {
    if (!in_stack(address)) return keep(address);
    const auto slot = static_cast<std::int64_t>((address - from_) / 8);
    const std::size_t after = std::ranges::upper_bound(objects_, slot, {}, &StackPlan::Slots::begin) - objects_.begin();
    if (after == 0 || slot >= objects_[after - 1].end || reached_[after - 1]) return;
    reached_[after - 1] = true;
    open_.push_back(objects_[after - 1]);
  }

  const RuntimeLayout& layout_;
  HeapImage& image_;
  BigVector<std::uint64_t>& addresses_;
  std::uint64_t
      defers_left_;  // There cannot be more than there are objects and stack slots, unless a list is circular.

  Address from_;
  Words stack_;
  std::span<const StackPlan::Slots> objects_;
  std::vector<bool> reached_;
  std::vector<StackPlan::Slots> open_;
};

References::References(HeapCopy& copy, StackMaps& maps, const Snapshot& snapshot) {
  const StackPlan every_word{.live = {{0, INT32_MAX}}};
  std::vector<std::optional<StackPlan>> plans(2 * snapshot.stacks.size());
  Gatherer gatherer(copy, addresses_);
  for (std::size_t i = 0; i < snapshot.goroutines.size(); ++i) {
    const Goroutine& goroutine = snapshot.goroutines[i];
    const StackCopy& stack_copy = copy.goroutines[i];
    std::optional<StackPlan>& plan = plans[2 * goroutine.stack + (stack_copy.on_thread ? 1 : 0)];
    if (stack_copy.unwound && !plan) plan = maps.plan(snapshot.stacks[goroutine.stack], stack_copy.on_thread);
    gatherer.gather(stack_copy, copy.goroutines.stack(i), stack_copy.unwound ? *plan : every_word,
                    copy.goroutines.sudogs(i));
    for (const WaitedObject& object : goroutine.objects) gatherer.keep(object.address);
    ends_.push_back(addresses_.size());
  }
}

}  // namespace chanwatch
