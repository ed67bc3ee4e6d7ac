#include "monitor/protocol/referee.hpp"

#include <fmt/core.h>

#include <algorithm>

namespace chanwatch {
namespace {

using protocol::RoleSet;

constexpr std::uint64_t patience = 1'000'000'000;  // For another goroutine's event that would explain a fault.
constexpr std::size_t most_unpaired = 4096;
constexpr std::size_t most_compared = 64;

}  // namespace

Referee::Referee(const Script& script, const CodeMap& code, const Explainer& explainer, Ledger& ledger, bool from_start)
    : contract_(script.contract),
      labeller_(script, code),
      plays_(contract_),
      court_(contract_, code, explainer, plays_, ledger),
      cast_(script, code, plays_, court_, from_start) {}

void Referee::on_events(std::span<const cw_event> events) {
  for (const cw_event& event : events) {
    step(event);
    // Event by event, so that how a recording has batched them changes nothing.
    settle(event.time);
    has_had_events_ = true;
  }
}

void Referee::on_look(const Snapshot& snapshot) {
  cast_.on_look(snapshot);
  // While events keep coming, they may be far behind the looks.
  if (!std::exchange(has_had_events_, false)) {
    settle(snapshot.started);
  }
}

void Referee::on_end() {
  settle(UINT64_MAX);
  cast_.on_end();
}

void Referee::settle(std::uint64_t time) {
  const std::uint64_t settled = time - std::min(time, patience);
  if (!stuck_.empty() && stuck_.front().time < settled) {
    const auto recent = std::ranges::find_if(stuck_, [&](const Deadlock& each) { return each.time >= settled; });
    judge_waits({stuck_.begin(), recent});
    stuck_.erase(stuck_.begin(), recent);
  }
  court_.hear_those_before(settled);
}

Referee::Channel& Referee::channel_of(const cw_event& event) {
  Channel& channel = channels_.use(event.object);
  if (channel.lost != event.lost) {
    channel = {.lost = event.lost};  // Its address may even be another channel's by now.
  }
  if (channel.sent.size() + channel.received.size() > most_unpaired) {
    channel = {.made_at = channel.made_at, .lost = event.lost};
  }
  return channel;
}

void Referee::step(const cw_event& event) {
  lost_ = event.lost;
  Cast::Actor* actor = cast_.follow(event);
  const bool sends = event.kind == CW_OFFERED || event.kind == CW_SENT;
  if (event.kind == CW_MAKE) {
    labeller_.saw_make(event.pc);
    channels_.use(event.object) = {.made_at = event.pc, .lost = event.lost, .is_whole = true};
  } else if (actor != nullptr && event.kind == CW_ELEMENT_TYPE) {
    actor->element_type = event.object;
    actor->dynamic_type.reset();
  } else if (actor != nullptr && event.kind == CW_DYNAMIC_TYPE) {
    actor->dynamic_type = event.object;
  } else if (actor != nullptr && event.kind == CW_CLOSE) {
    on_close(*actor, event, {Action::Close, event.pc, channel_of(event).made_at});
  } else if (sends || event.kind == CW_RECEIVED || event.kind == CW_FOUND_CLOSED) {
    if (actor == nullptr || actor->element_type == 0 || event.object == 0) {
      channel_of(event).is_whole = false;
      if (actor != nullptr && actor->play() != nullptr) {
        plays_.set_adrift(*actor->play());
      }
      return;
    }
    const Labeller::Operation operation{sends ? Action::Send : Action::Receive, event.pc, channel_of(event).made_at,
                                        std::exchange(actor->element_type, 0), actor->dynamic_type};
    (this->*(sends                       ? &Referee::on_send
             : event.kind == CW_RECEIVED ? &Referee::on_receive
                                         : &Referee::on_close))(*actor, event, operation);
  }
}

// Where labels travel in an interface, any other type there is a wrong label.
bool Referee::is_of_the_protocol(Channel& channel, const Labeller::Reading& reading, std::uint64_t element_type) {
  channel.has_had_labels = channel.has_had_labels || !reading.labels.empty();
  if (reading.is_of_own_interface && !reading.labels.empty()) {
    carriers_.insert(element_type);
  }
  return channel.has_had_labels || carriers_.contains(element_type);
}

std::shared_ptr<Play> Referee::player_of_message(Cast::Actor& actor, const cw_event& event) {
  if (actor.helps != nullptr) {
    plays_.excuse(*actor.helps);
    court_.dismiss(*actor.helps);
  }
  const std::shared_ptr<Play> play = actor.play();
  if (play != nullptr && play->may_have_left) {
    plays_.excuse(*play);
  } else if (play != nullptr && play->may_repeat && !plays_.may(*play, true) && !plays_.may(*play, false)) {
    cast_.replay_role(actor, event);
  }
  return actor.play();
}

void Referee::on_unlabelled(Play& play, const Labeller::Reading& reading, bool sends, Pc pc) {
  if (reading.is_unnamed) {
    plays_.guess(play, {sends, labeller_.guesses(reading)});
  } else if (plays_.may(play, sends)) {
    play.stray = {pc, reading.text};
  }
}

void Referee::take_send(End& sending, const cw_event& event) {
  Play& play = *sending.play;
  const Plays::Move move{true, sending.labels};
  sending.states = play.states;
  sending.roles = plays_.roles_now(play);
  sending.peers = play.footing == Play::Footing::Firm ? plays_.peers_for(play, move) : 0;
  if (sending.peers == 0 && plays_.may_be_blamed(play)) {
    Court::Charge charge{sending.play,
                         play.states,
                         plays_.may(play, true) ? "label" : "order",
                         event.kind == CW_CLOSE ? "close" : "send",
                         "sends " + sending.text,
                         event.pc,
                         event.time};
    if (play.stray) {
      charge.related.push_back(court_.relate(play.stray->pc, play.stray->text + " has no label", play.goroutine));
    }
    court_.bring(std::move(charge));
  }
  plays_.take(play, move);
  play.last_message = event.pc;
}

void Referee::on_send(Cast::Actor& actor, const cw_event& event, const Labeller::Operation& operation) {
  const Labeller::Reading& reading = labeller_.read(operation);
  Channel& channel = channel_of(event);
  if (reading.is_foreign) {
    return;
  }
  End sending{nullptr, event.goroutine, event.pc, operation.dynamic_type.value_or(0), reading.labels};
  sending.text = reading.text;
  sending.is_unnamed = reading.is_unnamed;
  sending.time = event.time;
  const bool is_message = is_of_the_protocol(channel, reading, operation.element_type) &&
                          (!reading.labels.empty() || operation.dynamic_type);
  sending.play = is_message ? player_of_message(actor, event) : actor.play();
  if (sending.play != nullptr && is_message) {
    take_send(sending, event);
  } else if (sending.play != nullptr) {
    sending.states = sending.play->states;
    sending.roles = plays_.roles_now(*sending.play);
    on_unlabelled(*sending.play, reading, true, event.pc);
  } else if (!is_message && reading.is_unnamed && actor.helps != nullptr) {
    plays_.guess(*actor.helps, {true, labeller_.guesses(reading)});
  }
  const auto receipt = std::ranges::find_if(channel.received, [&](const End& each) {
    return each.dynamic_type == sending.dynamic_type || each.dynamic_type == 0;
  });
  if (event.kind != CW_SENT || receipt == channel.received.end()) {
    channel.sent.push_back(std::move(sending));
    return;
  }
  if (is_message && sending.play != nullptr && receipt->play != nullptr) {
    if (channel.is_whole) {
      plays_.join(*sending.play, *receipt->play);
      check_peer(sending, *receipt, channel, event.time);
    } else if (sending.peers == 0) {
      court_.dismiss(*receipt->play);
    }
  }
  channel.received.erase(receipt);
}

// A message has reached one role where its sender's automaton had it go to another.
void Referee::check_peer(const End& sending, const End& receipt, const Channel& channel, std::uint64_t time) {
  if (!channel.is_whole || sending.peers == 0 || (sending.peers & receipt.roles) != 0 ||
      plays_.is_violated(*sending.play)) {
    return;
  }
  const std::string to = contract_.names_of(receipt.roles);
  if ((channel.readers & sending.peers) != 0 && (channel.readers & receipt.roles) == 0) {
    court_.bring({receipt.play,
                  receipt.states,
                  "peer",
                  "receive",
                  fmt::format("receives the {} that is for {}", sending.text, contract_.names_of(sending.peers)),
                  receipt.pc,
                  time,
                  {court_.relate(sending.pc, "it is sent here", sending.goroutine)}});
  } else {
    court_.hold_for_earlier({sending.play,
                             sending.states,
                             "peer",
                             "send",
                             fmt::format("sends {} to {}", sending.text, to),
                             sending.pc,
                             sending.time,
                             {court_.relate(receipt.pc, to + " receives it here", receipt.goroutine)}},
                            time);
  }
}

// Before any label has come in an interface, only the two ends' states say that this type should have been one.
bool Referee::is_a_wrong_label(const End& sending, const End& receipt) {
  const auto expects = [&](const States& states, bool sends, RoleSet peers) {
    return std::ranges::all_of(states, [&](std::uint32_t state) {
      return std::ranges::any_of(contract_.states[state].steps, [&](const protocol::Contract::Step& step) {
        return step.sends == sends && (peers & protocol::only(step.peer)) != 0;
      });
    });
  };
  return plays_.may_be_blamed(*sending.play) && plays_.may_be_blamed(*receipt.play) &&
         expects(sending.states, true, receipt.roles) && expects(receipt.states, false, sending.roles);
}

// `sending` is null if its sender is not known.
void Referee::take_receipt(End& receipt, const End* sending, bool is_dynamic, const cw_event& event) {
  Play& play = *receipt.play;
  const bool is_from_role = sending != nullptr && sending->play != nullptr;
  const Plays::Move move{false, receipt.labels, is_from_role ? sending->roles : ~RoleSet{0}};
  if (plays_.peers_for(play, move) == 0 && plays_.may_be_blamed(play)) {
    const bool has_wrong_peer = plays_.peers_for(play, {false, receipt.labels}) != 0;
    Court::Charge charge{
        receipt.play,
        play.states,
        has_wrong_peer ? "peer" : "order",
        "receive",
        "receives " + receipt.text + (is_from_role ? " from " + contract_.names_of(sending->roles) : ""),
        event.pc,
        event.time};
    // A receiver chooses a channel, but not what an interface there holds.
    if (is_dynamic && !is_from_role && plays_.may(play, false)) {
      charge = {receipt.play,
                play.states,
                "label",
                "send",
                fmt::format("sends {} to {}", receipt.text, contract_.names_of(receipt.roles)),
                sending != nullptr ? sending->pc : event.pc,
                event.time,
                {court_.relate(event.pc, "it is received here", event.goroutine)},
                true,
                sending != nullptr ? sending->goroutine : 0};
    } else if (sending != nullptr) {
      charge.related.push_back(court_.relate(sending->pc, "it is sent here", sending->goroutine));
    }
    sending == nullptr ? court_.hold(std::move(charge)) : court_.bring(std::move(charge));
  }
  plays_.take(play, move);
  play.last_message = event.pc;
}

void Referee::on_receive(Cast::Actor& actor, const cw_event& event, const Labeller::Operation& operation) {
  const Labeller::Reading& reading = labeller_.read(operation);
  Channel& channel = channel_of(event);
  if (reading.is_foreign) {
    return;
  }
  End receipt{nullptr, event.goroutine, event.pc, operation.dynamic_type.value_or(0), reading.labels};
  receipt.text = reading.text;
  const auto may_be_it = [&](const End& each) {
    return each.dynamic_type == receipt.dynamic_type || receipt.dynamic_type == 0;
  };
  std::optional<End> sending;
  if (const auto first = std::ranges::find_if(channel.sent, may_be_it); first != channel.sent.end()) {
    // Senders that race report in any order, so no message on this channel can be told from another any more.
    const auto last = std::ranges::next(first, most_compared, channel.sent.end());
    const bool is_crowded = std::any_of(
        first, last, [&](const End& each) { return each.goroutine != first->goroutine && may_be_it(each); });
    channel.is_whole = channel.is_whole && !is_crowded;
    sending = std::move(*first);
    channel.sent.erase(first);
  }
  const bool is_paired = sending && channel.is_whole;
  if (is_paired && receipt.labels.empty()) {
    receipt.labels = sending->labels;
    receipt.text = sending->text;
  }
  const bool is_known = operation.dynamic_type != 0 || is_paired;
  const bool is_message = (is_of_the_protocol(channel, reading, operation.element_type) && operation.dynamic_type) ||
                          !receipt.labels.empty();
  // It has thrown the message away, and no sender has said what that was.
  if (is_message && !is_known && receipt.labels.empty()) {
    receipt.labels = contract_.all_labels();
  }
  receipt.play = is_message ? player_of_message(actor, event) : actor.play();
  if (receipt.play == nullptr) {
    if (!sending) {
      channel.received.push_back(std::move(receipt));
    }
    return;
  }
  Play& play = *receipt.play;
  receipt.states = play.states;
  receipt.roles = plays_.roles_now(play);
  const bool is_from_role = is_paired && sending->play != nullptr;
  if (is_from_role && (is_message || reading.is_unnamed)) {
    plays_.join(play, *sending->play);
  }
  if (is_from_role && is_message) {
    check_peer(*sending, receipt, channel, event.time);
  }
  // A sender that was blamed or adrift may have sent anything, even if it cannot be told to which session.
  if (is_message && sending && sending->play != nullptr && sending->peers == 0) {
    plays_.take(play, {false, receipt.labels});
  } else if (is_message) {
    take_receipt(receipt, is_paired ? &*sending : nullptr, operation.dynamic_type.has_value(), event);
  } else if (!is_known) {
    plays_.guess(play, {false, contract_.all_labels()});
  } else if (is_from_role && reading.is_of_own_interface && !reading.is_unnamed &&
             is_a_wrong_label(*sending, receipt)) {
    plays_.join(play, *sending->play);
    court_.bring({sending->play,
                  sending->states,
                  "label",
                  "send",
                  fmt::format("sends {} to {}", sending->text, contract_.names_of(receipt.roles)),
                  sending->pc,
                  event.time,
                  {court_.relate(event.pc, "it is received here", event.goroutine)}});
  } else if (!reading.is_unnamed || !is_paired || sending->is_unnamed) {
    on_unlabelled(play, reading, false, event.pc);
  }
  channel.readers |= receipt.roles;
  if (!sending) {
    channel.received.push_back(std::move(receipt));
  }
}

// Either closes a channel, or finds one closed.
void Referee::on_close(Cast::Actor& actor, const cw_event& event, const Labeller::Operation& operation) {
  const Labeller::Reading& reading = labeller_.read(operation);
  Channel& channel = channel_of(event);
  const bool closes = event.kind == CW_CLOSE;
  if (closes && !reading.is_unnamed) {
    channel.closing = reading.closing;
  }
  const auto& [labels, is_certain] = reading.is_unnamed && channel.closing ? *channel.closing : reading.closing;
  const bool is_message = is_certain && !labels.empty();
  const std::shared_ptr<Play> play = is_message ? player_of_message(actor, event) : actor.play();
  if (play == nullptr || reading.is_foreign) {
    return;
  }
  if (closes) {
    channel.closer = play;
  } else if (channel.closer != nullptr && (channel.has_had_labels || !labels.empty() || reading.is_of_own_interface)) {
    plays_.join(*play, *channel.closer);
  }
  if (End end{play, event.goroutine, event.pc, 0, labels}; is_message) {
    end.text = contract_.text_of(labels);
    closes ? take_send(end, event) : take_receipt(end, nullptr, false, event);
    return;
  }
  if (reading.is_unnamed && !channel.closing) {
    plays_.guess(*play, {closes, labeller_.guesses({.is_signal = true})});
  }
  plays_.maybe_take(*play, {closes, labels});
  play->found_closed = play->found_closed || !closes;
}

}  // namespace chanwatch
