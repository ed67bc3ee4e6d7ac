#include "static/model/blocks.hpp"

namespace chanwatch {

std::vector<std::vector<PointId>> blocks_of(const Model& model, RoutineId id) {
  const Routine& routine = model.routines[id];
  const auto runs_on = [&](PointId at) {
    const Point& point = model.points[at];
    return model.list(point.next).size() == 1 && point.action != Action::Select && !point.is_case;
  };
  std::vector<std::uint32_t> ways_in(routine.end - routine.first);
  ways_in[routine.entry - routine.first] = 2;
  for (PointId at = routine.first; at < routine.end; ++at) {
    for (const PointId next : model.list(model.points[at].next)) {
      ways_in[next - routine.first] += runs_on(at) ? 1 : 2;
    }
  }
  const auto starts_a_run = [&](PointId at) { return ways_in[at - routine.first] > 1; };
  std::vector<std::vector<PointId>> blocks{{routine.entry}};
  for (PointId at = routine.first; at < routine.end; ++at) {
    if (starts_a_run(at) && at != routine.entry && !model.points[at].is_case) {
      blocks.push_back({at});
    }
  }
  for (std::vector<PointId>& block : blocks) {
    while (runs_on(block.back()) && !starts_a_run(model.list(model.points[block.back()].next)[0])) {
      block.push_back(model.list(model.points[block.back()].next)[0]);
    }
  }
  return blocks;
}

std::vector<RoutineId> routines_from(const Model& model, std::vector<RoutineId> roots, bool spawned) {
  std::vector<bool> seen(model.routines.size());
  const auto is_new = [&](RoutineId routine) { return !seen[routine] && (seen[routine] = true); };
  std::erase_if(roots, [&](RoutineId routine) { return !is_new(routine); });
  for (std::size_t next = 0; next < roots.size(); ++next) {
    const Routine& routine = model.routines[roots[next]];
    for (PointId at = routine.first; at < routine.end; ++at) {
      const Point& point = model.points[at];
      if (runs_routines(point.action) && (spawned || point.action != Action::Spawn)) {
        for (const RoutineId callee : model.list(point.targets)) {
          if (is_new(callee)) {
            roots.push_back(callee);
          }
        }
      }
    }
  }
  return roots;
}

}  // namespace chanwatch
