#pragma once

#include "projection/protocol/conformance.hpp"

namespace chanwatch::protocol {

// The two ends of each message must be on one channel, which neither role's own search can see. Outcomes are by role.
class Pairing {
 public:
  Pairing(const Conformance::Setting& setting, std::vector<Conformance::Outcome>& outcomes);

  void add_unmet_uses();  // Violations, where the ends have no channel in common.
  void add_doubts();      // Where they may be on those of different sessions, or the channel may be closed.

 private:
  using Play = role::Origins::Play;
  using Trace = role::Origins::Trace;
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
  std::set<role::Origins::Origin> origins_of(const Couple& couple, Role role, bool only_given = false);
  role::Origins::Runs runs_of(const Couple& couple, Role role, const role::Origins::Origin& origin);
  void check_roles(Role first, Role second);
  void check_channels(const Couple& couple, const Exchange& exchange);
  void check_sharing(const Couple& couple, const Exchange& exchange);
  void check_closes(const Couple& couple, const Exchange& exchange, End send);
  bool follows_play(role::Site close, const Couple& couple) const;
  void doubt(Role role, End end, const std::string& why);

  const Conformance::Setting& setting_;
  const Contract& contract_;
  std::vector<Conformance::Outcome>& outcomes_;
  std::vector<Exchange> exchanges_;
  std::map<std::pair<End, std::vector<Play>>, std::vector<Trace>> traces_;
};

}  // namespace chanwatch::protocol
