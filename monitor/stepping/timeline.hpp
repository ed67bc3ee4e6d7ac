#pragma once

#include <functional>

#include "monitor/explain/event_describer.hpp"
#include "monitor/stepping/generations.hpp"

namespace chanwatch {

// Tells what every goroutine does, from its events and from what changes between looks, and knows where each one is.
class Timeline {
 public:
  using OnStep = std::function<void(const TraceStep&)>;  // May be empty.

  Timeline(const Subject& subject, OnStep on_step) : code_(subject), describer_(code_), on_step_(std::move(on_step)) {}

  void on_events(std::span<const Event> events);
  void on_fault(const Fault& fault);
  void on_snapshot(const Snapshot& snapshot);

  std::vector<GoroutineState> goroutines();  // By id.

 private:
  struct Place {
    Position site;
    std::vector<Position> stack;
  };
  struct Known {
    std::uint64_t time = 0;  // When it was last heard of.
    Pc created_at;
    std::optional<Event> event;  // If that was an event. The rest is from a look.
    std::shared_ptr<const Place> place;
    std::string state;
    std::vector<Address> objects;
    std::size_t wait = 0;  // Tells one wait from the next.
  };

  void tell(const TraceStep& step) const;
  bool is_by_runtime(const Event& spawn);
  void forget_the_absent(const Snapshot& snapshot);

  CodeMap code_;
  EventDescriber describer_;
  OnStep on_step_;
  absl::flat_hash_map<GoroutineId, Known> known_;
  Generations<GoroutineId, bool> exited_{100'000};
  std::optional<std::uint32_t> lost_;
  std::uint64_t last_gap_ = 0;
};

}  // namespace chanwatch
