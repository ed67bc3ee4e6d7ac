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
  Address address = 0;
  GoroutineId id = 0;
  std::uint32_t status = 0;
  WaitReason reason = WaitReason::Other;  // Stale unless the goroutine is waiting.
  std::uint8_t reason_number = 0;
  Address m = 0;
  StackBounds stack;
  Address top_sp = 0;
  Address go_pc = 0;
  Address start_pc = 0;
  Address waiting = 0;
  Address labels = 0;
  std::uint64_t waiting_since = 0;
  std::uint8_t turn = 0;
  bool being_woken = false;
  bool in_bubble = false;
  std::optional<Position> position;
};

// Finds where each goroutine's stack can be unwound from, or that this is not certain.
class Locator {
 public:
  // With no threads, a goroutine that is on a thread has no position.
  Locator(const RuntimeLayout& layout, Memory& memory, Unwinder& unwinder, std::span<const StoppedThread> threads);

  std::optional<Position> locate(const GoroutineRecord& g);
  StackBounds stack_of(Address g);

 private:
  std::optional<Position> locate_on_thread(const GoroutineRecord& g);
  bool has_saved_position(Position on_system_stack, StackBounds system_stack);
  Position saved_position(Address g);
  std::span<const StoppedThread> threads_on(StackBounds stack) const;

  const RuntimeLayout& layout_;
  Memory& memory_;
  Unwinder& unwinder_;
  std::vector<StoppedThread> threads_;  // By stack pointer.
};

}  // namespace chanwatch
