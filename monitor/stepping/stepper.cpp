#include "monitor/stepping/stepper.hpp"

#include <algorithm>

#include "base/go_names.hpp"

namespace chanwatch {
namespace {

constexpr std::size_t heaviest_states = std::size_t{8} << 20;
constexpr std::uint64_t nanoseconds_to_earn_work = 50'000;  // A unit takes some tens of nanoseconds.
constexpr std::uint64_t work_in_advance = 10'000'000'000;   // Nanoseconds' worth.

// A select with one case and a default compiles to a plain operation that does not block.
bool produces(const Model& model, const Point& point, std::uint32_t kind) {
  Action action = point.action;
  if (action == Action::Select) {
    const auto is_case = [&](PointId id) { return model.points[id].is_case; };
    if (std::ranges::count_if(model.list(point.next), is_case) == 1) {
      action = model.points[*std::ranges::find_if(model.list(point.next), is_case)].action;
    }
  }
  const Action seen = kind == CW_SEND      ? Action::Send
                      : kind == CW_RECEIVE ? Action::Receive
                      : kind == CW_SELECT  ? Action::Select
                      : kind == CW_CLOSE   ? Action::Close
                                           : Action::Spawn;
  return is_observable(point) && action == seen;
}

std::pair<Pc, std::uint64_t> key_of(Automata::State from, const Event& event) {
  return {event.pc, std::uint64_t{from} << 32 | event.kind};
}

}  // namespace

Stepper::Stepper(const CodeMap& code, const CallIndex& index, bool from_start, bool budgeted, OnMismatch on_mismatch)
    : code_(code),
      model_(*code.subject().model),
      automata_(model_, index),
      // An unbounded model does not claim to have all that the program does.
      on_mismatch_(model_.unbounded.empty() ? std::move(on_mismatch) : OnMismatch([](const auto&...) {})),
      budgeted_(budgeted) {
  Tracked& main = goroutines_[main_goroutine];
  main.state = from_start ? automata_.main_start() : Automata::unknown;
  main.entry = entry_named("main.main");
  ++main.entry->counts.goroutines;
}

void Stepper::step(const Event& event) {
  lost_ = event.lost;
  if (event.kind == CW_MAKE || (event.goroutine == 0 && event.kind != CW_SPAWN)) {
    return;
  }
  Tracked& goroutine = goroutines_[event.goroutine];
  // Any lost event may have been this goroutine's, the start of a panic included.
  if (goroutine.lost != event.lost || goroutine.unwinding > 0 || event.time < goroutine.time || event.goroutine == 0) {
    goroutine.state = Automata::unknown;
  }
  goroutine.lost = event.lost;
  goroutine.time = std::max<std::uint64_t>(goroutine.time, event.time);
  switch (event.kind) {
    case CW_EXIT:
      finish(goroutine, event);
      goroutines_.erase(event.goroutine);
      break;
    case CW_UNWIND:
      ++goroutine.unwinding;
      break;
    case CW_RECOVER:
      goroutine.unwinding -= goroutine.unwinding > 0 ? 1 : 0;
      goroutine.state = Automata::unknown;
      break;
    default:
      advance(goroutine, event);
  }
}

bool Stepper::may_work(std::uint64_t now) {
  if (!budgeted_) {
    return true;
  }
  const std::uint64_t work = automata_.work() - std::exchange(work_counted_, automata_.work());
  work_paid_at_ = std::max(work_paid_at_, now) + work * nanoseconds_to_earn_work;
  return work_paid_at_ < now + work_in_advance;
}

void Stepper::advance(Tracked& goroutine, const Event& event) {
  if (!may_work(event.time) && !transitions_.contains(key_of(goroutine.state, event))) {
    goroutine.state = Automata::unknown;
  }
  const Transition* taken = &transition(goroutine.state, event);
  if (taken->to == Automata::forbidden) {
    // An open state may have missed the start of a panic, after which deferred calls follow no edge.
    const bool open = automata_.is_open(goroutine.state);
    if (!open || taken->site->candidates.empty()) {
      on_mismatch_(event, open ? std::vector<PointId>() : automata_.enabled(goroutine.state));
    }
    taken = &transition(Automata::unknown, event);
  }
  goroutine.state = taken->to == Automata::forbidden ? Automata::unknown : taken->to;
  if (taken->to != Automata::forbidden && !taken->site->candidates.empty()) {
    ++taken->site->steps;
    taken->site->last = {event.goroutine, event.time};
    if (goroutine.entry != nullptr) {
      ++goroutine.entry->counts.steps;
    }
  }
  // The runtime starts the main goroutine, which has its state already.
  if (event.kind == CW_SPAWN && event.child() != main_goroutine) {
    if (taken->child_entry != nullptr) {
      ++taken->child_entry->counts.goroutines;
    }
    goroutines_[event.child()] = {taken->child, event.lost, 0, event.time, taken->child_entry};
  }
  forget_states_if_heavy();
}

void Stepper::finish(const Tracked& goroutine, const Event& event) {
  if (!may_work(event.time)) {
    return;
  }
  const auto [ending, added] = endings_.try_emplace(goroutine.state);
  if (added) {
    ending->second = automata_.may_end(goroutine.state);
  }
  if (!ending->second) {
    on_mismatch_(event, automata_.enabled(goroutine.state));
  }
}

const Stepper::Transition& Stepper::transition(State from, const Event& event) {
  const auto [known, added] = transitions_.try_emplace(key_of(from, event));
  if (!added) {
    return known->second;
  }
  EventSite& site = site_of(event);
  Transition& made = known->second = {site.ignored ? from : Automata::unknown, Automata::unknown, &site, nullptr};
  if (site.ignored || site.unplaceable) {
    return made;
  }
  std::vector<PointId> taken;
  made.to = automata_.step(from, site.candidates, taken);
  if (event.kind == CW_SPAWN && !taken.empty()) {
    made.child = automata_.child_start(taken);
    made.child_entry = entry_of(taken);
  }
  return made;
}

Stepper::EventSite& Stepper::site_of(const Event& event) {
  const auto [known, added] = sites_.try_emplace({event.pc, event.kind});
  EventSite& site = known->second;
  if (!added) {
    return site;
  }
  const std::vector<SourceFrame> frames = code_.frames_of(event.pc);
  const CodeMap::Role role = frames.empty() ? CodeMap::Role::Helper : code_.role(frames.front());
  site.ignored = role == CodeMap::Role::BuiltIn || role == CodeMap::Role::Helper;
  site.unplaceable = role == CodeMap::Role::Initializer || (!site.ignored && code_.is_displaced(frames.front()));
  if (!site.ignored && !site.unplaceable) {
    site.function = frames.front().function;
    site.candidates = code_.points_on_line(frames.front());
    // A name that is linked to the runtime's own operation makes an event with no point of its own.
    const bool indirect = std::ranges::any_of(site.candidates, [&](PointId id) { return model_.points[id].indirect; });
    std::erase_if(site.candidates, [&](PointId id) { return !produces(model_, model_.points[id], event.kind); });
    site.unplaceable = indirect && site.candidates.empty();
  }
  return site;
}

Stepper::EntryCounts* Stepper::entry_named(const std::string& function) {
  return &entries_.try_emplace(function, EntryCounts{function}).first->second;
}

// A go statement that may start any of several functions, or only one that does nothing, is named for its own place.
Stepper::EntryCounts* Stepper::entry_of(std::span<const PointId> spawns) {
  absl::flat_hash_set<std::string> names;
  for (const PointId spawn : spawns) {
    for (const RoutineId routine : model_.list(model_.points[spawn].targets)) {
      names.insert(model_.function_of(routine).name);
    }
  }
  return entry_named(names.size() == 1 ? *names.begin()
                                       : "go in " + model_.function_of(model_.points[spawns.front()].routine).name);
}

void Stepper::forget_states_if_heavy() {
  if (automata_.weight() + 10 * transitions_.size() > heaviest_states) {
    automata_.forget_states();
    transitions_.clear();
    endings_.clear();
    for (auto& [id, goroutine] : goroutines_) {
      goroutine.state = Automata::unknown;
    }
  }
}

// A goroutine that had the same stack in two looks, and no event since the first, was really there.
void Stepper::resynchronise(const Snapshot& earlier, const Snapshot& later,
                            const std::function<const Placement&(const Goroutine&)>& placement_in_earlier) {
  const std::uint32_t lost_then = std::exchange(lost_before_last_look_, lost_);
  absl::flat_hash_map<GoroutineId, const Goroutine*> present;
  for (const Goroutine& goroutine : later.goroutines) {
    present.emplace(goroutine.id, &goroutine);
  }
  absl::erase_if(goroutines_, [&](const auto& tracked) {
    return tracked.second.time < earlier.started && !present.contains(tracked.first);
  });
  goroutines_.rehash(0);  // Or it would keep the size of the largest burst.
  absl::flat_hash_map<const Placement*, State> states;
  for (const Goroutine& goroutine : earlier.goroutines) {
    const auto again = present.find(goroutine.id);
    if (goroutine.system || !goroutine.parked || again == present.end() ||
        later.stacks[again->second->stack] != earlier.stacks[goroutine.stack]) {
      continue;
    }
    Tracked& tracked = goroutines_[goroutine.id];
    const bool has_place = tracked.entry != nullptr && tracked.lost == lost_then && !automata_.is_open(tracked.state);
    if (has_place || tracked.time >= earlier.started || !may_work(later.finished)) {
      continue;
    }
    const Placement& placement = placement_in_earlier(goroutine);
    if (tracked.entry == nullptr && !placement.calls.empty() &&
        model_.points[placement.calls.front()].action == Action::Spawn) {
      tracked.entry = entry_of(std::span(placement.calls).first(1));
      ++tracked.entry->counts.goroutines;
    }
    if (placement.exact && !placement.innermost.empty()) {
      const auto [state, added] = states.try_emplace(&placement);
      if (added) {
        state->second = automata_.resume(placement.innermost, placement.calls);
      }
      tracked = {state->second, lost_then, 0, earlier.finished, tracked.entry};
    }
  }
}

Stepper::LastUse Stepper::last_use(PointId point) const {
  LastUse last;
  for (const auto& [key, site] : sites_) {
    // The table's order differs from run to run, so it must not break a tie.
    if (std::tie(site.last.time, site.last.goroutine) > std::tie(last.time, last.goroutine) &&
        std::ranges::binary_search(site.candidates, point)) {
      last = site.last;
    }
  }
  return last;
}

std::vector<PointId> Stepper::allowed(GoroutineId id) {
  const auto tracked = goroutines_.find(id);
  const bool placed = tracked != goroutines_.end() && tracked->second.lost == lost_ && tracked->second.unwinding == 0 &&
                      !automata_.is_open(tracked->second.state);
  return placed ? automata_.enabled(tracked->second.state) : std::vector<PointId>();
}

void Stepper::add_counts(Summary& summary) const {
  for (const auto& [key, site] : sites_) {
    if (site.steps > 0) {
      summary.steps += site.steps;
      summary.steps_by_function[traceback_name(site.function)] += site.steps;
    }
  }
  for (const auto& [function, entry] : entries_) {
    summary.entries[function] = entry.counts;
  }
}

}  // namespace chanwatch
