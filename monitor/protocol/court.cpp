#include "monitor/protocol/court.hpp"

#include <algorithm>

namespace chanwatch {
namespace {

constexpr std::size_t most_held = 10'000;
constexpr std::uint64_t batching = 100'000'000;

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
  if (held_.size() < most_held) {
    held_.push_back(std::move(charge));
  }
}

void Court::dismiss(const Play& play) {
  std::erase_if(held_, [&](const Charge& charge) { return charge.play.get() == &play; });
}

void Court::dismiss_pairings(Address channel) {
  std::erase_if(held_, [&](const Charge& charge) { return charge.pairing == channel; });
}

void Court::note_outsider(bool sends, const protocol::Labels& labels) {
  for (const std::uint32_t label : labels) {
    outsiders_.emplace(sends, label);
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
  std::set<const Party*> charged;
  for (const Charge& charge : held_) {
    if (charge.brought - std::min(charge.brought, batching) < time) {
      due.insert(&Plays::party_of(*charge.play));
    }
    if (charge.standing != Standing::Contingent) {
      charged.insert(&Plays::party_of(*charge.play));
    }
  }
  const auto heard = std::ranges::stable_partition(
      held_, [&](const Charge& charge) { return !due.contains(&Plays::party_of(*charge.play)); });
  std::ranges::stable_sort(
      heard, {}, [](const Charge& charge) { return std::pair(charge.standing == Standing::MayFollow, charge.time); });
  for (Charge& charge : heard) {
    if (charge.standing != Standing::Contingent || charged.contains(&Plays::party_of(*charge.play)) ||
        charge.receiver->has_panicked) {
      pronounce(std::move(charge));
    }
  }
  held_.erase(heard.begin(), heard.end());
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
  if (play.helpers > 0) {
    return "a goroutine that it has started may yet act for it";
  }
  if (charge.fault == "early-end" && play.last_message == 0 && play.has_waited) {
    return "it had only waited for its first message, so there may have been no session";
  }
  for (const std::uint32_t state : charge.is_peers || charge.fault == "peer" ? States() : charge.states) {
    for (const protocol::Contract::Step& step : contract_.states[state].steps) {
      if (outsiders_.contains({step.sends, step.label}) && !contract_.is_left_to_others(step.sends, step.label)) {
        return "a goroutine with no role has that message too, and may act for it";
      }
    }
  }
  return {};
}

void Court::pronounce(Charge charge) {
  Play& play = *charge.play;
  if (Plays::party_of(play).counts.findings > 0) {
    return;
  }
  const std::vector<SourceFrame> frames = code_.frames_of(StackFrame{charge.pc});
  Finding finding =
      explainer_.outline(Kind::ProtocolViolation, charge.operation, frames, charge.is_peers ? 0 : play.created_at);
  contract_.blame(finding, charge.is_peers ? peers_states(charge) : charge.states, charge.fault, charge.got);
  finding.related.insert(finding.related.end(), charge.related.begin(), charge.related.end());
  finding.proof = "observed";
  finding.goroutines = {finding.example = charge.is_peers && charge.peer != 0 ? charge.peer : play.goroutine};
  finding.time = charge.time;
  if (const std::string doubt = reason_to_doubt(charge); !doubt.empty()) {
    finding.certainty = Certainty::Suspected;
    finding.message += "; but " + doubt;
  }
  plays_.report(play, finding.certainty);
  ledger_.record(std::move(finding));
}

}  // namespace chanwatch
