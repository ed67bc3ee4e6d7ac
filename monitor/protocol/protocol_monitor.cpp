#include "monitor/protocol/protocol_monitor.hpp"

#include <algorithm>

namespace chanwatch {
namespace {

constexpr std::size_t most_told = 64;

}  // namespace

ProtocolMonitor::ProtocolMonitor(const MonitoredProtocol& monitored, const CodeMap& code, const Explainer& explainer,
                                 FindingStore& store, bool from_start)
    : contract_(monitored.contract),
      labeller_(monitored, code),
      instances_(contract_),
      violations_(contract_, code, explainer, instances_, store),
      tracker_(monitored, code, instances_, violations_, from_start),
      message_rules_(contract_, instances_, violations_),
      wait_rules_(contract_, code, tracker_, channels_, instances_, violations_),
      from_start_(from_start) {}

void ProtocolMonitor::on_events(std::span<const Event> events) {
  for (const Event& event : events) {
    step(event);
    // Event by event, so that how a recording has batched them changes nothing.
    wait_rules_.settle(event.time);
    has_had_events_ = true;
  }
}

void ProtocolMonitor::on_look(const Snapshot& snapshot) {
  tracker_.on_look(snapshot);
  wait_rules_.on_look(snapshot);
  // While events keep coming, they may be far behind the looks.
  if (!std::exchange(has_had_events_, false)) {
    wait_rules_.settle(snapshot.started);
  }
}

void ProtocolMonitor::on_end() {
  // A program that is watched from its start is watched to its end, so nothing has come after its last look.
  if (from_start_) {
    wait_rules_.on_program_end();
  }
  wait_rules_.settle(UINT64_MAX);
  tracker_.on_end();
}

void ProtocolMonitor::add_counts(Summary& summary) const {
  summary.sessions = instances_.sessions();
  if (const protocol::RoleSet absent = contract_.bound_roles() & ~instances_.seen(); absent != 0) {
    summary.blind_spots.push_back("no goroutine was seen to play " + contract_.names_of(absent));
  } else if (summary.sessions->messages == 0) {
    summary.blind_spots.push_back("no message was held to " + contract_.protocol);
  }
  if (instances_.has_guessed()) {
    summary.blind_spots.emplace_back("some operations had no type that is a label, and no model named their channel");
  }
}

ProtocolChannel& ProtocolMonitor::channel_of(const Event& event) {
  ProtocolChannel& channel = channels_.use(event.channel());
  if (channel.lost != event.lost) {
    channel = {.lost = event.lost};  // Its address may even be another channel's by now.
  }
  return channel;
}

void ProtocolMonitor::step(const Event& event) {
  if (std::exchange(lost_, event.lost) != event.lost) {
    violations_.note_loss();
  }
  RoleTracker::Tracked* tracked = tracker_.follow(event);
  const bool sends = event.kind == CW_OFFERED || event.kind == CW_SENT;
  if (event.kind == CW_MAKE) {
    labeller_.saw_make(event.pc);
    channels_.use(event.channel()) = {event.pc, event.lost, MessageMatcher(true)};
  } else if (tracked != nullptr && event.kind == CW_ELEMENT_TYPE) {
    tracked->element_type = event.object;
    tracked->dynamic_type.reset();
  } else if (tracked != nullptr && event.kind == CW_DYNAMIC_TYPE) {
    tracked->dynamic_type = event.object;
  } else if (tracked != nullptr && event.kind == CW_CLOSE) {
    on_close(*tracked, event, {Action::Close, event.pc, channel_of(event).made_at});
  } else if (sends || event.kind == CW_RECEIVED || event.kind == CW_FOUND_CLOSED) {
    if (tracked == nullptr || tracked->element_type == 0 || event.object == 0) {
      channel_of(event).matcher.doubt();
      if (tracked != nullptr && tracked->instance() != nullptr) {
        instances_.lose_state(*tracked->instance());
      }
      return;
    }
    const Labeller::Operation operation{sends ? Action::Send : Action::Receive, event.pc, channel_of(event).made_at,
                                        std::exchange(tracked->element_type, 0), tracked->dynamic_type};
    (this->*(sends                       ? &ProtocolMonitor::on_send
             : event.kind == CW_RECEIVED ? &ProtocolMonitor::on_receive
                                         : &ProtocolMonitor::on_close))(*tracked, event, operation);
  }
}

// Where labels travel in an interface, any other type there is a wrong label.
MessageEnd ProtocolMonitor::end_of(const RoleTracker::Tracked& tracked, const Event& event,
                                   const Labeller::Operation& operation, const Labeller::Reading& reading) {
  ProtocolChannel& channel = channel_of(event);
  channel.has_had_labels = channel.has_had_labels || !reading.labels.empty();
  if (reading.is_of_own_interface && !reading.labels.empty()) {
    carriers_.insert(operation.element_type);
  }
  const bool is_carrier =
      operation.dynamic_type && (channel.has_had_labels || carriers_.contains(operation.element_type));
  return {.goroutine = event.goroutine,
          .pc = event.pc,
          .time = event.kind == CW_SENT ? tracked.began : event.time,
          .dynamic_type = operation.dynamic_type.value_or(0),
          .labels = reading.labels,
          .text = reading.text,
          .is_message = !reading.labels.empty() || is_carrier,
          .is_unnamed = reading.is_unnamed};
}

void ProtocolMonitor::find_instance(MessageEnd& end, RoleTracker::Tracked& tracked, const Event& event, bool sends) {
  if (const std::shared_ptr<RoleInstance> instance = tracked.instance(); end.is_message) {
    if (tracked.helps != nullptr) {
      instances_.exempt(*tracked.helps);
      violations_.drop(*tracked.helps);
      violations_.note_unknown_role(sends, end.labels,
                                    event.time);  // A pool that one instance has started serves others too.
    } else if (instance == nullptr && tracked.is_whole) {
      violations_.note_no_role(sends, end.labels);
    } else if (instance == nullptr) {
      violations_.note_unknown_role(sends, end.labels, event.time);
    } else if (instance != nullptr && instance->may_have_left) {
      instances_.exempt(*instance);
    } else if (instance != nullptr && instance->may_repeat && !instances_.may(*instance, true) &&
               !instances_.may(*instance, false)) {
      tracker_.restart_role(tracked, event);
    }
  }
  end.instance = tracked.instance();
  if (end.instance != nullptr) {
    end.was_known = end.instance->status == RoleInstance::Status::Known;
    end.states = end.instance->states;
    end.roles = instances_.roles_now(*end.instance);
  }
}

void ProtocolMonitor::on_unlabelled(const MessageEnd& end, const Labeller::Reading& reading, bool sends) {
  if (end.is_unnamed) {
    instances_.guess(*end.instance, {sends, labeller_.guesses(reading)});
  } else if (instances_.may(*end.instance, sends)) {
    end.instance->unlabelled = {end.pc, end.text};
  }
}

void ProtocolMonitor::on_send(RoleTracker::Tracked& tracked, const Event& event, const Labeller::Operation& operation) {
  const Labeller::Reading& reading = labeller_.read(operation);
  if (reading.is_foreign) {
    return;
  }
  MessageEnd sending = end_of(tracked, event, operation, reading);
  find_instance(sending, tracked, event, true);
  if (sending.instance != nullptr) {
    sending.instance->offered_to = 0;
    sending.is_message ? message_rules_.take_send(sending, event) : on_unlabelled(sending, reading, true);
  } else if (!sending.is_message && sending.is_unnamed && tracked.helps != nullptr) {
    instances_.guess(*tracked.helps, {true, labeller_.guesses(reading)});
  }
  ProtocolChannel& channel = channel_of(event);
  const bool was_whole = channel.matcher.is_whole();
  const std::optional<MessageEnd> receipt = channel.matcher.send(sending, event.kind == CW_SENT, event.time);
  if (was_whole && !channel.matcher.is_whole()) {
    violations_.drop_pairings(event.channel());
  }
  if (!receipt || sending.instance == nullptr || receipt->instance == nullptr) {
    return;
  }
  if (channel.matcher.is_whole()) {
    message_rules_.take_pair(sending, *receipt, channel, event);
  } else if (sending.is_message && sending.peers == 0) {
    violations_.drop(*receipt->instance);
  }
}

void ProtocolMonitor::on_receive(RoleTracker::Tracked& tracked, const Event& event,
                                 const Labeller::Operation& operation) {
  const Labeller::Reading& reading = labeller_.read(operation);
  if (reading.is_foreign) {
    return;
  }
  MessageEnd receipt = end_of(tracked, event, operation, reading);
  ProtocolChannel& channel = channel_of(event);
  const std::optional<MessageEnd> sending = channel.matcher.receive(receipt, event.time);
  const bool is_paired = sending && channel.matcher.is_whole();
  const bool is_thrown_away = operation.dynamic_type == 0 && !is_paired;
  if (is_paired && receipt.labels.empty()) {
    receipt.labels = sending->labels;
    receipt.text = sending->text;
    receipt.is_message = sending->is_message;
    receipt.is_unnamed = receipt.is_unnamed && sending->is_unnamed;
  }
  find_instance(receipt, tracked, event, false);
  if (!sending) {
    *channel.matcher.last_unpaired_receipt() = receipt;
  }
  if (receipt.instance == nullptr) {
    return;
  }
  if (is_paired && sending->instance != nullptr) {
    message_rules_.take_pair(*sending, receipt, channel, event);
  }
  channel.readers |= receipt.roles;
  if (is_thrown_away && receipt.labels.empty()) {
    receipt.labels = contract_.all_labels();
  }
  if (!receipt.is_message) {
    is_thrown_away ? instances_.guess(*receipt.instance, {false, receipt.labels})
                   : on_unlabelled(receipt, reading, false);
  } else if (sending && sending->instance != nullptr && sending->peers == 0) {
    // A sender that was blamed or lost may have sent anything, even if it cannot be told to which session.
    instances_.take(*receipt.instance, {false, receipt.labels});
  } else {
    message_rules_.take_receipt(receipt, is_paired ? &*sending : nullptr, operation.dynamic_type.has_value(), event);
  }
}

// Either closes a channel, or finds one closed.
void ProtocolMonitor::on_close(RoleTracker::Tracked& tracked, const Event& event,
                               const Labeller::Operation& operation) {
  const Labeller::Reading& reading = labeller_.read(operation);
  ProtocolChannel& channel = channel_of(event);
  const bool closes = event.kind == CW_CLOSE;
  if (closes && !reading.is_unnamed) {
    channel.closing = reading.closing;
  }
  const auto& [labels, is_certain] = reading.is_unnamed && channel.closing ? *channel.closing : reading.closing;
  const auto is_its = [&](const std::weak_ptr<RoleInstance>& instance) {
    return instance.lock() == tracked.instance();
  };
  if (reading.is_foreign || (tracked.instance() != nullptr && std::ranges::any_of(channel.told, is_its))) {
    return;
  }
  MessageEnd end{nullptr,
                 event.goroutine,
                 event.pc,
                 event.time,
                 0,
                 labels,
                 contract_.text_of(labels),
                 is_certain && !labels.empty()};
  find_instance(end, tracked, event, closes);
  if (end.instance == nullptr) {
    return;
  }
  RoleInstance& instance = *end.instance;
  if (closes) {
    channel.closer = end.instance;
  } else if (channel.closer != nullptr && (channel.has_had_labels || !labels.empty() || reading.is_of_own_interface)) {
    instances_.join(instance, *channel.closer);
  }
  if (end.is_message) {
    closes ? message_rules_.take_send(end, event) : message_rules_.take_receipt(end, nullptr, false, event);
    channel.told.insert(channel.told.end(), channel.told.size() < most_told ? 1 : 0, end.instance);
  } else if (reading.is_unnamed && !channel.closing) {
    instances_.guess(instance, {closes, labeller_.guesses({.is_signal = true})});
  }
  // One close may tell every other role.
  for (std::size_t peer = end.is_message ? 2 : 1; peer < (closes ? contract_.roles.size() : 2); ++peer) {
    instances_.maybe_take(instance, {closes, labels});
  }
  instance.found_closed = instance.found_closed || !closes;
}

}  // namespace chanwatch
