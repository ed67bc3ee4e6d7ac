#include "session/live/event_feed.hpp"

#include <algorithm>

#include "base/clock.hpp"

namespace chanwatch {
namespace {

constexpr std::size_t batch_size = 4096;
constexpr int batches_between_looks = 64;

}  // namespace

const Tracer& EventFeed::attach(const Process& process, const Tracer::Options& options) {
  tracer_ = std::make_unique<Tracer>(process, options);
  batch_.resize(batch_size);
  complete_from_ = monotonic_now();
  return *tracer_;
}

bool EventFeed::drain() {
  if (tracer_ == nullptr) {
    return true;
  }
  // A fault is explained by the events before it, which are queued by the time that it is.
  std::vector<Fault> faults;
  while (faults.size() < batch_size) {
    const std::optional<Fault> fault = tracer_->pop_fault();
    if (!fault) {
      break;
    }
    faults.push_back(*fault);
  }
  std::size_t count = batch_size;
  for (int round = 0; round < batches_between_looks && count == batch_size; ++round) {
    count = tracer_->pop_events(batch_);
    const auto end = std::remove_if(batch_.data(), batch_.data() + count, [&](const Event& event) {
      return event.time < complete_from_ || event.time > complete_until_;
    });
    const std::span<const Event> events(batch_.data(), end);
    recording_.add_events(events);
    monitor_.on_events(events);
  }
  for (const Fault& fault : faults) {
    recording_.add(fault);
    monitor_.on_fault(fault);
  }
  return count < batch_size && faults.size() < batch_size;
}

void EventFeed::shed_all() {
  if (tracer_ != nullptr) {
    tracer_->shed_all();
  }
}

void EventFeed::stop() {
  if (tracer_ != nullptr && complete_until_ > monotonic_now()) {
    complete_until_ = monotonic_now();
    tracer_->finish();
  }
  while (!drain()) {
  }
}

}  // namespace chanwatch
