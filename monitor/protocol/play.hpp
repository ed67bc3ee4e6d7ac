#pragma once

#include <absl/container/inlined_vector.h>

#include <memory>

#include "collector/snapshot/snapshot.hpp"
#include "projection/conformance/contract.hpp"

namespace chanwatch {

using States = absl::InlinedVector<std::uint32_t, 2>;

// The plays that messages have joined. Of sessions that have merged, only the one with no `joined` counts.
struct Party {
  struct Counts {
    std::int64_t unfinished = 0;  // Plays.
    std::int64_t unsure = 0;      // Plays whose state is not known.
    std::int64_t violations = 0;
    std::int64_t findings = 0;  // The suspected ones too.
  };

  std::shared_ptr<Party> joined;
  Counts counts;
  std::uint32_t height = 0;
  protocol::RoleSet missed = 0;  // The roles for which one of its plays is proven to wait for ever.
};

// One call of a role's function.
struct Play {
  enum class Footing : std::uint8_t {
    Firm,     // Its true state is among `states`, and no event has been missed since.
    Adrift,   // Some have. It is not blamed until it is firm again.
    Excused,  // It has been blamed, or does part of its work in another goroutine.
  };
  struct Stray {
    Pc pc = 0;
    std::string text;
  };

  GoroutineId goroutine = 0;
  Pc created_at = 0;
  std::uint32_t number = 0;  // Of its function, as events give it.
  protocol::RoleSet roles = 0;
  States states;
  Footing footing = Footing::Firm;
  bool has_guessed = false;  // Whether an operation was a message, for want of its channel's name.
  bool is_counted_unsure = false;
  bool is_inlined = false;
  bool may_repeat = false;     // Its function may be called again with no event to say so.
  bool may_have_left = false;  // By a panic that has been recovered.
  bool may_be_inner = false;   // It began with no stack to go by, so it may be a recursive call within a play.
  bool has_waited = false;
  bool has_panicked = false;
  bool is_suspect = false;    // Of having sent a type that should have been a label.
  bool found_closed = false;  // Since its last message. Whoever closed the channel may be the one at fault.
  std::uint32_t depth = 1;    // Of recursion.
  std::uint32_t helpers = 0;  // Goroutines that it has started, and that may yet act for it.
  Pc last_call = 0;
  Pc last_message = 0;
  std::uint64_t last_message_time = 0;
  protocol::RoleSet offered_to = 0;  // By its last send, if that was a message.
  std::optional<Stray> stray;        // What it last sent with no label, since its last message.
  std::shared_ptr<Party> party;
};

// Keeps the plays' states, and the count of sessions by how they stand.
class Plays {
 public:
  struct Move {
    bool sends = false;
    const protocol::Labels& labels;
    protocol::RoleSet peers = ~protocol::RoleSet{0};
  };

  explicit Plays(const protocol::Contract& contract) : contract_(contract), sessions_{contract.protocol} {}

  std::shared_ptr<Play> begin(Play play);
  void end(Play& play);
  void discard(Play& play);  // One that has never moved.

  // The peers with which the move is allowed. None if it is not.
  protocol::RoleSet peers_for(const Play& play, const Move& move) const;
  void take(Play& play, const Move& move);        // If the move is not allowed, the play is adrift.
  void maybe_take(Play& play, const Move& move);  // It may have been no message.
  void guess(Play& play, const Move& move);       // Likewise, but only because a name is missing.
  void set_adrift(Play& play);
  void excuse(Play& play);
  void report(Play& play, Certainty certainty);

  static Party& party_of(Play& play);
  void join(Play& one, Play& other);
  bool is_violated(Play& play) { return party_of(play).counts.violations > 0; }
  bool may_be_blamed(Play& play) { return play.footing == Play::Footing::Firm && !is_violated(play); }
  protocol::RoleSet awaited_by(const Play& play) const;        // The peers that it may receive from next.
  bool owes(const Play& play, protocol::RoleSet peers) const;  // All that it may do next is send to one of them.
  bool may_end(const Play& play) const;
  bool may(const Play& play, bool send) const;
  protocol::RoleSet roles_now(const Play& play) const;

  const Sessions& sessions() const { return sessions_; }
  protocol::RoleSet seen() const { return seen_; }
  bool has_guessed() const { return has_guessed_; }

 private:
  States after(const Play& play, const Move& move) const;
  std::uint64_t& tally_of(const Party& party);
  void add(Party& party, const Party::Counts& more);
  void recount(Play& play);

  const protocol::Contract& contract_;
  Sessions sessions_;
  protocol::RoleSet seen_ = 0;
  bool has_guessed_ = false;
};

}  // namespace chanwatch
