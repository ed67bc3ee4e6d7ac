#include "monitor/protocol/message_rules.hpp"

#include <fmt/core.h>

#include <algorithm>

namespace chanwatch {

using protocol::RoleSet;

void MessageRules::take_send(MessageEnd& sending, const Event& event) {
  RoleInstance& instance = *sending.instance;
  const RoleInstances::Move move{true, sending.labels};
  sending.peers = instance.status == RoleInstance::Status::Known ? instances_.peers_for(instance, move) : 0;
  if (sending.peers == 0 && instances_.may_be_blamed(instance)) {
    violations_.add({sending.instance, instance.states, instances_.may(instance, true) ? "label" : "order",
                     event.kind == CW_CLOSE ? "close" : "send", "sends " + sending.text, event.pc, sending.time},
                    event.time);
  }
  instances_.take(instance, move);
  instance.last_message = event.pc;
  instance.last_message_time = event.time;
  instance.offered_to = sending.peers;
}

// `sending` is null if it is not known.
void MessageRules::take_receipt(const MessageEnd& receipt, const MessageEnd* sending, bool is_dynamic,
                                const Event& event) {
  RoleInstance& instance = *receipt.instance;
  const bool is_from_role = sending != nullptr && sending->instance != nullptr;
  const RoleInstances::Move move{false, receipt.labels, is_from_role ? sending->roles : ~RoleSet{0}};
  if (instances_.peers_for(instance, move) == 0 && instances_.may_be_blamed(instance)) {
    const bool has_wrong_peer = instances_.peers_for(instance, {false, receipt.labels}) != 0;
    const std::string from = is_from_role ? " from " + contract_.names_of(sending->roles) : "";
    PendingViolations::Violation violation{receipt.instance,
                                           instance.states,
                                           has_wrong_peer ? "peer" : "order",
                                           "receive",
                                           "receives " + receipt.text + from,
                                           event.pc,
                                           event.time};
    violation.cause = sending == nullptr ? PendingViolations::Cause::MayFollow : PendingViolations::Cause::Own;
    violation.pairing = has_wrong_peer || receipt.dynamic_type == 0 ? event.channel() : Address();
    // A select reports its send late, so whoever has acted for the role may not have been heard of yet.
    if (is_from_role && (sending->peers & receipt.roles) != 0 && instances_.owes(instance, sending->roles)) {
      violation.doubt = "its peer has had the message that was due, so another goroutine has acted for it";
    }
    // A receiver chooses a channel, but not what an interface there holds.
    if (is_dynamic && !is_from_role && instances_.may(instance, false)) {
      violation.is_peers = true;
      violation.fault = "label";
      violation.operation = "send";
      violation.got = fmt::format("sends {} to {}", receipt.text, contract_.names_of(receipt.roles));
      violation.pc = sending != nullptr ? sending->pc : event.pc;
      violation.peer = sending != nullptr ? sending->goroutine : GoroutineId();
      violation.related.push_back(violations_.relate(event.pc, "it is received here", event.goroutine));
    } else if (sending != nullptr) {
      violation.related.push_back(violations_.relate(sending->pc, "it is sent here", sending->goroutine));
    }
    violations_.add(std::move(violation), event.time);
  }
  instances_.take(instance, move);
  instance.last_message = event.pc;
  instance.last_message_time = event.time;
}

bool MessageRules::is_due(const MessageEnd& end, bool sends, RoleSet peers) const {
  return std::ranges::all_of(end.states, [&](std::uint32_t state) {
    return std::ranges::any_of(contract_.states[state].steps, [&](const protocol::Contract::Step& step) {
      return step.sends == sends && (peers & protocol::only(step.peer)) != 0;
    });
  });
}

// Both ends have roles.
void MessageRules::take_pair(const MessageEnd& sending, const MessageEnd& receipt, const ProtocolChannel& channel,
                             const Event& event) {
  // Before any label has come in an interface, only the two ends' states say that this type should have been one.
  const bool may_be_wrong_label = !sending.is_message && sending.dynamic_type != 0 && sending.was_known &&
                                  is_due(sending, true, receipt.roles) && is_due(receipt, false, sending.roles);
  if (sending.is_message || sending.is_unnamed || may_be_wrong_label) {
    instances_.join(*sending.instance, *receipt.instance);
  }
  if (sending.is_message) {
    if ((sending.peers & receipt.roles) != 0) {
      violations_.drop_contingent(*sending.instance, *receipt.instance);
    }
    check_peer(sending, receipt, channel, event);
  } else if (may_be_wrong_label) {
    const std::string got = fmt::format("sends {} to {}", sending.text, contract_.names_of(receipt.roles));
    PendingViolations::Violation violation{sending.instance, sending.states, "label", "send", got,
                                           sending.pc,       sending.time};
    violation.related.push_back(violations_.relate(receipt.pc, "it is received here", receipt.goroutine));
    violation.cause = PendingViolations::Cause::Contingent;
    violation.receiver = receipt.instance;
    violations_.add(std::move(violation), event.time);
  }
}

// A message may have reached one role where its sender's automaton had it go to another.
void MessageRules::check_peer(const MessageEnd& sending, const MessageEnd& receipt, const ProtocolChannel& channel,
                              const Event& event) {
  if (sending.peers == 0 || (sending.peers & receipt.roles) != 0) {
    return;
  }
  const std::string to = contract_.names_of(receipt.roles);
  PendingViolations::Violation violation;
  if ((channel.readers & sending.peers) != 0 && (channel.readers & receipt.roles) == 0) {
    const std::string got =
        fmt::format("receives the {} that is for {}", sending.text, contract_.names_of(sending.peers));
    violation = {receipt.instance, receipt.states, "peer", "receive", got, receipt.pc, receipt.time};
    violation.related.push_back(violations_.relate(sending.pc, "it is sent here", sending.goroutine));
  } else {
    violation = {sending.instance, sending.states, "peer", "send", "sends " + sending.text + " to " + to,
                 sending.pc,       sending.time};
    violation.related.push_back(violations_.relate(receipt.pc, to + " receives it here", receipt.goroutine));
  }
  violation.pairing = event.channel();
  violations_.add(std::move(violation), event.time);
}

}  // namespace chanwatch
