#include "static/role/origins.hpp"

namespace chanwatch::role {

std::vector<Play> Origins::plays_of(InstanceId root) const {
  std::vector<Play> plays;
  for (const Site call : context_.operations.flow().callers_of(root)) {
    if (!context_.troupe.below(root).contains(call.instance) ||
        context_.operations.mode_of(call.instance, call.value) == ir::CallMode::Go) {
      plays.push_back({root, call});
    }
  }
  return plays;
}

Trace Origins::trace(const Operation& operation, const std::vector<Site>& calls, const std::vector<Play>& plays) {
  return OriginSearch(context_, counter_, plays).trace(operation, calls);
}

}  // namespace chanwatch::role
