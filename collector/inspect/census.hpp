#pragma once

#include <absl/container/flat_hash_map.h>

#include <span>
#include <vector>

#include "collector/inspect/locator.hpp"

namespace chanwatch {

class Waits;

// Reads the runtime's list of goroutines into a snapshot. It works through the list in batches, so what it holds
// besides the snapshot does not grow with the size of the stacks.
class Census {
 public:
  explicit Census(const Target& target);

  // `threads` is empty unless the target is stopped. Sets the defect, but not the times or `consistent`.
  Snapshot take(std::span<const StoppedThread> threads);

 private:
  void read_batch(Address list, std::uint64_t count, Locator& locator);
  GoroutineRecord read_goroutine(Address address, Locator& locator);
  void copy_stacks();
  Goroutine describe(const GoroutineRecord& g, std::span<const std::byte> copy, Waits& waits, Snapshot& snapshot);
  std::uint32_t intern(const GoroutineRecord& g, const Unwound& walk, Snapshot& snapshot);
  bool is_system(const GoroutineRecord& g, const Unwound& walk);

  const GoBinary& binary_;
  RuntimeLayout layout_;
  Memory memory_;
  Unwinder unwinder_;
  absl::flat_hash_map<Address, Owner> owners_;  // By a goroutine's first instruction.

  std::vector<GoroutineRecord> batch_;
  std::vector<Target::Transfer> copies_;  // One for each of the batch.
  std::vector<std::byte> stack_bytes_;
  Stack stack_;
  absl::flat_hash_map<std::uint64_t, std::uint32_t> stack_numbers_;  // By hash; on a collision, the next value.
};

}  // namespace chanwatch
