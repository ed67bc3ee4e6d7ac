#pragma once

#include "projection/conformance/arrivals.hpp"
#include "projection/conformance/role_search.hpp"

namespace chanwatch::protocol {

// What a role must be ready to receive, and what may reach it too early.
class ReceiveRules {
 public:
  explicit ReceiveRules(RoleSearch& search) : search_(search) {}

  void apply(const role::Node& node);  // One that has a receive.

 private:
  role::RoleMap::Ends senders_of(const role::Move& move) const;
  RoleSearch::Steps allowed_receipts(const role::Move& move);
  void check_senders(const role::Move& move);
  void refuse_receive(const role::Node& node, const RoleSearch::Steps& missing);
  void look_for_race(const role::Node& node, const role::Move& move);

  RoleSearch& search_;
  const RoleSearch::Setting& setting_ = search_.setting();
  const Contract& contract_ = setting_.contract;
  Role role_ = search_.own_role();
  Arrivals arrivals_{setting_.protocol, role_, setting_.is_unbuffered};
};

}  // namespace chanwatch::protocol
