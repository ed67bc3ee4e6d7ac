#pragma once

#include "static/model/model.hpp"

namespace chanwatch {

// Cuts a routine into straight runs of points, for writing it down. The entry's run is first. Only the last point of a
// run branches, and a select's cases belong to no run.
std::vector<std::vector<PointId>> blocks_of(const Model& model, RoutineId routine);

// The routines that `roots` may call or defer, and with `spawned` those that they may start, in the order met.
std::vector<RoutineId> routines_from(const Model& model, std::vector<RoutineId> roots, bool spawned);

}  // namespace chanwatch
