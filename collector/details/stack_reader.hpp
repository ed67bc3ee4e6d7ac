#pragma once

#include "collector/locks/terms.hpp"
#include "collector/snapshot/locator.hpp"

namespace chanwatch::details {

// One goroutine's stack as it was at one moment, which need not be the snapshot's.
struct LiveStack {
  struct Frame {
    StackFrame at;
    const CompiledFunction* function = nullptr;
    Address base;  // Of its return address.
  };
  struct Defer {
    Address sp;
    Address closure;
  };

  std::vector<Frame> frames;  // Innermost first.
  std::vector<Defer> defers;  // The oldest first.
  Address from;
  std::vector<std::byte> bytes;
  bool is_sample = false;  // It was running. Its innermost frames may have returned since it was last preempted.
  std::uint8_t turn = 0;
};

// Reads single goroutines of a target that may be running.
class StackReader {
 public:
  // `threads` is empty unless it is a core.
  StackReader(const Target& target, const RuntimeLayout& layout);
  void begin(std::span<const StoppedThread> threads);
  void release_memory() { memory_.release(); }

  std::optional<LiveStack> read(Address g, GoroutineId id);
  bool is_still_waiting(Address g, const Goroutine& as_seen) const;
  bool await_preemption(Address g, std::uint8_t turn) const;  // For no longer than Go lets a goroutine run.

  std::optional<std::uint64_t> read(Address address, std::uint8_t size, const LiveStack* stack = nullptr) const;
  const Target& target() const { return target_; }

 private:
  std::optional<LiveStack> try_reading(Address g, GoroutineId id);
  std::optional<StackPosition> last_call_in(const LiveStack& stack, Address top_sp, Pc start) const;
  std::optional<std::uint64_t> turn_of(Address g) const;

  const Target& target_;
  const RuntimeLayout& layout_;
  Memory memory_;
  Unwinder unwinder_;
  std::optional<Locator> locator_;
};

}  // namespace chanwatch::details
