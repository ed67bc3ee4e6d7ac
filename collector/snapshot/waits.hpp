#pragma once

#include <absl/container/flat_hash_map.h>
#include <absl/container/flat_hash_set.h>

#include "collector/snapshot/locator.hpp"
#include "collector/snapshot/timers.hpp"

namespace chanwatch {

// Decides what goroutines are blocked in. A status only says that one parked: whoever wakes it first takes it off a
// queue, and changes the status last. So a wait counts only when the queue, read with its lock free, still has it.
class Waits {
 public:
  Waits(const RuntimeLayout& layout, Memory& memory, const Timers& timers)
      : layout_(layout), memory_(memory), timers_(timers) {}

  // Sets goroutine.wait and goroutine.objects if the goroutine is certainly blocked.
  void recognise(const GoroutineRecord& g, std::span<const UnwoundFrame> frames, Goroutine& goroutine);

  // Those that queue the goroutine, if the last call found it blocked.
  std::span<const Address> sudogs() const { return sudogs_; }

 private:
  struct Sleeper {
    Address object;  // A semaphore or a notify list.
    Address sudog;
  };
  using Objects = std::optional<std::vector<WaitedObject>>;

  Objects channels_of(const GoroutineRecord& g);
  bool at_rest(Address channel, bool sending);
  bool timer_may_send(Address channel);
  std::optional<bool> queued_as_sender(Address channel, Address sudog);

  Objects semaphore_of(const GoroutineRecord& g);
  void index_semaphores();
  Objects notify_list_of(const GoroutineRecord& g, std::span<const UnwoundFrame> frames);

  // Visits a linked list of sudogs, unless a torn or damaged list has led here before.
  template <typename Visit>
  void walk(Address sudog, RuntimeLayout::Offset link, Visit visit);

  const RuntimeLayout& layout_;
  Memory& memory_;
  const Timers& timers_;
  absl::flat_hash_set<Address> walked_sudogs_;
  absl::flat_hash_set<Address> indexed_;             // Channels and notify lists.
  absl::flat_hash_map<Address, bool> sending_;       // By sudog.
  absl::flat_hash_map<Address, Sleeper> sleeps_on_;  // By g.
  std::vector<Address> sudogs_;
  bool semaphores_indexed_ = false;
};

}  // namespace chanwatch
