#pragma once

#include <deque>

#include "monitor/explainer.hpp"
#include "monitor/ledger.hpp"
#include "monitor/protocol/play.hpp"

namespace chanwatch {

// Turns charges against plays into findings, one for a session at most.
class Court {
 public:
  struct Charge {
    std::shared_ptr<Play> play;
    States states;  // In which it was.
    std::string fault;
    std::string operation;
    std::string got;
    Pc pc = 0;
    std::uint64_t time = 0;
    std::vector<Related> related;
    bool is_peers = false;  // The play is only the witness, of what a goroutine with no role has sent it.
    GoroutineId peer = 0;
    bool may_follow = false;  // From another role's fault.
    std::uint64_t held_since = 0;
  };

  Court(const protocol::Contract& contract, const CodeMap& code, const Explainer& explainer, Plays& plays,
        Ledger& ledger)
      : contract_(contract), code_(code), explainer_(explainer), plays_(plays), ledger_(ledger) {}

  void bring(Charge charge);
  // These wait for events that are still to come. One may follow from another role's fault, and a message's wrong peer
  // shows only when it is received, so that an earlier one may show later.
  void hold(Charge charge);
  void hold_for_earlier(Charge charge, std::uint64_t now);
  void dismiss(const Play& play);
  void hear_those_before(std::uint64_t time);

  Related relate(Pc pc, std::string message, GoroutineId goroutine) const;

 private:
  void add_last_message(Charge& charge) const;
  void keep(Charge charge, std::uint64_t now);
  void pronounce(Charge charge);
  States peers_states(const Charge& charge) const;

  const protocol::Contract& contract_;
  const CodeMap& code_;
  const Explainer& explainer_;
  Plays& plays_;
  Ledger& ledger_;
  std::deque<Charge> held_;
};

}  // namespace chanwatch
