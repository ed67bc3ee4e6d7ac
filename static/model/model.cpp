#include "static/model/model.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <array>

namespace chanwatch {
namespace {

bool optional_index(std::uint32_t index, std::size_t size) { return index == no_id || index < size; }

bool list_within(const Model& model, ListId id, std::size_t first, std::size_t end) {
  if (id >= model.list_starts.size() - 1) {
    return false;
  }
  const auto items = model.list(id);
  return items.empty() || (items.front() >= first && items.back() < end);
}

bool routine_is_sound(const Model& model, RoutineId id) {
  const Routine& routine = model.routines[id];
  if (routine.function >= model.functions.size() || routine.entry < routine.first || routine.entry >= routine.end ||
      routine.end > model.points.size()) {
    return false;
  }
  const auto own = [&](ListId list) { return list_within(model, list, routine.first, routine.end); };
  for (PointId at = routine.first; at < routine.end; ++at) {
    const Point& point = model.points[at];
    const std::size_t targets = acts_on_objects(point.action) ? model.objects.size()
                                : runs_routines(point.action) ? model.routines.size()
                                                              : 0;
    if (point.action > Action::Return || point.routine != id || point.subject >= model.texts.size() ||
        !own(point.next) || !list_within(model, point.targets, 0, targets)) {
      return false;
    }
  }
  return std::ranges::is_sorted(routine.sites, {}, &Site::last_line) &&
         std::ranges::all_of(routine.sites, [&](const Site& site) {
           return own(site.points) && own(site.resume) && own(site.defers) &&
                  std::ranges::all_of(model.list(site.defers),
                                      [&](PointId at) { return model.points[at].action == Action::Defer; });
         });
}

}  // namespace

std::string_view name_of(Action action) {
  static constexpr std::array names{"send",    "receive", "close", "lock",      "unlock", "rlock",
                                    "runlock", "add",     "wait",  "cond-wait", "signal", "make",
                                    "call",    "spawn",   "defer", "select",    "choice", "return"};
  return names.at(static_cast<std::size_t>(action));
}

const Site* Model::site_at(RoutineId routine, std::uint32_t line) const {
  const std::vector<Site>& sites = routines[routine].sites;
  const auto found = std::ranges::lower_bound(sites, line, {}, &Site::last_line);
  return found != sites.end() && found->first_line <= line ? &*found : nullptr;
}

std::string find_model_defect(const Model& model) {
  if (model.list_starts.size() < 2 || !std::ranges::is_sorted(model.list_starts) ||
      model.list_starts.back() != model.list_items.size() || model.list_starts[1] != 0) {
    return "its table of lists is out of order";
  }
  // Sorted lists can be checked by their ends, however often they are shared.
  for (ListId id = 0; id + 1 < model.list_starts.size(); ++id) {
    if (!std::ranges::is_sorted(model.list(id))) {
      return fmt::format("list {} is out of order", id);
    }
  }
  if (std::max({model.main, model.timers, model.background}) >= model.routines.size()) {
    return "it has no entry";
  }
  for (const ModelFunction& function : model.functions) {
    if (!optional_index(function.file, model.files.size()) || function.origin > CodeOrigin::Standard) {
      return fmt::format("function {} has no valid source", function.name);
    }
  }
  for (const Object& object : model.objects) {
    if (!optional_index(object.file, model.files.size()) || !optional_index(object.function, model.functions.size())) {
      return fmt::format("object {} has no valid source", object.name);
    }
  }
  PointId expected = 0;
  for (RoutineId id = 0; id < model.routines.size(); ++id) {
    if (model.routines[id].first != expected || !routine_is_sound(model, id)) {
      return fmt::format("routine {} refers to something that is not there", id);
    }
    expected = model.routines[id].end;
  }
  return expected == model.points.size() ? slice::find_defect(model) : "some points belong to no routine";
}

}  // namespace chanwatch
