#pragma once

#include "monitor/protocol/cast.hpp"
#include "monitor/protocol/labeller.hpp"
#include "monitor/protocol/post.hpp"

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

  void add_counts(Summary& summary) const;
  std::size_t tracked() const { return cast_.size() + channels_.size(); }

 private:
  struct Channel {
    Pc made_at = 0;
    std::uint32_t lost = 0;
    Post post;
    bool has_had_labels = false;
    protocol::RoleSet readers = 0;
    std::shared_ptr<Play> closer;
    std::optional<protocol::Contract::Closing> closing;  // If the closer knew the channel's name.
    std::vector<std::weak_ptr<Play>> told;               // Those that have had its closing as a message.
  };
  struct Deadlock {
    GoroutineId goroutine = 0;
    std::uint64_t time = 0;
    bool sends = false;
  };

  // referee.cpp: what each event is.
  void step(const cw_event& event);
  void settle(std::uint64_t time);
  Channel& channel_of(const cw_event& event);
  End end_of(const Cast::Actor& actor, const cw_event& event, const Labeller::Operation& operation,
             const Labeller::Reading& reading);
  void find_player(End& end, Cast::Actor& actor, const cw_event& event, bool sends);
  void on_send(Cast::Actor& actor, const cw_event& event, const Labeller::Operation& operation);
  void on_receive(Cast::Actor& actor, const cw_event& event, const Labeller::Operation& operation);
  void on_close(Cast::Actor& actor, const cw_event& event, const Labeller::Operation& operation);
  void on_unlabelled(const End& end, const Labeller::Reading& reading, bool sends);

  // referee_rules.cpp: what is a fault.
  void take_send(End& sending, const cw_event& event);
  void take_receipt(const End& receipt, const End* sending, bool is_dynamic, const cw_event& event);
  void take_pair(const End& sending, const End& receipt, const Channel& channel, const cw_event& event);
  void check_peer(const End& sending, const End& receipt, const Channel& channel, const cw_event& event);
  bool is_due(const End& end, bool sends, protocol::RoleSet peers) const;
  void note_missed_roles(const std::vector<Deadlock>& stuck);
  void note_bystanders(const Snapshot& snapshot);
  void judge_waits(const std::vector<Deadlock>& stuck);
  void judge_unreceived(const End& sending, const Channel& channel, const Cast::Actor& waiter, std::uint64_t time);

  const protocol::Contract& contract_;
  const CodeMap& code_;
  Labeller labeller_;
  Plays plays_;
  Court court_;
  Cast cast_;
  Generations<Channel> channels_{100'000};
  absl::flat_hash_set<std::uint64_t> carriers_;  // Interface types that have carried labels.
  absl::flat_hash_set<GoroutineId> known_stuck_;
  std::vector<Deadlock> stuck_;
  // The last look, if it showed no timer, and those of its goroutines that might yet act for a role.
  std::uint64_t quiet_look_ = 0;
  std::vector<GoroutineId> bystanders_;
  std::uint64_t all_stuck_ = 0;  // When nothing was left that could.
  bool from_start_;
  std::uint32_t lost_ = 0;
  bool has_had_events_ = false;  // Since the last look.
};

}  // namespace chanwatch
