#include "static/model/call_index.hpp"

#include <numeric>

namespace chanwatch {

CallIndex::CallIndex(const Model& model) : lists_(model.routines.size()), starts_(model.list_starts.size()) {
  for (const Point& point : model.points) {
    if (point.action == Action::Call && starts_[point.targets]++ == 0) {
      for (const RoutineId callee : model.list(point.targets)) {
        lists_[callee].push_back(point.targets);
      }
    }
  }
  std::partial_sum(starts_.begin(), starts_.end(), starts_.begin());
  calls_.resize(starts_.back());
  for (PointId id = 0; id < model.points.size(); ++id) {
    if (model.points[id].action == Action::Call) {
      calls_[--starts_[model.points[id].targets]] = id;
    }
  }
}

std::span<const PointId> CallIndex::calls_of(ListId list) const {
  return {calls_.data() + starts_[list], calls_.data() + starts_[list + 1]};
}

}  // namespace chanwatch
