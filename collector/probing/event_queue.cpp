#include "collector/probing/event_queue.hpp"

#include <utility>

namespace chanwatch {

EventQueue::EventQueue(std::size_t capacity, std::uint32_t drop_one_in) : events_(capacity), drop_one_in_(drop_one_in) {
  // Touched now, or a trickle of events would look like a leak for hours.
  while (events_.push(Event{})) {
  }
  events_.reset();
}

bool EventQueue::push(const Event& event) {
  const bool partial = event.time < partial_until_;
  gaps_ += std::exchange(after_partial_, partial) || partial ? 1 : 0;
  gap_marked_ = false;
  Event counted = event;
  counted.lost += breaks();
  if (!chosen_to_drop() && events_.push(counted)) return true;
  lost_.store(lost() + 1, std::memory_order_relaxed);
  return false;
}

void EventQueue::mark_gaps_until(std::uint64_t until, std::uint64_t now, std::uint64_t lost_in_kernel) {
  partial_until_ = until;
  if (now >= until || gap_marked_) return;
  ++gaps_;
  after_partial_ = true;
  gap_marked_ =
      events_.push({.time = now, .lost = static_cast<std::uint32_t>(lost_in_kernel) + breaks(), .kind = CW_GAP});
}

std::size_t EventQueue::pop(std::span<Event> events) { return events_.pop(events.data(), events.size()); }

// Pseudo-random, since every nth event of a loop could always be the same operation.
bool EventQueue::chosen_to_drop() {
  if (drop_one_in_ == 0) return false;
  random_ = random_ * 6364136223846793005 + 1442695040888963407;
  return (random_ >> 32) % drop_one_in_ == 0;
}

}  // namespace chanwatch
