#pragma once

#include <absl/container/flat_hash_map.h>

#include <span>
#include <vector>

#include "collector/snapshot/locator.hpp"
#include "collector/snapshot/timers.hpp"

namespace chanwatch {

class StackCopies;
class Waits;

// Reads the runtime's list of goroutines into a snapshot. It works through the list in batches, so what it holds
// besides the snapshot does not grow with the size of the stacks.
class GoroutineReader {
 public:
  GoroutineReader(const Target& target, const RuntimeLayout& layout);

  // `threads` is empty unless the target is stopped. Sets the defect, but not the times or `consistent`.
  // With `stack_copies`, it also keeps what a heap walk needs of each goroutine.
  Snapshot take(std::span<const StoppedThread> threads, StackCopies* stack_copies = nullptr);

  void release_memory();
  void limit_to(std::uint64_t bytes) { memory_limit_ = bytes; }  // For its snapshots, and for judging them.

  // For each goroutine of the last snapshot, where its pprof labels are. 0 if it has none, or is not parked.
  std::span<const Address> labels() const { return labels_; }

  // Of the last snapshot.
  std::span<const Address> records() const { return records_; }  // Each goroutine's g.
  const Timers& timers() const { return timers_; }
  bool saw_bubble() const { return saw_bubble_; }  // Of testing/synctest.

 private:
  void read_batch(Address list, std::uint64_t count, Locator& locator, StackCopies* stack_copies);
  GoroutineRecord read_goroutine(Address address, Locator& locator);
  void copy_stacks();
  Goroutine describe(const GoroutineRecord& g, std::span<const std::byte> copy, Waits& waits, Snapshot& snapshot);
  std::uint32_t intern(const GoroutineRecord& g, const Unwound& walk, Snapshot& snapshot);
  std::uint16_t state_of(const GoroutineRecord& g, Snapshot& snapshot);
  bool is_system(const GoroutineRecord& g, const Unwound& walk);

  const GoBinary& binary_;
  const RuntimeLayout& layout_;
  std::uint64_t memory_limit_ = UINT64_MAX;
  std::uint64_t distinct_frames_ = 0;
  GoroutineId last_id_;
  Memory memory_;
  Unwinder unwinder_;
  absl::flat_hash_map<Address, Owner> owners_;  // By a goroutine's first instruction.

  std::vector<GoroutineRecord> batch_;
  std::vector<Target::Transfer> copies_;  // One for each of the batch.
  std::vector<std::byte> stack_bytes_;
  std::vector<Address> labels_;
  std::vector<Address> records_;
  absl::flat_hash_map<std::string_view, std::uint16_t> state_numbers_;
  Stack stack_;
  absl::flat_hash_map<std::uint64_t, std::uint32_t> stack_numbers_;  // By hash; on a collision, the next value.
  Timers timers_;
  bool saw_bubble_ = false;
};

}  // namespace chanwatch
