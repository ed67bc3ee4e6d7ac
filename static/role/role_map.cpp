#include "static/role/role_map.hpp"

namespace chanwatch::role {

RoleMap::RoleMap(Operations& operations, Roots roots) : operations_(operations), roots_(std::move(roots)) {
  for (std::size_t role = 0; role < roots_.size(); ++role) {
    for (const InstanceId root : roots_[role]) {
      for (const InstanceId instance : below(root)) {
        roles_[instance] |= std::uint64_t{1} << role;
      }
    }
  }
  const std::set<InstanceId> starts = roots_but(alias::no_instance);
  for (InstanceId instance = 0; instance < operations.analysis().instances().size(); ++instance) {
    const auto is_go = [&](Site call) { return operations.mode_of(call.instance, call.value) == ir::CallMode::Go; };
    if (!starts.contains(instance) && !others_.contains(instance) &&
        (instance < alias::Analysis::root_count ||
         std::ranges::any_of(operations.flow().callers_of(instance), is_go))) {
      others_.merge(operations.called_from(instance, starts));
    }
  }
}

std::set<InstanceId> RoleMap::roots_but(InstanceId root) const {
  std::set<InstanceId> others;
  for (const std::vector<InstanceId>& each : roots_) {
    others.insert(each.begin(), each.end());
  }
  others.erase(root);
  return others;
}

const std::set<InstanceId>& RoleMap::below(InstanceId instance) const {
  const auto [known, added] = below_.try_emplace(instance);
  if (added) {
    known->second = operations_.called_from(instance, roots_but(instance));
  }
  return known->second;
}

std::uint64_t RoleMap::roles_of(InstanceId instance) const {
  const auto found = roles_.find(instance);
  return found == roles_.end() ? 0 : found->second;
}

RoleMap::Ends RoleMap::doing(Action action, const Operation& on_channel_of) const {
  Ends ends{.has_others = on_channel_of.is_open};
  for (const Operation* each : operations_.on(on_channel_of.channels, action)) {
    ends.roles |= roles_of(*each);
    ends.has_others = ends.has_others || is_run_by_others(*each);
  }
  return ends;
}

}  // namespace chanwatch::role
