#pragma once

#include <absl/container/flat_hash_map.h>

#include "report/page.hpp"
#include "static/model/model.hpp"

// A goroutine's state is a stack of frames, and each is a state of its function's automaton. These draw one frame.
namespace chanwatch {

namespace checker {
struct System;
}

class ModelCharts {
 public:
  explicit ModelCharts(const Model& model);  // `model` outlives it.

  std::optional<Chart> at(const Position& position) const;  // Nothing if the line does nothing that the model has.

 private:
  const Model& model_;
  absl::flat_hash_map<std::string_view, std::vector<RoutineId>> routines_by_file_;
};

std::optional<Chart> chart_at(const checker::System& system, const Position& position);

}  // namespace chanwatch
