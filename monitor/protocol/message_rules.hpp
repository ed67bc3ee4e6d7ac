#pragma once

#include "monitor/protocol/message_matcher.hpp"
#include "monitor/protocol/pending_violations.hpp"

namespace chanwatch {

// Steps a role instance on a message, and says which messages are violations.
class MessageRules {
 public:
  MessageRules(const protocol::Contract& contract, RoleInstances& instances, PendingViolations& violations)
      : contract_(contract), instances_(instances), violations_(violations) {}

  void take_send(MessageEnd& sending, const Event& event);
  void take_receipt(const MessageEnd& receipt, const MessageEnd* sending, bool is_dynamic, const Event& event);
  void take_pair(const MessageEnd& sending, const MessageEnd& receipt, const ProtocolChannel& channel,
                 const Event& event);

 private:
  void check_peer(const MessageEnd& sending, const MessageEnd& receipt, const ProtocolChannel& channel,
                  const Event& event);
  bool is_due(const MessageEnd& end, bool sends, protocol::RoleSet peers) const;

  const protocol::Contract& contract_;
  RoleInstances& instances_;
  PendingViolations& violations_;
};

}  // namespace chanwatch
