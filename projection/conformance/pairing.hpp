#pragma once

#include "projection/conformance/role_search.hpp"
#include "static/role/order.hpp"

namespace chanwatch::protocol {

using role::RoleCall;

// The two ends of each message must be on one channel, which neither role's own search can see. Outcomes are by role.
class Pairing {
 public:
  Pairing(const RoleSearch::Setting& setting, std::vector<RoleSearch::Outcome>& outcomes);

  void add_unmet_uses();  // Violations, where the ends have no channel in common.
  void add_doubts();      // Where they may be on those of different sessions, or the channel may be closed.

 private:
  using Trace = role::Trace;
  using End = const std::pair<const RoleSearch::Access, RoleSearch::Use>*;
  // The code that takes each half of one message of the protocol.
  struct Exchange {
    Role from = 0;
    Role to = 0;
    std::vector<End> sends;
    std::vector<End> receipts;
  };
  struct InstancePair {
    Role first = 0;
    Role second = 0;
    std::vector<RoleCall> instances;  // One of each.

    const RoleCall& of(Role role) const { return instances[role == first ? 0 : 1]; }
    bool has(const Exchange& exchange) const {
      return std::minmax(exchange.from, exchange.to) == std::minmax(first, second);
    }
  };

  std::vector<RoleCall> instances_of(Role role) const;
  std::vector<Trace> traces_of(End end, const InstancePair& pair, Role role);
  std::set<role::Origin> origins_of(const InstancePair& pair, Role role, bool only_given = false);
  role::Runs runs_of(const InstancePair& pair, Role role, const role::Origin& origin);
  void check_roles(Role first, Role second);
  void check_channels(const InstancePair& pair, const Exchange& exchange);
  void check_sharing(const InstancePair& pair, const Exchange& exchange);
  void check_closes(const InstancePair& pair, const Exchange& exchange, End send);
  bool is_of_session(const role::Operation& close, const InstancePair& pair);
  void check_route(const RoleCall& instance, Role role, End end, const Trace& trace);
  void check_rings();
  void check_unbound_peers(Role role, const RoleCall& instance);
  void doubt(Role role, End end, const std::string& why);

  const RoleSearch::Setting& setting_;
  const Contract& contract_;
  std::vector<RoleSearch::Outcome>& outcomes_;
  std::vector<Exchange> exchanges_;
  std::map<std::pair<End, std::vector<RoleCall>>, std::vector<Trace>> traces_;
  role::Order order_;
  std::map<RoleCall, std::set<std::vector<role::Site>>> routes_;  // Of the channels that each is given.
  std::vector<RoleSet> partners_;                                 // By role: those that are given a channel with it.
  std::set<const Exchange*> shared_;  // Sessions that run at once have their channel in common.
};

}  // namespace chanwatch::protocol
