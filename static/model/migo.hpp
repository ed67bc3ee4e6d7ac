#pragma once

#include <ostream>

#include "static/model/model.hpp"

namespace chanwatch {

// Writes the channel behaviour of `entries`, started side by side, as a MiGo program.
void write_migo(std::ostream& out, const Model& model, const std::vector<RoutineId>& entries);

}  // namespace chanwatch
