#include "monitor/protocol/court.hpp"

#include <algorithm>
#include <ranges>

namespace chanwatch {
namespace {

constexpr std::size_t most_held = 10'000;
constexpr std::uint64_t batching = 100'000'000;
constexpr std::string_view may_be_late = "a timer, a pool or another goroutine may yet act for it";

}  // namespace

Related Court::relate(Pc pc, std::string message, GoroutineId goroutine) const {
  return {"counterpart", code_.position(code_.site_of(code_.frames_of(StackFrame{pc}))), std::move(message), goroutine};
}

void Court::bring(Charge charge, std::uint64_t now) {
  Play& play = *charge.play;
  if (charge.standing == Standing::Contingent) {
    play.is_suspect = true;
  } else {
    plays_.excuse(play);
  }
  // A wrong peer shows only when the play has moved on.
  if (charge.fault != "peer" && !charge.is_peers && play.last_message != 0 && play.last_message != charge.pc) {
    charge.related.push_back(relate(play.last_message, "its last message before that", play.goroutine));
  }
  if (play.stray && play.stray->pc != charge.pc) {
    charge.related.push_back(relate(play.stray->pc, play.stray->text + " has no label", play.goroutine));
  }
  charge.brought = now;
  charge.since = play.last_message_time;
  if (held_.size() < most_held) {
    held_.push_back(std::move(charge));
  }
}

void Court::dismiss(const Play& play) {
  const auto is_its = [&](const Charge& charge) { return charge.play.get() == &play; };
  std::erase_if(held_, is_its);
  suspected_ -= std::ranges::count_if(unconfirmed_ | std::views::take(suspected_), is_its);
  std::erase_if(unconfirmed_, is_its);
}

void Court::dismiss_pairings(Address channel) {
  std::erase_if(held_, [&](const Charge& charge) { return charge.pairing == channel; });
}

void Court::note_outsider(bool sends, const protocol::Labels& labels) {
  for (const std::uint32_t label : labels) {
    outsiders_.emplace(sends, label);
  }
}

void Court::note_stranger(bool sends, const protocol::Labels& labels, std::uint64_t time) {
  for (const std::uint32_t label : labels) {
    strangers_[{sends, label}] = time;
  }
}

void Court::note_loss() {
  for (std::deque<Charge>* charges : {&held_, &unconfirmed_}) {
    // Those that an earlier loss has marked come first.
    for (auto charge = charges->rbegin(); charge != charges->rend() && !charge->precedes_loss; ++charge) {
      charge->precedes_loss = true;
    }
  }
}

void Court::dismiss_contingent(const Play& sender, const Play& receiver) {
  if (sender.is_suspect) {
    std::erase_if(held_, [&](const Charge& charge) {
      return charge.play.get() == &sender && charge.receiver.get() == &receiver;
    });
  }
}

void Court::hear_those_before(std::uint64_t time) {
  if (held_.empty() || held_.front().brought >= time) {
    return;
  }
  std::set<const Party*> due;
  std::map<const Party*, bool> charged;  // And whether only with early ends.
  std::set<const Play*> ended;
  for (const Charge& charge : held_) {
    if (charge.fault == "early-end") {
      ended.insert(charge.play.get());
    }
    if (charge.brought - std::min(charge.brought, batching) < time) {
      due.insert(&Plays::party_of(*charge.play));
    }
    if (charge.standing != Standing::Contingent) {
      charged.try_emplace(&Plays::party_of(*charge.play), true).first->second &= charge.fault == "early-end";
    }
  }
  const auto heard = std::ranges::stable_partition(
      held_, [&](const Charge& charge) { return !due.contains(&Plays::party_of(*charge.play)); });
  std::ranges::stable_sort(
      heard, {}, [](const Charge& charge) { return std::pair(charge.standing == Standing::MayFollow, charge.time); });
  for (Charge& charge : heard) {
    const auto others = charged.find(&Plays::party_of(*charge.play));
    if (charge.standing != Standing::Contingent || charge.receiver->has_panicked) {
      const bool ends = charge.fault == "early-end";
      hear(std::move(charge), ends);
    } else if (others != charged.end()) {
      // A receiver that has ended has taken it in place of the message.
      const bool rests_on_end = others->second && !ended.contains(charge.receiver.get());
      hear(std::move(charge), rests_on_end);
    }
  }
  held_.erase(heard.begin(), heard.end());
}

void Court::hear(Charge charge, bool rests_on_end) {
  Party& party = Plays::party_of(*charge.play);
  if (party.counts.findings > 0) {
    return;
  }
  const std::string doubt = reason_to_doubt(charge);
  if (!rests_on_end || !doubt.empty() || (party.missed & charge.play->roles) != 0) {
    return pronounce(charge, doubt);
  }
  plays_.report(*charge.play, Certainty::Suspected);
  if (unconfirmed_.size() == most_held) {
    suspect_ends_before(unconfirmed_.front().brought + 1);
    unconfirmed_.pop_front();
    --suspected_;
  }
  unconfirmed_.push_back(std::move(charge));
}

void Court::confirm_ends(const std::function<bool(const Charge&)>& is_certain) {
  std::size_t untold = suspected_;
  std::deque<Charge> left;
  for (std::size_t index = 0; Charge & charge : unconfirmed_) {
    if (is_certain(charge) && reason_to_doubt(charge).empty()) {
      pronounce(charge, {});
      untold -= index < suspected_ ? 1 : 0;
    } else {
      left.push_back(std::move(charge));
    }
    ++index;
  }
  unconfirmed_ = std::move(left);
  suspected_ = untold;
}

void Court::confirm_missed_ends() {
  confirm_ends([](const Charge& charge) { return (Plays::party_of(*charge.play).missed & charge.play->roles) != 0; });
}

void Court::confirm_ends_before(std::uint64_t time) {
  confirm_ends([&](const Charge& charge) { return charge.brought <= time; });
}

void Court::suspect_ends_before(std::uint64_t time) {
  for (; suspected_ < unconfirmed_.size() && unconfirmed_[suspected_].brought < time; ++suspected_) {
    const std::string doubt = reason_to_doubt(unconfirmed_[suspected_]);
    pronounce(unconfirmed_[suspected_], doubt.empty() ? may_be_late : doubt);
  }
}

// The states in which the peer sends what the witness waits for.
States Court::peers_states(const Charge& charge) const {
  States states;
  for (const std::uint32_t waiting : charge.states) {
    for (const protocol::Contract::Step& awaited : contract_.states[waiting].steps) {
      const auto sends_it = [&](const protocol::Contract::Step& step) {
        return step.sends && step.label == awaited.label && step.peer == contract_.states[waiting].role;
      };
      const auto state = std::ranges::find_if(contract_.states, [&](const protocol::Contract::State& each) {
        return each.role == awaited.peer && std::ranges::any_of(each.steps, sends_it);
      });
      if (state != contract_.states.end()) {
        states.push_back(state - contract_.states.begin());
      }
    }
  }
  return states;
}

std::string Court::reason_to_doubt(const Charge& charge) const {
  const Play& play = *charge.play;
  if (!charge.doubt.empty()) {
    return charge.doubt;
  }
  if (charge.precedes_loss) {
    return "events have been lost since, which may have shown something else acting for it";
  }
  if (play.helpers > 0) {
    return "a goroutine that it has started may yet act for it";
  }
  if (charge.fault == "early-end" && play.last_message == 0 && play.has_waited) {
    return "it had only waited for its first message, so there may have been no session";
  }
  for (const std::uint32_t state : charge.is_peers || charge.fault == "peer" ? States() : charge.states) {
    for (const protocol::Contract::Step& step : contract_.states[state].steps) {
      const auto stranger = strangers_.find({step.sends, step.label});
      if ((outsiders_.contains({step.sends, step.label}) ||
           (stranger != strangers_.end() && stranger->second >= charge.since)) &&
          !contract_.is_left_to_others(step.sends, step.label)) {
        return "a goroutine with no role has that message too, and may act for it";
      }
    }
  }
  return {};
}

void Court::pronounce(const Charge& charge, std::string_view doubt) {
  Play& play = *charge.play;
  const std::vector<SourceFrame> frames = code_.frames_of(StackFrame{charge.pc});
  Finding finding =
      explainer_.outline(Kind::ProtocolViolation, charge.operation, frames, charge.is_peers ? 0 : play.created_at);
  contract_.blame(finding, charge.is_peers ? peers_states(charge) : charge.states, charge.fault, charge.got);
  finding.related.insert(finding.related.end(), charge.related.begin(), charge.related.end());
  finding.proof = "observed";
  finding.goroutines = {finding.example = charge.is_peers && charge.peer != 0 ? charge.peer : play.goroutine};
  finding.time = charge.time;
  if (!doubt.empty()) {
    finding.certainty = Certainty::Suspected;
    finding.message += "; but " + std::string(doubt);
  }
  plays_.report(play, finding.certainty);
  ledger_.record(std::move(finding));
}

}  // namespace chanwatch
