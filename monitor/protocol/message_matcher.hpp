#pragma once

#include <list>

#include "monitor/protocol/role_instance.hpp"
#include "monitor/stepping/generations.hpp"

namespace chanwatch {

// One end of a message.
struct MessageEnd {
  std::shared_ptr<RoleInstance> instance;  // Null for a goroutine with no role.
  GoroutineId goroutine;
  Pc pc;
  std::uint64_t time = 0;          // When its operation began.
  std::uint64_t dynamic_type = 0;  // 0 if it has none, or that is not known.
  protocol::Labels labels;
  std::string text;
  bool is_message = false;  // Of the protocol.
  bool is_unnamed = false;
  bool was_known = false;
  protocol::RoleSet roles = 0;
  protocol::RoleSet peers = 0;  // With which a known automaton allowed it.
  States states;                // Before it.
};

// Pairs the two ends of each message on one channel. A plain send is reported before it happens, but a select's only
// afterwards, and perhaps after its receipt.
class MessageMatcher {
 public:
  MessageMatcher() = default;
  explicit MessageMatcher(bool is_new) : is_whole_(is_new) {}

  // Each returns the other end, or else keeps this one for it.
  std::optional<MessageEnd> send(const MessageEnd& sending, bool has_happened, std::uint64_t now);
  std::optional<MessageEnd> receive(const MessageEnd& receipt, std::uint64_t now);

  // Otherwise ends have been missed, or senders have raced, and a pair is only a guess.
  bool is_whole() const { return is_whole_; }
  void doubt() { is_whole_ = false; }
  const std::list<MessageEnd>& unreceived() const { return sent_; }
  MessageEnd* last_unpaired_receipt() { return received_.empty() ? nullptr : &received_.back(); }

 private:
  struct RecentSend {
    GoroutineId sender;
    std::uint64_t dynamic_type = 0;
    std::uint64_t time = 0;
  };

  void note(const MessageEnd& sending, std::uint64_t now);
  void keep(std::list<MessageEnd>& ends, const MessageEnd& end);

  bool is_whole_ = false;
  std::list<MessageEnd> sent_;
  std::list<MessageEnd> received_;
  std::vector<RecentSend> recent_;  // The last senders' messages, as they were reported or paired.
};

struct ProtocolChannel {
  Pc made_at;
  std::uint32_t lost = 0;
  MessageMatcher matcher;
  bool has_had_labels = false;
  protocol::RoleSet readers = 0;
  std::shared_ptr<RoleInstance> closer;
  std::optional<protocol::Contract::Closing> closing;  // If the closer knew the channel's name.
  std::vector<std::weak_ptr<RoleInstance>> told;       // Those that have had its closing as a message.
};

using ProtocolChannels = Generations<Address, ProtocolChannel>;

}  // namespace chanwatch
