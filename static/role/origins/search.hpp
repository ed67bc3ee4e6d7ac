#pragma once

#include <functional>

#include "static/role/origins/origin.hpp"
#include "static/role/role_map.hpp"

namespace chanwatch::role {

class RunCounter;

// What all searches share.
struct SearchContext {
  Operations& operations;
  const RoleMap& role_map;
  std::function<bool(const Operation&)> is_message;
  std::map<InstanceId, std::set<InstanceId>> above{};  // All that may call or start each instance, once asked for.
};

// Follows one value back to the instructions that give it. Each is used once.
class OriginSearch {
 public:
  struct Query {
    Site site;
    std::vector<Step> path;
    std::vector<Site> calls;
    std::size_t given = 0;  // How many of them led to the operation, rather than down to a result.

    auto operator<=>(const Query&) const = default;
  };
  using Found = std::set<Origin>;

  OriginSearch(SearchContext& context, RunCounter& counter, std::vector<RoleCall> role_calls = {})
      : context_(context), counter_(counter), role_calls_(std::move(role_calls)) {}

  Trace trace(const Operation& operation, const std::vector<Site>& calls);
  Found resolve(const Query& query);
  bool is_stale() const { return trace_.is_stale; }

 private:
  Found follow(Query query);
  Found stop(const Query& query, bool is_fresh = false);
  Found from_makers(const Query& query);
  Found from_variable(const Query& query);
  Found from_callers(const Query& query);
  Found from_callees(const Query& query);
  Found from_senders(const Query& query);
  Found joined(const Query& query, Found found, bool is_fresh);
  bool is_called_where_made(InstanceId closure);
  bool may_run_after(InstanceId instance, const Origin& origin);
  bool is_in_role(const Query& query) const;
  bool is_of_other_session(InstanceId instance) const;

  SearchContext& context_;
  Operations& operations_ = context_.operations;
  Flow& flow_ = operations_.flow();
  const RoleMap& role_map_ = context_.role_map;
  RunCounter& counter_;
  std::vector<RoleCall> role_calls_;
  std::vector<Site> use_;  // The calls, and then the operation.
  std::map<Query, Found> known_;
  std::set<Site> rounds_;       // Phis and parameters that have carried it into another round.
  std::set<Site> producers_;    // Instructions and calls that give a new one each time.
  bool is_superseded_ = false;  // By a later message.
  Trace trace_;
};

}  // namespace chanwatch::role
