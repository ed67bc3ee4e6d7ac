#include "monitor/stepping/timeline.hpp"

#include <algorithm>

#include "monitor/proof/suspects.hpp"

namespace chanwatch {
namespace {

constexpr std::uint64_t between_gaps = 100'000'000;  // While probes are shed, every event follows one.

}  // namespace

void Timeline::tell(const TraceStep& step) const {
  if (on_step_) {
    on_step_(step);
  }
}

bool Timeline::is_by_runtime(const Event& spawn) {
  return describer_.position_of(spawn.pc).function.starts_with("runtime.");
}

void Timeline::on_events(std::span<const Event> events) {
  for (const Event& event : events) {
    const bool after_gap = event.kind == CW_GAP || lost_.value_or(event.lost) != event.lost;
    lost_ = event.lost;
    if (after_gap && event.time >= last_gap_ + between_gaps) {
      tell(EventDescriber::gap(last_gap_ = event.time));
    }
    if (event.kind >= CW_GAP) {
      continue;
    }
    if (on_step_) {
      on_step_(describer_.describe(event));
    }
    // The runtime's own goroutines are not followed, and those that it starts for the program show themselves.
    if (event.kind == CW_SPAWN && !is_by_runtime(event)) {
      known_[event.child()] = {event.time, event.pc, event};
    }
    if (event.kind == CW_EXIT) {
      known_.erase(event.goroutine);
      exited_.use(event.goroutine);
    } else if (event.goroutine != 0) {
      Known& known = known_[event.goroutine];
      known = {event.time, known.created_at, event};
    }
  }
}

void Timeline::on_fault(const Fault& fault) { tell(describer_.describe(fault)); }

void Timeline::on_snapshot(const Snapshot& snapshot) {
  if (!snapshot.defect.empty() || snapshot.goroutines.empty()) {
    return;
  }
  std::vector<std::shared_ptr<const Place>> places(snapshot.stacks.size());
  for (const Goroutine& goroutine : snapshot.goroutines) {
    const auto entry = known_.find(goroutine.id);
    // The events that come before a look include those of the time that it took.
    if (goroutine.system ||
        (entry == known_.end() ? exited_.find(goroutine.id) != nullptr : entry->second.time > snapshot.started)) {
      continue;
    }
    Known& known = known_[goroutine.id];
    const Stack& stack = snapshot.stacks[goroutine.stack];
    const std::size_t wait = goroutine.parked ? hash_of(stack) + goroutine.turn + 1 : 0;
    known.created_at = goroutine.created_at;
    // That it runs is less than its last event says.
    if (known.event && !goroutine.parked && stack.frames.empty()) {
      continue;
    }
    if (places[goroutine.stack] == nullptr) {
      const std::vector<SourceFrame> frames = code_.frames_of(stack);
      places[goroutine.stack] =
          std::make_shared<Place>(Place{code_.position(code_.site_of(frames)), code_.positions(frames)});
    }
    const bool changed = known.wait != wait;
    known = {snapshot.finished,
             goroutine.created_at,
             std::nullopt,
             places[goroutine.stack],
             snapshot.states[goroutine.state],
             addresses_of(goroutine),
             wait};
    if (changed) {
      tell({goroutine.id,
            known.place->site,
            goroutine.parked ? "is seen waiting: " + known.state : "is seen running",
            goroutine.parked ? "wait" : "run",
            {},
            known.objects,
            snapshot.finished});
    }
  }
  forget_the_absent(snapshot);
}

void Timeline::forget_the_absent(const Snapshot& snapshot) {
  absl::flat_hash_set<GoroutineId> present;
  for (const Goroutine& goroutine : snapshot.goroutines) {
    if (!goroutine.system) {
      present.insert(goroutine.id);
    }
  }
  std::vector<GoroutineId> absent;
  for (const auto& [id, known] : known_) {
    if (known.time < snapshot.started && !present.contains(id)) {
      absent.push_back(id);
    }
  }
  std::ranges::sort(absent);
  for (const GoroutineId id : absent) {
    known_.erase(id);
    tell({.goroutine = id, .action = "is seen no more", .operation = "exit", .time = snapshot.finished});
  }
}

std::vector<GoroutineState> Timeline::goroutines() {
  std::vector<GoroutineState> states;
  for (const auto& [id, known] : known_) {
    GoroutineState& state = states.emplace_back(GoroutineState{.id = id, .time = known.time});
    if (known.created_at != 0 && id != main_goroutine) {
      state.created_at = describer_.position_of(known.created_at);
    }
    if (known.event) {
      TraceStep step = describer_.describe(*known.event);
      state.state = step.goroutine == id ? "began " + step.operation : "started";
      state.site = std::move(step.position);
      state.waits_on = std::move(step.objects);
    } else {
      state.state = known.state;
      state.site = known.place->site;
      state.stack = known.place->stack;
      state.waits_on = known.objects;
    }
  }
  std::ranges::sort(states, {}, &GoroutineState::id);
  return states;
}

}  // namespace chanwatch
