#include "monitor/protocol/referee.hpp"

#include <algorithm>

namespace chanwatch {
namespace {

constexpr std::uint64_t patience = 1'000'000'000;         // For another goroutine's event that would explain a fault.
constexpr std::uint64_t until_suspected = 4'000'000'000;  // And then for the proof of an early end.
constexpr std::size_t most_told = 64;

}  // namespace

Referee::Referee(const Script& script, const CodeMap& code, const Explainer& explainer, Ledger& ledger, bool from_start)
    : contract_(script.contract),
      code_(code),
      labeller_(script, code),
      plays_(contract_),
      court_(contract_, code, explainer, plays_, ledger),
      cast_(script, code, plays_, court_, from_start),
      from_start_(from_start) {}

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
  note_bystanders(snapshot);
  // While events keep coming, they may be far behind the looks.
  if (!std::exchange(has_had_events_, false)) {
    settle(snapshot.started);
  }
}

void Referee::on_end() {
  // A program that is watched from its start is watched to its end, so nothing has come after its last look.
  const auto may_act = [&](GoroutineId id) {
    // The main goroutine ends with the program, and may have had no event.
    const bool has_exited = cast_.find(id) == nullptr && lost_ == 0 && id != Cast::main_goroutine;
    return !has_exited && !known_stuck_.contains(id);
  };
  if (from_start_ && std::ranges::none_of(bystanders_, may_act)) {
    all_stuck_ = std::max(all_stuck_, quiet_look_);
  }
  settle(UINT64_MAX);
  cast_.on_end();
}

void Referee::settle(std::uint64_t time) {
  const std::uint64_t settled = time - std::min(time, patience);
  if (!stuck_.empty() && stuck_.front().time < settled) {
    const auto recent = std::ranges::find_if(stuck_, [&](const Deadlock& each) { return each.time >= settled; });
    const std::vector<Deadlock> due(stuck_.begin(), recent);
    stuck_.erase(stuck_.begin(), recent);
    note_missed_roles(due);
    judge_waits(due);
  }
  court_.hear_those_before(settled);
  if (all_stuck_ != 0 && all_stuck_ < settled) {
    court_.confirm_ends_before(std::exchange(all_stuck_, 0));
  }
  court_.suspect_ends_before(settled - std::min(settled, until_suspected));
}

void Referee::add_counts(Summary& summary) const {
  summary.sessions = plays_.sessions();
  if (const protocol::RoleSet absent = contract_.bound_roles() & ~plays_.seen(); absent != 0) {
    summary.blind_spots.push_back("no goroutine was seen to play " + contract_.names_of(absent));
  } else if (summary.sessions->messages == 0) {
    summary.blind_spots.push_back("no message was held to " + contract_.protocol);
  }
  if (plays_.has_guessed()) {
    summary.blind_spots.emplace_back("some operations had no type that is a label, and no model named their channel");
  }
}

Referee::Channel& Referee::channel_of(const cw_event& event) {
  Channel& channel = channels_.use(event.object);
  if (channel.lost != event.lost) {
    channel = {.lost = event.lost};  // Its address may even be another channel's by now.
  }
  return channel;
}

void Referee::step(const cw_event& event) {
  if (std::exchange(lost_, event.lost) != event.lost) {
    court_.note_loss();
  }
  Cast::Actor* actor = cast_.follow(event);
  const bool sends = event.kind == CW_OFFERED || event.kind == CW_SENT;
  if (event.kind == CW_MAKE) {
    labeller_.saw_make(event.pc);
    channels_.use(event.object) = {event.pc, event.lost, Post(true)};
  } else if (actor != nullptr && event.kind == CW_ELEMENT_TYPE) {
    actor->element_type = event.object;
    actor->dynamic_type.reset();
  } else if (actor != nullptr && event.kind == CW_DYNAMIC_TYPE) {
    actor->dynamic_type = event.object;
  } else if (actor != nullptr && event.kind == CW_CLOSE) {
    on_close(*actor, event, {Action::Close, event.pc, channel_of(event).made_at});
  } else if (sends || event.kind == CW_RECEIVED || event.kind == CW_FOUND_CLOSED) {
    if (actor == nullptr || actor->element_type == 0 || event.object == 0) {
      channel_of(event).post.doubt();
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
End Referee::end_of(const Cast::Actor& actor, const cw_event& event, const Labeller::Operation& operation,
                    const Labeller::Reading& reading) {
  Channel& channel = channel_of(event);
  channel.has_had_labels = channel.has_had_labels || !reading.labels.empty();
  if (reading.is_of_own_interface && !reading.labels.empty()) {
    carriers_.insert(operation.element_type);
  }
  const bool is_carrier =
      operation.dynamic_type && (channel.has_had_labels || carriers_.contains(operation.element_type));
  return {.goroutine = event.goroutine,
          .pc = event.pc,
          .time = event.kind == CW_SENT ? actor.began : event.time,
          .dynamic_type = operation.dynamic_type.value_or(0),
          .labels = reading.labels,
          .text = reading.text,
          .is_message = !reading.labels.empty() || is_carrier,
          .is_unnamed = reading.is_unnamed};
}

void Referee::find_player(End& end, Cast::Actor& actor, const cw_event& event, bool sends) {
  if (const std::shared_ptr<Play> play = actor.play(); end.is_message) {
    if (actor.helps != nullptr) {
      plays_.excuse(*actor.helps);
      court_.dismiss(*actor.helps);
      court_.note_stranger(sends, end.labels, event.time);  // A pool that one play has started serves others too.
    } else if (play == nullptr && actor.is_whole) {
      court_.note_outsider(sends, end.labels);
    } else if (play == nullptr) {
      court_.note_stranger(sends, end.labels, event.time);
    } else if (play != nullptr && play->may_have_left) {
      plays_.excuse(*play);
    } else if (play != nullptr && play->may_repeat && !plays_.may(*play, true) && !plays_.may(*play, false)) {
      cast_.replay_role(actor, event);
    }
  }
  end.play = actor.play();
  if (end.play != nullptr) {
    end.was_firm = end.play->footing == Play::Footing::Firm;
    end.states = end.play->states;
    end.roles = plays_.roles_now(*end.play);
  }
}

void Referee::on_unlabelled(const End& end, const Labeller::Reading& reading, bool sends) {
  if (end.is_unnamed) {
    plays_.guess(*end.play, {sends, labeller_.guesses(reading)});
  } else if (plays_.may(*end.play, sends)) {
    end.play->stray = {end.pc, end.text};
  }
}

void Referee::on_send(Cast::Actor& actor, const cw_event& event, const Labeller::Operation& operation) {
  const Labeller::Reading& reading = labeller_.read(operation);
  if (reading.is_foreign) {
    return;
  }
  End sending = end_of(actor, event, operation, reading);
  find_player(sending, actor, event, true);
  if (sending.play != nullptr) {
    sending.play->offered_to = 0;
    sending.is_message ? take_send(sending, event) : on_unlabelled(sending, reading, true);
  } else if (!sending.is_message && sending.is_unnamed && actor.helps != nullptr) {
    plays_.guess(*actor.helps, {true, labeller_.guesses(reading)});
  }
  Channel& channel = channel_of(event);
  const bool was_whole = channel.post.is_whole();
  const std::optional<End> receipt = channel.post.send(sending, event.kind == CW_SENT, event.time);
  if (was_whole && !channel.post.is_whole()) {
    court_.dismiss_pairings(event.object);
  }
  if (!receipt || sending.play == nullptr || receipt->play == nullptr) {
    return;
  }
  if (channel.post.is_whole()) {
    take_pair(sending, *receipt, channel, event);
  } else if (sending.is_message && sending.peers == 0) {
    court_.dismiss(*receipt->play);
  }
}

void Referee::on_receive(Cast::Actor& actor, const cw_event& event, const Labeller::Operation& operation) {
  const Labeller::Reading& reading = labeller_.read(operation);
  if (reading.is_foreign) {
    return;
  }
  End receipt = end_of(actor, event, operation, reading);
  Channel& channel = channel_of(event);
  const std::optional<End> sending = channel.post.receive(receipt, event.time);
  const bool is_paired = sending && channel.post.is_whole();
  const bool is_thrown_away = operation.dynamic_type == 0 && !is_paired;
  if (is_paired && receipt.labels.empty()) {
    receipt.labels = sending->labels;
    receipt.text = sending->text;
    receipt.is_message = sending->is_message;
    receipt.is_unnamed = receipt.is_unnamed && sending->is_unnamed;
  }
  find_player(receipt, actor, event, false);
  if (!sending) {
    *channel.post.last_unpaired_receipt() = receipt;
  }
  if (receipt.play == nullptr) {
    return;
  }
  if (is_paired && sending->play != nullptr) {
    take_pair(*sending, receipt, channel, event);
  }
  channel.readers |= receipt.roles;
  if (is_thrown_away && receipt.labels.empty()) {
    receipt.labels = contract_.all_labels();
  }
  if (!receipt.is_message) {
    is_thrown_away ? plays_.guess(*receipt.play, {false, receipt.labels}) : on_unlabelled(receipt, reading, false);
  } else if (sending && sending->play != nullptr && sending->peers == 0) {
    // A sender that was blamed or adrift may have sent anything, even if it cannot be told to which session.
    plays_.take(*receipt.play, {false, receipt.labels});
  } else {
    take_receipt(receipt, is_paired ? &*sending : nullptr, operation.dynamic_type.has_value(), event);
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
  const auto is_its = [&](const std::weak_ptr<Play>& play) { return play.lock() == actor.play(); };
  if (reading.is_foreign || (actor.play() != nullptr && std::ranges::any_of(channel.told, is_its))) {
    return;
  }
  End end{nullptr,
          event.goroutine,
          event.pc,
          event.time,
          0,
          labels,
          contract_.text_of(labels),
          is_certain && !labels.empty()};
  find_player(end, actor, event, closes);
  if (end.play == nullptr) {
    return;
  }
  Play& play = *end.play;
  if (closes) {
    channel.closer = end.play;
  } else if (channel.closer != nullptr && (channel.has_had_labels || !labels.empty() || reading.is_of_own_interface)) {
    plays_.join(play, *channel.closer);
  }
  if (end.is_message) {
    closes ? take_send(end, event) : take_receipt(end, nullptr, false, event);
    channel.told.insert(channel.told.end(), channel.told.size() < most_told ? 1 : 0, end.play);
  } else if (reading.is_unnamed && !channel.closing) {
    plays_.guess(play, {closes, labeller_.guesses({.is_signal = true})});
  }
  // One close may tell every other role.
  for (std::size_t peer = end.is_message ? 2 : 1; peer < (closes ? contract_.roles.size() : 2); ++peer) {
    plays_.maybe_take(play, {closes, labels});
  }
  play.found_closed = play.found_closed || !closes;
}

}  // namespace chanwatch
