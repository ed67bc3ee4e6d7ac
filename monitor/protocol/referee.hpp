#pragma once

#include <list>

#include "monitor/protocol/cast.hpp"
#include "monitor/protocol/labeller.hpp"

namespace chanwatch {

// Holds the goroutines that play a protocol's roles to it. Each message steps its sender's and its receiver's automata,
// and joins the two in one session.
class Referee {
 public:
  Referee(const Script& script, const CodeMap& code, const Explainer& explainer, Ledger& ledger, bool from_start);

  void on_events(std::span<const cw_event> events);
  void on_look(const Snapshot& snapshot);
  void on_deadlock(const Finding& proof);
  void on_end();

  const Sessions& sessions() const { return plays_.sessions(); }
  std::size_t tracked() const { return cast_.size() + channels_.size(); }

 private:
  // One end of a message, which waits for the other.
  struct End {
    std::shared_ptr<Play> play;  // Null for a goroutine with no role.
    GoroutineId goroutine = 0;
    Pc pc = 0;
    std::uint64_t dynamic_type = 0;
    protocol::Labels labels;
    protocol::RoleSet roles = 0;
    protocol::RoleSet peers = 0;  // With which its automaton allowed it. None unless that was firm.
    States states;                // Before it.
    std::string text;
    bool is_unnamed = false;
    std::uint64_t time = 0;
  };
  struct Channel {
    Pc made_at = 0;
    std::uint32_t lost = 0;
    bool is_whole = false;  // Every message since it was made has been paired with its own receipt.
    bool has_had_labels = false;
    protocol::RoleSet readers = 0;
    std::list<End> sent;
    std::list<End> received;  // A select reports a send when it is over, which may be after the receiver has.
    std::shared_ptr<Play> closer;
    std::optional<protocol::Contract::Closing> closing;  // If the closer knew the channel's name.
  };
  struct Deadlock {
    GoroutineId goroutine = 0;
    std::uint64_t time = 0;
  };

  void step(const cw_event& event);
  Channel& channel_of(const cw_event& event);
  bool is_of_the_protocol(Channel& channel, const Labeller::Reading& reading, std::uint64_t element_type);
  std::shared_ptr<Play> player_of_message(Cast::Actor& actor, const cw_event& event);
  void on_send(Cast::Actor& actor, const cw_event& event, const Labeller::Operation& operation);
  void on_receive(Cast::Actor& actor, const cw_event& event, const Labeller::Operation& operation);
  void on_close(Cast::Actor& actor, const cw_event& event, const Labeller::Operation& operation);
  void on_unlabelled(Play& play, const Labeller::Reading& reading, bool sends, Pc pc);
  void take_send(End& sending, const cw_event& event);
  void take_receipt(End& receipt, const End* sending, bool is_dynamic, const cw_event& event);
  void check_peer(const End& sending, const End& receipt, const Channel& channel, std::uint64_t time);
  bool is_a_wrong_label(const End& sending, const End& receipt);
  void settle(std::uint64_t time);
  void judge_waits(const std::vector<Deadlock>& stuck);
  void judge_unreceived(const End& sending, const Channel& channel, const Cast::Actor& waiter, std::uint64_t time);

  const protocol::Contract& contract_;
  Labeller labeller_;
  Plays plays_;
  Court court_;
  Cast cast_;
  Generations<Channel> channels_{100'000};
  absl::flat_hash_set<std::uint64_t> carriers_;  // Interface types that have carried labels.
  absl::flat_hash_set<GoroutineId> known_stuck_;
  std::vector<Deadlock> stuck_;
  std::uint32_t lost_ = 0;
  bool has_had_events_ = false;  // Since the last look.
};

}  // namespace chanwatch
