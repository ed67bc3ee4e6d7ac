#pragma once

#include "static/role/origins/run_counter.hpp"

namespace chanwatch::role {

// Alias analysis takes all the channels of one `make` for one. Two operations are on the very same channel only if both
// have it from one run of one instruction, by ways that cannot mix one run's value with another's.
class Origins {
 public:
  Origins(Operations& operations, const RoleMap& role_map, std::function<bool(const Operation&)> is_message)
      : context_{operations, role_map, std::move(is_message)}, counter_(context_) {}
  Origins(const Origins&) = delete;
  Origins& operator=(const Origins&) = delete;

  std::vector<RoleCall> calls_of(InstanceId root) const {
    std::vector<RoleCall> role_calls;
    for (const Site call : context_.operations.flow().callers_of(root)) {
      if (!context_.role_map.below(root).contains(call.instance) ||
          context_.operations.mode_of(call.instance, call.value) == ir::CallMode::Go) {
        role_calls.push_back({root, call});
      }
    }
    return role_calls;
  }
  // `calls` lead from a root to the operation. Of the roles of `role_calls`, only those role calls are in the session.
  Trace trace(const Operation& operation, const std::vector<Site>& calls, const std::vector<RoleCall>& role_calls) {
    return OriginSearch(context_, counter_, role_calls).trace(operation, calls);
  }
  Runs runs_of(const RoleCall& role_call, const Origin& origin) { return counter_.runs_of(role_call, origin); }
  bool is_single(Channel channel) { return counter_.is_single(channel); }
  bool is_make(const Origin& origin) const { return counter_.is_make(origin); }

 private:
  SearchContext context_;
  RunCounter counter_;
};

}  // namespace chanwatch::role
