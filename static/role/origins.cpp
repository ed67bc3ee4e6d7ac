#include "static/role/origins.hpp"

namespace chanwatch::role {

std::vector<RoleCall> Origins::calls_of(InstanceId root) const {
  std::vector<RoleCall> role_calls;
  for (const Site call : context_.operations.flow().callers_of(root)) {
    if (!context_.role_map.below(root).contains(call.instance) ||
        context_.operations.mode_of(call.instance, call.value) == ir::CallMode::Go) {
      role_calls.push_back({root, call});
    }
  }
  return role_calls;
}

Trace Origins::trace(const Operation& operation, const std::vector<Site>& calls,
                     const std::vector<RoleCall>& role_calls) {
  return OriginSearch(context_, counter_, role_calls).trace(operation, calls);
}

}  // namespace chanwatch::role
