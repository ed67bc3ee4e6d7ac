#pragma once

#include <atomic>
#include <boost/lockfree/spsc_queue.hpp>
#include <cstddef>
#include <cstdint>
#include <span>

#include "collector/probing/event.hpp"

namespace chanwatch {

// Carries events from one producing thread to one consuming thread, and accounts for those that it cannot carry.
class EventQueue {
 public:
  static constexpr std::size_t default_capacity = std::size_t{1} << 18;

  // Drops one event in `drop_one_in` on purpose, unless that is 0.
  explicit EventQueue(std::size_t capacity = default_capacity, std::uint32_t drop_one_in = 0);

  // For the producer. Adds the queue's own losses to event.lost. False if the event was dropped.
  bool push(const Event& event);

  // For the producer. Up to the time `until`, any event may follow one that no probe was there for, so no two have the
  // same `lost`. While `now` is before that, a CW_GAP follows the last of them.
  void mark_gaps_until(std::uint64_t until, std::uint64_t now, std::uint64_t lost_in_kernel);
  std::uint32_t breaks() const { return static_cast<std::uint32_t>(lost()) + gaps_; }  // What push adds.

  // For the consumer. Returns how many events it wrote.
  std::size_t pop(std::span<Event> events);

  std::uint64_t lost() const { return lost_.load(std::memory_order_relaxed); }

 private:
  bool chosen_to_drop();

  boost::lockfree::spsc_queue<Event> events_;
  std::atomic<std::uint64_t> lost_ = 0;
  std::uint64_t partial_until_ = 0;
  std::uint32_t gaps_ = 0;
  bool after_partial_ = false;
  bool gap_marked_ = false;
  std::uint32_t drop_one_in_;
  std::uint64_t random_ = 0x9e3779b97f4a7c15;
};

}  // namespace chanwatch
