#include <fmt/core.h>

#include <algorithm>

#include "monitor/protocol/referee.hpp"

namespace chanwatch {
namespace {

using protocol::RoleSet;

constexpr std::size_t deepest_idle_stack = 8;

}  // namespace

void Referee::take_send(End& sending, const cw_event& event) {
  Play& play = *sending.play;
  const Plays::Move move{true, sending.labels};
  sending.peers = play.footing == Play::Footing::Firm ? plays_.peers_for(play, move) : 0;
  if (sending.peers == 0 && plays_.may_be_blamed(play)) {
    court_.bring({sending.play, play.states, plays_.may(play, true) ? "label" : "order",
                  event.kind == CW_CLOSE ? "close" : "send", "sends " + sending.text, event.pc, sending.time},
                 event.time);
  }
  plays_.take(play, move);
  play.last_message = event.pc;
  play.last_message_time = event.time;
  play.offered_to = sending.peers;
}

// `sending` is null if it is not known.
void Referee::take_receipt(const End& receipt, const End* sending, bool is_dynamic, const cw_event& event) {
  Play& play = *receipt.play;
  const bool is_from_role = sending != nullptr && sending->play != nullptr;
  const Plays::Move move{false, receipt.labels, is_from_role ? sending->roles : ~RoleSet{0}};
  if (plays_.peers_for(play, move) == 0 && plays_.may_be_blamed(play)) {
    const bool has_wrong_peer = plays_.peers_for(play, {false, receipt.labels}) != 0;
    const std::string from = is_from_role ? " from " + contract_.names_of(sending->roles) : "";
    Court::Charge charge{
        receipt.play, play.states, has_wrong_peer ? "peer" : "order", "receive", "receives " + receipt.text + from,
        event.pc,     event.time};
    charge.standing = sending == nullptr ? Court::Standing::MayFollow : Court::Standing::Own;
    charge.pairing = has_wrong_peer || receipt.dynamic_type == 0 ? event.object : 0;
    // A select reports its send late, so whoever has acted for the role may not have been heard of yet.
    if (is_from_role && (sending->peers & receipt.roles) != 0 && plays_.owes(play, sending->roles)) {
      charge.doubt = "its peer has had the message that was due, so another goroutine has acted for it";
    }
    // A receiver chooses a channel, but not what an interface there holds.
    if (is_dynamic && !is_from_role && plays_.may(play, false)) {
      charge.is_peers = true;
      charge.fault = "label";
      charge.operation = "send";
      charge.got = fmt::format("sends {} to {}", receipt.text, contract_.names_of(receipt.roles));
      charge.pc = sending != nullptr ? sending->pc : event.pc;
      charge.peer = sending != nullptr ? sending->goroutine : 0;
      charge.related.push_back(court_.relate(event.pc, "it is received here", event.goroutine));
    } else if (sending != nullptr) {
      charge.related.push_back(court_.relate(sending->pc, "it is sent here", sending->goroutine));
    }
    court_.bring(std::move(charge), event.time);
  }
  plays_.take(play, move);
  play.last_message = event.pc;
  play.last_message_time = event.time;
}

bool Referee::is_due(const End& end, bool sends, RoleSet peers) const {
  return std::ranges::all_of(end.states, [&](std::uint32_t state) {
    return std::ranges::any_of(contract_.states[state].steps, [&](const protocol::Contract::Step& step) {
      return step.sends == sends && (peers & protocol::only(step.peer)) != 0;
    });
  });
}

// Both ends have roles.
void Referee::take_pair(const End& sending, const End& receipt, const Channel& channel, const cw_event& event) {
  // Before any label has come in an interface, only the two ends' states say that this type should have been one.
  const bool may_be_wrong_label = !sending.is_message && sending.dynamic_type != 0 && sending.was_firm &&
                                  is_due(sending, true, receipt.roles) && is_due(receipt, false, sending.roles);
  if (sending.is_message || sending.is_unnamed || may_be_wrong_label) {
    plays_.join(*sending.play, *receipt.play);
  }
  if (sending.is_message) {
    if ((sending.peers & receipt.roles) != 0) {
      court_.dismiss_contingent(*sending.play, *receipt.play);
    }
    check_peer(sending, receipt, channel, event);
  } else if (may_be_wrong_label) {
    const std::string got = fmt::format("sends {} to {}", sending.text, contract_.names_of(receipt.roles));
    Court::Charge charge{sending.play, sending.states, "label", "send", got, sending.pc, sending.time};
    charge.related.push_back(court_.relate(receipt.pc, "it is received here", receipt.goroutine));
    charge.standing = Court::Standing::Contingent;
    charge.receiver = receipt.play;
    court_.bring(std::move(charge), event.time);
  }
}

// A message may have reached one role where its sender's automaton had it go to another.
void Referee::check_peer(const End& sending, const End& receipt, const Channel& channel, const cw_event& event) {
  if (sending.peers == 0 || (sending.peers & receipt.roles) != 0) {
    return;
  }
  const std::string to = contract_.names_of(receipt.roles);
  Court::Charge charge;
  if ((channel.readers & sending.peers) != 0 && (channel.readers & receipt.roles) == 0) {
    const std::string got =
        fmt::format("receives the {} that is for {}", sending.text, contract_.names_of(sending.peers));
    charge = {receipt.play, receipt.states, "peer", "receive", got, receipt.pc, receipt.time};
    charge.related.push_back(court_.relate(sending.pc, "it is sent here", sending.goroutine));
  } else {
    charge = {sending.play, sending.states, "peer", "send", "sends " + sending.text + " to " + to,
              sending.pc,   sending.time};
    charge.related.push_back(court_.relate(receipt.pc, to + " receives it here", receipt.goroutine));
  }
  charge.pairing = event.object;
  court_.bring(std::move(charge), event.time);
}

void Referee::on_deadlock(const Finding& proof) {
  all_stuck_ = proof.kind == Kind::GlobalDeadlock ? proof.time : all_stuck_;
  for (const GoroutineId goroutine : proof.goroutines) {
    if (known_stuck_.insert(goroutine).second) {
      stuck_.push_back({goroutine, proof.time, proof.operation == "send"});
    }
  }
}

void Referee::note_missed_roles(const std::vector<Deadlock>& stuck) {
  for (const Deadlock& each : stuck) {
    const Cast::Actor* actor = cast_.find(each.goroutine);
    if (const std::shared_ptr<Play> play = actor == nullptr ? nullptr : actor->play();
        play != nullptr && play->footing == Play::Footing::Firm) {
      Plays::party_of(*play).missed |= actor->waits_at != 0 ? plays_.awaited_by(*play)
                                       : each.sends         ? play->offered_to
                                                            : 0;
    }
  }
  court_.confirm_missed_ends();
}

void Referee::note_bystanders(const Snapshot& snapshot) {
  quiet_look_ = snapshot.consistent && !snapshot.timers_pending ? snapshot.finished : 0;
  bystanders_.clear();
  if (quiet_look_ == 0) {
    return;
  }
  // Such as the goroutine for finalizers, before it has first waited for one.
  std::vector<bool> is_runtimes;
  std::ranges::transform(snapshot.stacks, std::back_inserter(is_runtimes), [&](const Stack& stack) {
    return stack.complete && stack.frames.size() <= deepest_idle_stack &&
           std::ranges::all_of(code_.frames_of(stack),
                               [](const SourceFrame& frame) { return frame.function.starts_with("runtime."); });
  });
  const auto ends_program = [&](const Goroutine& goroutine) {
    return !goroutine.parked && std::ranges::count(code_.frames_of(snapshot.stacks[goroutine.stack]), "runtime.exit",
                                                   &SourceFrame::function) != 0;
  };
  for (const Goroutine& goroutine : snapshot.goroutines) {
    if (!goroutine.system && !is_runtimes[goroutine.stack] && !ends_program(goroutine)) {
      bystanders_.push_back(goroutine.id);
    }
  }
}

void Referee::judge_unreceived(const End& sending, const Channel& channel, const Cast::Actor& waiter,
                               std::uint64_t time) {
  const std::shared_ptr<Play> play = waiter.play();
  const RoleSet roles = plays_.roles_now(*play);
  if ((sending.peers & roles) == 0 || plays_.peers_for(*play, {false, sending.labels, sending.roles}) == 0) {
    return;
  }
  Court::Charge charge;
  if (channel.readers != 0 && (channel.readers & sending.peers) == 0) {
    const std::string got =
        fmt::format("sends {} on the channel of {}", sending.text, contract_.names_of(channel.readers));
    charge = {sending.play, sending.states, "peer", "send", got, sending.pc, sending.time};
    charge.related.push_back(
        court_.relate(waiter.waits_at, contract_.names_of(roles) + " waits for it here", play->goroutine));
  } else {
    const std::string got = "waits for ever on another channel than that of " + sending.text;
    charge = {play, play->states, "label", "receive", got, waiter.waits_at, time};
    charge.related.push_back(court_.relate(sending.pc, "it is sent here", sending.goroutine));
  }
  court_.bring(std::move(charge), time);
}

// A receive that is out of turn may still end well, when its channel is closed. So it counts only once it is proven
// never to end.
void Referee::judge_waits(const std::vector<Deadlock>& stuck) {
  std::multimap<const Party*, const Cast::Actor*> waiters;
  for (const auto& [goroutine, time, sends] : stuck) {
    const Cast::Actor* actor = cast_.find(goroutine);
    const std::shared_ptr<Play> play = actor == nullptr || actor->waits_at == 0 ? nullptr : actor->play();
    if (play == nullptr || !plays_.may_be_blamed(*play) || play->may_have_left) {
      continue;
    }
    const Channel* channel = channels_.find(actor->waits_on);
    if (plays_.may(*play, false)) {
      waiters.emplace(&Plays::party_of(*play), actor);
    } else if (actor->waits_on != 0 && (!plays_.may_end(*play) || (channel != nullptr && channel->has_had_labels))) {
      court_.bring({play, play->states, "order", "receive", "waits for ever to receive", actor->waits_at, time}, time);
    }
  }
  if (waiters.empty()) {
    return;
  }
  std::map<Address, const Channel*> waiting;  // In order, for the same verdict each time.
  channels_.for_each([&](Address address, const Channel& channel) {
    if (channel.post.is_whole() && channel.lost == lost_ && !channel.post.unreceived().empty()) {
      waiting.emplace(address, &channel);
    }
  });
  for (const auto& [address, channel] : waiting) {
    for (const End& sending : channel->post.unreceived()) {
      const auto [first, last] = waiters.equal_range(sending.peers == 0 ? nullptr : &Plays::party_of(*sending.play));
      for (auto waiter = first; waiter != last; ++waiter) {
        judge_unreceived(sending, *channel, *waiter->second, stuck.back().time);
      }
    }
  }
}

}  // namespace chanwatch
