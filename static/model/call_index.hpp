#pragma once

#include "static/model/model.hpp"

namespace chanwatch {

// The call graph of a model, backwards. Many calls share one list of targets, so the index goes through the lists.
class CallIndex {
 public:
  explicit CallIndex(const Model& model);

  std::span<const ListId> lists_naming(RoutineId routine) const { return lists_[routine]; }
  std::span<const PointId> calls_of(ListId list) const;  // Call points only.

 private:
  std::vector<std::vector<ListId>> lists_;
  std::vector<std::uint32_t> starts_;
  std::vector<PointId> calls_;
};

}  // namespace chanwatch
