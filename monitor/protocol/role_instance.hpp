#pragma once

#include <absl/container/inlined_vector.h>

#include <memory>

#include "collector/snapshot/snapshot.hpp"
#include "projection/conformance/contract.hpp"

namespace chanwatch {

using States = absl::InlinedVector<std::uint32_t, 2>;

// The instances that messages have joined. Of sessions that have merged, only the one with no `joined` counts.
struct ProtocolSession {
  struct Counts {
    std::int64_t unfinished = 0;  // Instances.
    std::int64_t unsure = 0;      // Instances whose state is not known.
    std::int64_t violations = 0;
    std::int64_t findings = 0;  // The suspected ones too.
  };

  std::shared_ptr<ProtocolSession> joined;
  Counts counts;
  std::uint32_t height = 0;
  protocol::RoleSet missed = 0;  // The roles for which one of its instances is proven to wait for ever.
};

// One call of a role's function.
struct RoleInstance {
  enum class Status : std::uint8_t {
    Known,   // Its true state is among `states`, and no event has been missed since.
    Lost,    // Some have. It is not blamed until it is known again.
    Exempt,  // It has been blamed, or does part of its work in another goroutine.
  };
  struct Unlabelled {
    Pc pc;
    std::string text;
  };

  GoroutineId goroutine;
  Pc created_at;
  std::uint32_t number = 0;  // Of its function, as events give it.
  protocol::RoleSet roles = 0;
  States states;
  Status status = Status::Known;
  bool has_guessed = false;  // Whether an operation was a message, for want of its channel's name.
  bool is_counted_unsure = false;
  bool is_inlined = false;
  bool may_repeat = false;     // Its function may be called again with no event to say so.
  bool may_have_left = false;  // By a panic that has been recovered.
  bool may_be_inner = false;   // It began with no stack to go by, so it may be a recursive call within an instance.
  bool has_waited = false;
  bool has_panicked = false;
  bool is_suspect = false;    // Of having sent a type that should have been a label.
  bool found_closed = false;  // Since its last message. Whoever closed the channel may be the one at fault.
  std::uint32_t depth = 1;    // Of recursion.
  std::uint32_t helpers = 0;  // Goroutines that it has started, and that may yet act for it.
  Pc last_call;
  Pc last_message;
  std::uint64_t last_message_time = 0;
  protocol::RoleSet offered_to = 0;      // By its last send, if that was a message.
  std::optional<Unlabelled> unlabelled;  // What it last sent with no label, since its last message.
  std::shared_ptr<ProtocolSession> session;
};

// Keeps the instances' states, and the count of sessions by how they stand.
class RoleInstances {
 public:
  struct Move {
    bool sends = false;
    const protocol::Labels& labels;
    protocol::RoleSet peers = ~protocol::RoleSet{0};
  };

  explicit RoleInstances(const protocol::Contract& contract) : contract_(contract), sessions_{contract.protocol} {}

  std::shared_ptr<RoleInstance> begin(RoleInstance instance);
  void end(RoleInstance& instance);
  void discard(RoleInstance& instance);  // One that has never moved.

  // The peers with which the move is allowed. None if it is not.
  protocol::RoleSet peers_for(const RoleInstance& instance, const Move& move) const;
  void take(RoleInstance& instance, const Move& move);        // If the move is not allowed, its state is lost.
  void maybe_take(RoleInstance& instance, const Move& move);  // It may have been no message.
  void guess(RoleInstance& instance, const Move& move);       // Likewise, but only because a name is missing.
  void lose_state(RoleInstance& instance);
  void exempt(RoleInstance& instance);
  void report(RoleInstance& instance, Certainty certainty);

  static ProtocolSession& session_of(RoleInstance& instance);
  void join(RoleInstance& one, RoleInstance& other);
  bool is_violated(RoleInstance& instance) { return session_of(instance).counts.violations > 0; }
  bool may_be_blamed(RoleInstance& instance) {
    return instance.status == RoleInstance::Status::Known && !is_violated(instance);
  }
  protocol::RoleSet awaited_by(const RoleInstance& instance) const;  // The peers that it may receive from next.
  bool owes(const RoleInstance& instance,
            protocol::RoleSet peers) const;  // All that it may do next is send to one of them.
  bool may_end(const RoleInstance& instance) const;
  bool may(const RoleInstance& instance, bool send) const;
  protocol::RoleSet roles_now(const RoleInstance& instance) const;

  const Sessions& sessions() const { return sessions_; }
  protocol::RoleSet seen() const { return seen_; }
  bool has_guessed() const { return has_guessed_; }

 private:
  States after(const RoleInstance& instance, const Move& move) const;
  std::uint64_t& tally_of(const ProtocolSession& session);
  void add(ProtocolSession& session, const ProtocolSession::Counts& more);
  void recount(RoleInstance& instance);

  const protocol::Contract& contract_;
  Sessions sessions_;
  protocol::RoleSet seen_ = 0;
  bool has_guessed_ = false;
};

}  // namespace chanwatch
