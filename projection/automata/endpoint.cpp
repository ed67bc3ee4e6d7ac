#include "projection/automata/endpoint.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <map>
#include <set>

#include "base/graph_search.hpp"
#include "report/finding.hpp"

namespace chanwatch {
namespace {

constexpr std::size_t most_names = 3;

std::string callee_names(const Model& model, const Point& point) {
  std::set<std::string> names;
  for (const RoutineId id : model.list(point.targets)) {
    const Routine& routine = model.routines[id];
    const Point& first = model.points[routine.entry];
    names.insert(routine.frameless && acts_on_objects(first.action) ? describe(model, routine.entry)
                                                                    : model.function_of(id).name);
  }
  const std::size_t hidden = names.size() - std::min(names.size(), most_names);
  names.erase(std::next(names.begin(), static_cast<std::ptrdiff_t>(names.size() - hidden)), names.end());
  return names.empty()
             ? "(silent)"
             : fmt::format("{}{}", fmt::join(names, " | "), hidden > 0 ? fmt::format(" | {} more", hidden) : "");
}

}  // namespace

std::string describe(const Model& model, PointId id) {
  const Point& point = model.points[id];
  std::string text(name_of(point.action));
  if (runs_routines(point.action)) {
    return text + " " + callee_names(model, point);
  }
  if (point.action == Action::Select) {
    std::vector<std::string> cases;
    for (const PointId option : model.list(point.next)) {
      if (model.points[option].is_case && option != id && model.points[option].action != Action::Select) {
        cases.push_back(describe(model, option));
      }
    }
    if (point.has_default) {
      cases.emplace_back("default");
    }
    return fmt::format("select {{{}}}", fmt::join(cases, "; "));
  }
  if (!acts_on_objects(point.action)) {
    return text;
  }
  const std::span<const ObjectId> objects = model.list(point.targets);
  text += " " + (point.subject != 0    ? model.texts[point.subject]
                 : objects.size() == 1 ? model.objects[objects[0]].name
                                       : "_");
  const bool escaped = std::ranges::any_of(objects, [&](ObjectId object) { return model.objects[object].escaped; });
  return escaped || point.indirect ? text + " (unknown: escapes)" : objects.empty() ? text + " (nil or unknown)" : text;
}

std::string position_text(const Model& model, PointId id) {
  const std::uint32_t file = model.function_of(model.points[id].routine).file;
  return file == no_id || model.points[id].line == 0 ? model.function_of(model.points[id].routine).name
                                                     : brief({model.files[file], model.points[id].line});
}

std::vector<Entry> find_entries(const Model& model) {
  std::map<std::string, Entry> spawned;
  for (PointId id = 0; id < model.points.size(); ++id) {
    const Point& point = model.points[id];
    for (const RoutineId routine : model.list(point.action == Action::Spawn ? point.targets : 0)) {
      const ModelFunction& function = model.function_of(routine);
      const bool is_thunk = model.routines[routine].frameless && function.file != no_id;
      Entry& entry = spawned[is_thunk ? "go in " + function.name : function.name];
      entry.origin = std::min({entry.origin, function.origin, model.function_of(point.routine).origin});
      entry.routines.push_back(routine);
      entry.spawns.push_back(id);
    }
  }
  std::vector<Entry> entries{{"main.main", CodeOrigin::Main, {model.main}}};
  for (auto& [name, entry] : spawned) {
    entry.name = name;
    entries.push_back(std::move(entry));
  }
  return entries;
}

Endpoint project_endpoint(const Model& model, Automata& automata, const Entry& entry, std::size_t most_states) {
  std::vector<PointId> starts;
  starts.reserve(entry.routines.size());
  for (const RoutineId routine : entry.routines) {
    starts.push_back(model.routines[routine].entry);
  }
  Numbering<Automata::State> states;
  states.number_of(automata.resume(std::move(starts), entry.spawns));
  Endpoint endpoint;
  std::vector<PointId> taken;
  for (std::uint32_t from = 0; from < states.size(); ++from) {
    endpoint.may_end.push_back(automata.may_end(states[from]));
    if (from >= most_states) {
      endpoint.truncated = true;
      continue;
    }
    std::map<std::string, std::vector<PointId>> events;
    for (const PointId id : automata.enabled(states[from])) {
      events[position_text(model, id) + " " + describe(model, id)].push_back(id);
    }
    for (const auto& [label, points] : events) {
      endpoint.transitions.push_back({from, states.number_of(automata.step(states[from], points, taken)), label});
    }
  }
  return endpoint;
}

}  // namespace chanwatch
