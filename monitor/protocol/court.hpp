#pragma once

#include <deque>
#include <functional>

#include "monitor/explain/explainer.hpp"
#include "monitor/ledger.hpp"
#include "monitor/protocol/play.hpp"

namespace chanwatch {

// Turns charges against plays into findings, one for a session at most. Each charge waits a while, since a later event
// may show an earlier fault, or that there was none. An early end then waits for a proof that nothing will act for the
// role, since a timer or a pool may do so after any time.
class Court {
 public:
  enum class Standing : std::uint8_t {
    Own,
    MayFollow,   // From another role's fault.
    Contingent,  // An unlabelled send, which counts if its session goes wrong and no message takes its place.
  };
  struct Charge {
    std::shared_ptr<Play> play;
    States states;  // In which it was.
    std::string fault;
    std::string operation;
    std::string got;
    Pc pc = 0;
    std::uint64_t time = 0;
    std::vector<Related> related;
    Standing standing = Standing::Own;
    std::shared_ptr<Play> receiver;  // Of a contingent one.
    Address pairing = 0;             // It rests on how messages were paired on this channel.
    bool is_peers = false;           // The play is only the witness, of what a goroutine with no role has sent it.
    GoroutineId peer = 0;
    std::uint64_t brought = 0;
    std::uint64_t since = 0;  // The time of its last message before that.
    bool precedes_loss = false;
    std::string doubt;  // Why it can only be suspected.
  };

  Court(const protocol::Contract& contract, const CodeMap& code, const Explainer& explainer, Plays& plays,
        Ledger& ledger)
      : contract_(contract), code_(code), explainer_(explainer), plays_(plays), ledger_(ledger) {}

  void bring(Charge charge, std::uint64_t now);
  void dismiss(const Play& play);
  void dismiss_contingent(const Play& sender, const Play& receiver);
  void dismiss_pairings(Address channel);
  void note_outsider(bool sends, const protocol::Labels& labels);  // A goroutine with no role has had this message.
  void note_stranger(bool sends, const protocol::Labels& labels, std::uint64_t time);  // Or one whose role is unknown.
  void note_loss();
  void hear_those_before(std::uint64_t time);
  void confirm_missed_ends();
  void confirm_ends_before(std::uint64_t time);  // From then on, nothing was left that could act for a role.
  void suspect_ends_before(std::uint64_t time);

  Related relate(Pc pc, std::string message, GoroutineId goroutine) const;

 private:
  void hear(Charge charge, bool rests_on_end);
  void confirm_ends(const std::function<bool(const Charge&)>& is_certain);
  void pronounce(const Charge& charge, std::string_view doubt);
  std::string reason_to_doubt(const Charge& charge) const;
  States peers_states(const Charge& charge) const;

  const protocol::Contract& contract_;
  const CodeMap& code_;
  const Explainer& explainer_;
  Plays& plays_;
  Ledger& ledger_;
  std::deque<Charge> held_;
  std::deque<Charge> unconfirmed_;                                     // Early ends, oldest first.
  std::size_t suspected_ = 0;                                          // How many of those have been reported as such.
  std::set<std::pair<bool, std::uint32_t>> outsiders_;                 // Whether they send, and the label.
  std::map<std::pair<bool, std::uint32_t>, std::uint64_t> strangers_;  // Likewise, with the last time.
};

}  // namespace chanwatch
