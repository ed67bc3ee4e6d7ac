#pragma once

#include "static/role/operations.hpp"

namespace chanwatch::role {

// Which roles run each operation, and so which are at the other end of its channel. Role n is bit n of a set.
class RoleMap {
 public:
  using Roots = std::vector<std::vector<InstanceId>>;  // By role.
  struct Ends {
    std::uint64_t roles = 0;
    bool has_others = false;  // Code with no role, in the program or outside it.
  };

  RoleMap(Operations& operations, Roots roots);

  const Roots& roots() const { return roots_; }
  std::set<InstanceId> roots_but(InstanceId root) const;
  std::uint64_t roles_of(InstanceId instance) const;
  std::uint64_t roles_of(const Operation& operation) const { return roles_of(operation.instance); }
  // By code with no role, though a role may call the same function.
  bool is_run_by_others(const Operation& operation) const { return others_.contains(operation.instance); }
  Ends doing(Action action, const Operation& on_channel_of) const;
  const std::set<InstanceId>& below(InstanceId instance) const;  // All that it calls, short of where a role begins.

 private:
  const Operations& operations_;
  Roots roots_;
  std::map<InstanceId, std::uint64_t> roles_;
  std::set<InstanceId> others_;
  mutable std::map<InstanceId, std::set<InstanceId>> below_;
};

}  // namespace chanwatch::role
