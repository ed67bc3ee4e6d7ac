#pragma once

#include <optional>
#include <span>
#include <vector>

#include "collector/process/target.hpp"
#include "collector/runtime/runtime_layout.hpp"
#include "collector/snapshot/unwinder.hpp"

namespace chanwatch {

// What one reading of a runtime.g found.
struct GoroutineRecord {
  Address address;
  GoroutineId id;
  std::uint32_t status = 0;
  WaitReason reason = WaitReason::Other;  // Stale unless the goroutine is waiting.
  std::uint8_t reason_number = 0;
  Address m;
  AddressRange stack;
  Address top_sp;
  Address go_pc;
  Address start_pc;
  Address waiting;
  Address labels;
  std::uint64_t waiting_since = 0;
  std::uint8_t turn = 0;
  bool being_woken = false;
  bool in_bubble = false;
  std::optional<StackPosition> position;
};

AddressRange stack_of(const RuntimeLayout& layout, Memory& memory, Address g);  // Empty if `g` is 0.

// Finds where each goroutine's stack can be unwound from, or that this is not certain.
class Locator {
 public:
  // With no threads, a goroutine that is on a thread has no position.
  Locator(const RuntimeLayout& layout, Memory& memory, Unwinder& unwinder, std::span<const StoppedThread> threads);

  std::optional<StackPosition> locate(const GoroutineRecord& g);

 private:
  std::optional<StackPosition> locate_on_thread(const GoroutineRecord& g);
  bool has_saved_position(StackPosition on_system_stack, AddressRange system_stack);
  StackPosition saved_position(Address g);
  std::span<const StoppedThread> threads_on(AddressRange stack) const;

  const RuntimeLayout& layout_;
  Memory& memory_;
  Unwinder& unwinder_;
  std::vector<StoppedThread> threads_;  // By stack pointer.
};

}  // namespace chanwatch
