#include "monitor/explain/chronicle.hpp"

#include <algorithm>

#include "monitor/proof/waits.hpp"

namespace chanwatch {
namespace {

constexpr std::size_t kept_events = 8;
constexpr std::size_t events_of_a_bystander = 2;  // Enough to say what became of it.
constexpr std::size_t most_channels = 4;
constexpr GoroutineId main_goroutine = 1;

auto order_of(const cw_event& event) { return std::tie(event.time, event.goroutine, event.kind, event.pc); }

// Where the finding's goroutines have ended up.
void add_endings(Finding& finding, const Snapshot& last) {
  const bool waits = is_deadlock(finding.kind) || finding.kind == Kind::Stall;
  const std::string waiting = finding.certainty == Certainty::Proven ? "waits for ever" : "is still there";
  for (const Related& related : finding.related) {
    if (related.goroutine != 0 && (related.role == "blocked" || related.role == "cycle")) {
      const auto other = std::ranges::find(last.goroutines, related.goroutine, &Goroutine::id);
      finding.trace.push_back({related.goroutine, related.position, waiting, "wait", 0,
                               other == last.goroutines.end() ? std::vector<Address>() : addresses_of(*other),
                               finding.time});
    }
  }
  const std::string failing = finding.breach                        ? finding.breach->got
                              : finding.kind == Kind::ModelMismatch ? "leaves its automaton"
                                                                    : "panics";
  finding.trace.push_back({finding.example, finding.site, waits ? waiting : failing, waits ? "wait" : "fault", 0,
                           finding.waits_on, finding.time});
}

}  // namespace

void Chronicle::Trail::add(const cw_event& event) {
  if (last.size() == kept_events) {
    last.erase(last.begin());
  }
  last.push_back(event);
}

void Chronicle::record(std::span<const cw_event> events) {
  for (const cw_event& event : events) {
    if (event.goroutine != 0 && event.kind < CW_GAP) {
      goroutines_.use(event.goroutine).add(event);
    }
    if (event.kind == CW_SPAWN) {
      goroutines_.use(event.object).birth = event;
    } else if (event.kind == CW_MAKE) {
      channels_.use(event.object) = {event};
    } else if (names_channel(event)) {
      channels_.use(event.object).add(event);
    }
  }
}

void Chronicle::keep_waiters(const Snapshot& snapshot) {
  for (const Goroutine& goroutine : snapshot.goroutines) {
    if (goroutine.wait != Wait::None && goroutines_.find(goroutine.id) != nullptr) {
      goroutines_.use(goroutine.id);
    }
    for (const WaitedObject& object : goroutine.objects) {
      if (channels_.find(object.address) != nullptr) {
        channels_.use(object.address);
      }
    }
  }
}

std::vector<cw_event> Chronicle::events_behind(const Finding& finding) const {
  std::vector<cw_event> events;
  const auto take = [&](const Trail* trail, std::size_t most) {
    if (trail == nullptr) {
      return;
    }
    if (trail->birth) {
      events.push_back(*trail->birth);
    }
    std::ranges::copy(std::span(trail->last).last(std::min(most, trail->last.size())), std::back_inserter(events));
  };
  for (const Address channel : std::span(finding.waits_on).first(std::min(finding.waits_on.size(), most_channels))) {
    take(channels_.find(channel), kept_events);
  }
  for (const cw_event& use : std::vector(events)) {
    if (use.kind != CW_MAKE) {
      take(goroutines_.find(use.goroutine), events_of_a_bystander);
    }
  }
  take(goroutines_.find(finding.example), kept_events);
  for (const Related& related : finding.related) {
    take(goroutines_.find(related.goroutine), kept_events);
  }
  // The partners of its own last operations.
  if (const Trail* own = goroutines_.find(finding.example)) {
    for (const cw_event& event : std::span(own->last).last(std::min(events_of_a_bystander, own->last.size()))) {
      take(names_channel(event) ? channels_.find(event.object) : nullptr, 2 * events_of_a_bystander);
    }
  }
  std::erase_if(events, [&](const cw_event& event) {
    return event.time > finding.time || (event.kind == CW_SPAWN && event.object == main_goroutine);
  });
  std::ranges::sort(events, {}, order_of);
  events.erase(std::ranges::unique(events, {}, order_of).begin(), events.end());
  return events;
}

void Chronicle::add_trace(Finding& finding, const Snapshot& last) {
  if (finding.example == 0 || !told_.emplace(finding.id, finding.certainty).second) {
    return;
  }
  std::optional<std::uint32_t> lost;
  for (const cw_event& event : events_behind(finding)) {
    if (lost.value_or(event.lost) != event.lost) {
      finding.trace.push_back(Narrator::gap(event.time));
    }
    lost = event.lost;
    finding.trace.push_back(narrator_.tell(event));
  }
  add_endings(finding, last);
}

}  // namespace chanwatch
