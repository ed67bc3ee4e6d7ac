#pragma once

#include "projection/conformance/role_search.hpp"
#include "static/role/order.hpp"

namespace chanwatch::protocol {

using role::RoleCall;

inline constexpr auto may_cross = "sessions that run at once share a channel, so it may take another's message";

// The peers of one instance of a role that have no function. Each is whatever code has the other ends of its channels.
class UnboundPeers {
 public:
  using Trace = role::Trace;

  UnboundPeers(const RoleSearch::Setting& setting, role::Order& order, Role role, const RoleCall& instance)
      : setting_(setting), order_(order), role_(role), instance_(instance) {}

  // Why the operation may not meet that peer in this session, or nothing.
  std::string doubt_about(const role::Operation& operation, const Trace& trace, Role peer, bool sends, bool is_first);

 private:
  bool is_held_by_peer(const role::Operation& operation, const Trace& trace);
  bool may_be_closed(const role::Operation& send, const Trace& trace);

  const RoleSearch::Setting& setting_;
  role::Order& order_;
  Role role_;
  RoleCall instance_;
  std::map<Role, std::set<role::Site>> sources_;  // By peer: the instructions that give the instance its channels.
};

}  // namespace chanwatch::protocol
