#include "monitor/explain/recent_events.hpp"

#include <algorithm>

#include "monitor/proof/waits.hpp"

namespace chanwatch {
namespace {

constexpr std::size_t kept_events = 8;
constexpr std::size_t events_of_another = 2;  // Enough to say what became of it.
constexpr std::size_t most_channels = 4;

auto order_of(const Event& event) { return std::tie(event.time, event.goroutine, event.kind, event.pc); }

// Where the finding's goroutines have ended up.
void add_endings(Finding& finding, const Snapshot& last) {
  const bool waits = is_deadlock(finding.kind) || finding.kind == Kind::Stall;
  const std::string waiting = finding.certainty == Certainty::Proven ? "waits for ever" : "is still there";
  for (const Related& related : finding.related) {
    if (related.goroutine != 0 && (related.role == "blocked" || related.role == "cycle")) {
      const auto other = std::ranges::find(last.goroutines, related.goroutine, &Goroutine::id);
      finding.trace.push_back({related.goroutine,
                               related.position,
                               waiting,
                               "wait",
                               {},
                               other == last.goroutines.end() ? std::vector<Address>() : addresses_of(*other),
                               finding.time});
    }
  }
  const std::string failing = finding.breach                        ? finding.breach->got
                              : finding.kind == Kind::ModelMismatch ? "leaves its automaton"
                                                                    : "panics";
  finding.trace.push_back({finding.example,
                           finding.site,
                           waits ? waiting : failing,
                           waits ? "wait" : "fault",
                           {},
                           finding.waits_on,
                           finding.time});
}

}  // namespace

void RecentEvents::History::add(const Event& event) {
  if (last.size() == kept_events) {
    last.erase(last.begin());
  }
  last.push_back(event);
}

void RecentEvents::record(std::span<const Event> events) {
  for (const Event& event : events) {
    if (event.goroutine != 0 && event.kind < CW_GAP) {
      goroutines_.use(event.goroutine).add(event);
    }
    if (event.kind == CW_SPAWN) {
      goroutines_.use(event.child()).birth = event;
    } else if (event.kind == CW_MAKE) {
      channels_.use(event.channel()) = {event};
    } else if (names_channel(event)) {
      channels_.use(event.channel()).add(event);
    }
  }
}

void RecentEvents::keep_waiters(const Snapshot& snapshot) {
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

std::vector<Event> RecentEvents::events_behind(const Finding& finding) const {
  std::vector<Event> events;
  const auto take = [&](const History* history, std::size_t most) {
    if (history == nullptr) {
      return;
    }
    if (history->birth) {
      events.push_back(*history->birth);
    }
    std::ranges::copy(std::span(history->last).last(std::min(most, history->last.size())), std::back_inserter(events));
  };
  for (const Address channel : std::span(finding.waits_on).first(std::min(finding.waits_on.size(), most_channels))) {
    take(channels_.find(channel), kept_events);
  }
  for (const Event& use : std::vector(events)) {
    if (use.kind != CW_MAKE) {
      take(goroutines_.find(use.goroutine), events_of_another);
    }
  }
  take(goroutines_.find(finding.example), kept_events);
  for (const Related& related : finding.related) {
    take(goroutines_.find(related.goroutine), kept_events);
  }
  // The partners of its own last operations.
  if (const History* own = goroutines_.find(finding.example)) {
    for (const Event& event : std::span(own->last).last(std::min(events_of_another, own->last.size()))) {
      take(names_channel(event) ? channels_.find(event.channel()) : nullptr, 2 * events_of_another);
    }
  }
  std::erase_if(events, [&](const Event& event) {
    return event.time > finding.time || (event.kind == CW_SPAWN && event.child() == main_goroutine);
  });
  std::ranges::sort(events, {}, order_of);
  events.erase(std::ranges::unique(events, {}, order_of).begin(), events.end());
  return events;
}

void RecentEvents::add_trace(Finding& finding, const Snapshot& last) {
  if (finding.example == 0 || !told_.emplace(finding.id, finding.certainty).second) {
    return;
  }
  std::optional<std::uint32_t> lost;
  for (const Event& event : events_behind(finding)) {
    if (lost.value_or(event.lost) != event.lost) {
      finding.trace.push_back(EventDescriber::gap(event.time));
    }
    lost = event.lost;
    finding.trace.push_back(describer_.describe(event));
  }
  add_endings(finding, last);
}

}  // namespace chanwatch
