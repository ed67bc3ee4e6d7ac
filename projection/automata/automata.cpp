#include "projection/automata/automata.hpp"

#include <algorithm>

namespace chanwatch {
namespace {

// A state with more says next to nothing of the stack, and so is seldom met twice. An open one is.
constexpr std::size_t most_calls = 2000;
constexpr ListId spawns_key = no_id;  // The index knows only the lists of calls.

template <typename Items>
void append(std::vector<std::uint32_t>& to, const Items& items) {
  to.insert(to.end(), items.begin(), items.end());
}

std::uint32_t take_last(std::vector<std::uint32_t>& items) {
  const std::uint32_t last = items.back();
  items.pop_back();
  return last;
}

void sort_and_deduplicate(std::vector<std::uint32_t>& items) {
  std::ranges::sort(items);
  items.erase(std::ranges::unique(items).begin(), items.end());
}

}  // namespace

bool is_observable(const Point& point) {
  return point.action == Action::Select || point.action == Action::Spawn ||
         (point.action <= Action::Close && !point.is_case && !point.indirect);
}

Automata::Automata(const Model& model, const CallIndex& index)
    : model_(model),
      index_(index),
      opening_(model.points.size()),
      silent_lists_(model.list_starts.size()),
      seen_points_(model.points.size()),
      seen_routines_(model.routines.size()),
      leading_routines_(model.routines.size()),
      leading_lists_(model.list_starts.size()),
      seen_lists_(model.list_starts.size()) {
  find_openings();
  forget_states();
}

void Automata::forget_states() {
  ids_.clear();
  states_.clear();
  weight_ = 0;
  intern({.open = true});
}

void Automata::find_openings() {
  std::vector<PointId> open;
  open.reserve(model_.routines.size());
  for (const Routine& routine : model_.routines) {
    open.push_back(routine.entry);
  }
  while (!open.empty()) {
    const PointId id = take_last(open);
    if (opening_[id]) {
      continue;
    }
    opening_[id] = true;
    const Point& point = model_.points[id];
    if (point.action == Action::Return) {
      for (const ListId list : index_.lists_naming(point.routine)) {
        if (!silent_lists_[list]) {
          silent_lists_[list] = true;
          for (const PointId call : index_.calls_of(list)) {
            append(open, model_.list(opening_[call] ? model_.points[call].next : 0));
          }
        }
      }
    } else if (point.action == Action::Call ? point.optional || silent_lists_[point.targets] : !is_observable(point)) {
      append(open, model_.list(point.next));
    }
  }
}

Automata::State Automata::intern(Configuration configuration) {
  work_ += configuration.points.size() + configuration.calls.size();
  sort_and_deduplicate(configuration.points);
  sort_and_deduplicate(configuration.calls);
  const auto [known, added] = ids_.try_emplace(std::move(configuration), states_.size());
  if (added) {
    states_.push_back(&known->first);
    weight_ += known->first.points.capacity() + known->first.calls.capacity() + 32;
  }
  return known->second;
}

Automata::State Automata::main_start() { return intern({.points = {model_.routines[model_.main].entry}}); }

Automata::State Automata::child_start(std::span<const PointId> spawns) {
  Configuration start{.calls = {spawns.begin(), spawns.end()}};
  for (const PointId spawn : spawns) {
    start.may_be_idle = start.may_be_idle || model_.points[spawn].optional;
    for (const RoutineId routine : model_.list(model_.points[spawn].targets)) {
      start.points.push_back(model_.routines[routine].entry);
    }
  }
  return intern(std::move(start));
}

Automata::State Automata::resume(std::vector<PointId> points, std::vector<PointId> calls) {
  return intern({.points = std::move(points), .calls = std::move(calls)});
}

Automata::CallsByList Automata::calls_by_list(const Configuration& from) const {
  CallsByList calls;
  for (const PointId call : from.calls) {
    calls[model_.points[call].action == Action::Spawn ? spawns_key : model_.points[call].targets].push_back(call);
  }
  return calls;
}

// Each call is given out only once.
std::vector<PointId> Automata::take_calls_into(RoutineId routine, CallsByList& calls) const {
  std::vector<PointId> taken;
  for (const ListId list : index_.lists_naming(routine)) {
    if (const auto found = calls.extract(list)) {
      append(taken, found.mapped());
    }
  }
  std::erase_if(calls[spawns_key], [&](PointId spawn) {
    const bool starts_it = std::ranges::binary_search(model_.list(model_.points[spawn].targets), routine);
    if (starts_it) {
      taken.push_back(spawn);
    }
    return starts_it;
  });
  return taken;
}

Automata::SilentClosure Automata::explore(const Configuration& from) {
  SilentClosure found{.ends = from.open || from.may_be_idle};
  seen_points_.clear();
  seen_lists_.clear();
  std::vector<PointId> open = from.points;
  CallsByList on_stack = calls_by_list(from);
  const auto leave = [&](PointId call) {
    model_.points[call].action == Action::Spawn ? static_cast<void>(found.ends = true)
                                                : append(open, model_.list(model_.points[call].next));
  };
  while (!open.empty()) {
    const PointId id = take_last(open);
    ++work_;
    if (!seen_points_.insert(id)) {
      continue;
    }
    const Point& point = model_.points[id];
    if (is_observable(point)) {
      found.observable.push_back(id);
    } else if (point.action == Action::Call) {
      found.calls.push_back(id);
      append(open, model_.list(point.optional || silent_lists_[point.targets] ? point.next : 0));
    } else if (point.action != Action::Return) {
      append(open, model_.list(point.next));
    } else if (point.routine == model_.main) {
      found.ends = true;
    } else if (from.open) {
      for (const ListId list : index_.lists_naming(point.routine)) {
        std::ranges::for_each(index_.calls_of(seen_lists_.insert(list) ? list : 0), leave);
      }
    } else {
      std::ranges::for_each(take_calls_into(point.routine, on_stack), leave);
    }
  }
  return found;
}

// Marks the routines whose first event can be a candidate. And the lists that name them.
void Automata::mark_calls_leading_to(std::span<const PointId> candidates) {
  leading_routines_.clear();
  leading_lists_.clear();
  std::vector<PointId> leading;
  std::ranges::copy_if(candidates, std::back_inserter(leading), [&](PointId id) { return opening_[id]; });
  for (std::size_t next = 0; next < leading.size(); ++next) {
    const RoutineId routine = model_.points[leading[next]].routine;
    if (!leading_routines_.insert(routine)) {
      continue;
    }
    for (const ListId list : index_.lists_naming(routine)) {
      if (leading_lists_.insert(list)) {
        std::ranges::copy_if(index_.calls_of(list), std::back_inserter(leading),
                             [&](PointId id) { return opening_[id]; });
      }
    }
  }
  work_ += leading.size();
}

void Automata::add_leading_points(const Routine& routine, std::span<const PointId> candidates,
                                  std::vector<PointId>& to) {
  work_ += routine.end - routine.first;
  for (PointId id = routine.first; id < routine.end; ++id) {
    const Point& point = model_.points[id];
    if (opening_[id] && (point.action == Action::Call ? leading_lists_.contains(point.targets)
                                                      : std::ranges::binary_search(candidates, id))) {
      to.push_back(id);
    }
  }
}

void Automata::keep_callers(const Configuration& from, std::vector<RoutineId> routines, std::vector<PointId>& calls) {
  seen_routines_.clear();
  CallsByList on_stack = calls_by_list(from);
  while (!routines.empty()) {
    const RoutineId routine = take_last(routines);
    if (!seen_routines_.insert(routine)) {
      continue;
    }
    for (const PointId call : take_calls_into(routine, on_stack)) {
      calls.push_back(call);
      if (model_.points[call].action == Action::Call) {
        routines.push_back(model_.points[call].routine);
      }
    }
  }
}

Automata::State Automata::step(State from, std::span<const PointId> candidates, std::vector<PointId>& taken) {
  const Configuration& before = *states_[from];
  Configuration after{.open = before.open};
  taken.clear();
  if (from == unknown) {
    append(taken, candidates);
  } else {
    mark_calls_leading_to(candidates);
    SilentClosure near = explore(before);
    std::erase_if(near.observable, [&](PointId id) { return !std::ranges::binary_search(candidates, id); });
    std::erase_if(near.calls, [&](PointId id) { return !leading_lists_.contains(model_.points[id].targets); });

    std::vector<PointId> path = near.observable;
    append(path, near.calls);
    std::vector<RoutineId> on_stack;
    std::ranges::transform(path, std::back_inserter(on_stack), [&](PointId id) { return model_.points[id].routine; });
    keep_callers(before, std::move(on_stack), after.calls);

    seen_routines_.clear();
    seen_lists_.clear();
    while (!path.empty()) {
      const PointId id = take_last(path);
      const bool is_call = model_.points[id].action == Action::Call;
      const ListId callees = model_.points[id].targets;
      (is_call ? after.calls : taken).push_back(id);
      for (const RoutineId callee : model_.list(is_call && seen_lists_.insert(callees) ? callees : 0)) {
        if (leading_routines_.contains(callee) && seen_routines_.insert(callee)) {
          add_leading_points(model_.routines[callee], candidates, path);
        }
      }
    }
    sort_and_deduplicate(taken);
  }
  if (taken.empty()) {
    return forbidden;
  }
  for (const PointId id : taken) {
    append(after.points, model_.list(model_.points[id].next));
  }
  after.open = after.open || after.calls.size() > most_calls;
  if (after.open) {
    after.calls = {};
  }
  return intern(std::move(after));
}

bool Automata::may_end(State state) { return states_[state]->open || explore(*states_[state]).ends; }

std::vector<PointId> Automata::enabled(State state) {
  SilentClosure near = explore(*states_[state]);
  seen_routines_.clear();
  while (!near.calls.empty()) {
    for (const RoutineId callee : model_.list(model_.points[take_last(near.calls)].targets)) {
      const Routine& routine = model_.routines[callee];
      for (PointId id = seen_routines_.insert(callee) ? routine.first : routine.end; id < routine.end; ++id) {
        if (opening_[id] && is_observable(model_.points[id])) {
          near.observable.push_back(id);
        } else if (opening_[id] && model_.points[id].action == Action::Call) {
          near.calls.push_back(id);
        }
      }
    }
  }
  sort_and_deduplicate(near.observable);
  return near.observable;
}

}  // namespace chanwatch
