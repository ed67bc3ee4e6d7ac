#include "static/model/model.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <array>

namespace chanwatch {
namespace {

class Checker {
 public:
  explicit Checker(const Model& model) : model_(model) {}

  std::string defect() {
    if (model_.list_starts.size() < 2 || !std::ranges::is_sorted(model_.list_starts) ||
        model_.list_starts.back() != model_.list_items.size() || model_.list_starts[1] != 0) {
      return "its table of lists is out of order";
    }
    // Sorted lists can be checked by their ends, however often they are shared.
    for (ListId id = 0; id + 1 < model_.list_starts.size(); ++id) {
      if (!std::ranges::is_sorted(model_.list(id))) {
        return fmt::format("list {} is out of order", id);
      }
    }
    if (std::max({model_.main, model_.timers, model_.background}) >= model_.routines.size()) {
      return "it has no entry";
    }
    for (const ModelFunction& function : model_.functions) {
      if (!optional_index(function.file, model_.files.size()) || function.origin > CodeOrigin::Standard) {
        return fmt::format("function {} has no valid source", function.name);
      }
    }
    for (const Object& object : model_.objects) {
      if (!optional_index(object.file, model_.files.size()) ||
          !optional_index(object.function, model_.functions.size())) {
        return fmt::format("object {} has no valid source", object.name);
      }
    }
    PointId expected = 0;
    for (RoutineId id = 0; id < model_.routines.size(); ++id) {
      if (model_.routines[id].first != expected || !routine_is_sound(id)) {
        return fmt::format("routine {} refers to something that is not there", id);
      }
      expected = model_.routines[id].end;
    }
    return expected == model_.points.size() ? "" : "some points belong to no routine";
  }

 private:
  static bool optional_index(std::uint32_t index, std::size_t size) { return index == no_id || index < size; }

  bool list_within(ListId id, std::size_t first, std::size_t end) const {
    if (id >= model_.list_starts.size() - 1) {
      return false;
    }
    const auto items = model_.list(id);
    return items.empty() || (items.front() >= first && items.back() < end);
  }

  bool routine_is_sound(RoutineId id) const {
    const Routine& routine = model_.routines[id];
    if (routine.function >= model_.functions.size() || routine.entry < routine.first || routine.entry >= routine.end ||
        routine.end > model_.points.size()) {
      return false;
    }
    const auto own = [&](ListId list) { return list_within(list, routine.first, routine.end); };
    for (PointId at = routine.first; at < routine.end; ++at) {
      const Point& point = model_.points[at];
      const std::size_t targets = acts_on_objects(point.action) ? model_.objects.size()
                                  : runs_routines(point.action) ? model_.routines.size()
                                                                : 0;
      if (point.action > Action::Return || point.routine != id || point.subject >= model_.texts.size() ||
          !own(point.next) || !list_within(point.targets, 0, targets)) {
        return false;
      }
    }
    return std::ranges::is_sorted(routine.sites, {}, &Site::last_line) &&
           std::ranges::all_of(routine.sites, [&](const Site& site) {
             return own(site.points) && own(site.resume) && own(site.defers) &&
                    std::ranges::all_of(model_.list(site.defers),
                                        [&](PointId at) { return model_.points[at].action == Action::Defer; });
           });
  }

  const Model& model_;
};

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

std::string find_model_defect(const Model& model) { return Checker(model).defect(); }

}  // namespace chanwatch
