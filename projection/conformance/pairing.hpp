#pragma once

#include "projection/conformance/conformance.hpp"
#include "static/role/order.hpp"

namespace chanwatch::protocol {

// The two ends of each message must be on one channel, which neither role's own search can see. Outcomes are by role.
class Pairing {
 public:
  Pairing(const Conformance::Setting& setting, std::vector<Conformance::Outcome>& outcomes);

  void add_unmet_uses();  // Violations, where the ends have no channel in common.
  void add_doubts();      // Where they may be on those of different sessions, or the channel may be closed.

 private:
  static constexpr auto may_cross = "sessions that run at once share a channel, so it may take another's message";

  using Play = role::RoleCall;
  using Trace = role::Trace;
  using End = const std::pair<const Conformance::Access, Conformance::Use>*;
  // The code that takes each half of one message of the protocol.
  struct Exchange {
    Role from = 0;
    Role to = 0;
    std::vector<End> sends;
    std::vector<End> receipts;
  };
  struct Couple {
    Role first = 0;
    Role second = 0;
    std::vector<Play> plays;  // One of each.

    const Play& of(Role role) const { return plays[role == first ? 0 : 1]; }
    bool has(const Exchange& exchange) const {
      return std::minmax(exchange.from, exchange.to) == std::minmax(first, second);
    }
  };

  std::vector<Play> plays_of(Role role) const;
  std::vector<Trace> traces_of(End end, const Couple& couple, Role role);
  std::set<role::Origin> origins_of(const Couple& couple, Role role, bool only_given = false);
  role::Runs runs_of(const Couple& couple, Role role, const role::Origin& origin);
  void check_roles(Role first, Role second);
  void check_channels(const Couple& couple, const Exchange& exchange);
  void check_sharing(const Couple& couple, const Exchange& exchange);
  void check_closes(const Couple& couple, const Exchange& exchange, End send);
  bool is_of_session(const role::Operation& close, const Couple& couple);
  void check_route(const Play& play, Role role, End end, const Trace& trace);
  void check_rings();
  void check_uncast(Role role, const Play& play);
  bool is_held_by_peer(const role::Operation& operation, const Trace& trace, const Play& play);
  bool may_be_closed(const role::Operation& send, const Trace& trace, Role role, const Play& play);
  void doubt(Role role, End end, const std::string& why);

  const Conformance::Setting& setting_;
  const Contract& contract_;
  std::vector<Conformance::Outcome>& outcomes_;
  std::vector<Exchange> exchanges_;
  std::map<std::pair<End, std::vector<Play>>, std::vector<Trace>> traces_;
  role::Order order_;
  std::map<Play, std::set<std::vector<role::Site>>> routes_;  // Of the channels that each is given.
  std::vector<RoleSet> partners_;                             // By role: those that are given a channel with it.
  std::set<const Exchange*> shared_;                          // Sessions that run at once have their channel in common.
};

}  // namespace chanwatch::protocol
