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

// A wrong peer shows later, when the play has moved on.
void Court::add_last_message(Charge& charge) const {
  const Play& play = *charge.play;
  if (play.last_message != 0 && play.last_message != charge.pc && !charge.is_peers && charge.fault != "peer") {
    charge.related.push_back(relate(play.last_message, "its last message before that", play.goroutine));
  }
}

void Court::bring(Charge charge) {
  add_last_message(charge);
  plays_.excuse(*charge.play);
  const std::uint64_t now = charge.time;
  if (charge.play->helpers > 0 || Plays::party_of(*charge.play).counts.misdirected > 0) {
    return keep(std::move(charge), now);
  }
  pronounce(std::move(charge));
}

void Court::hold(Charge charge) {
  add_last_message(charge);
  const std::uint64_t now = charge.time;
  charge.may_follow = true;
  keep(std::move(charge), now);
}

void Court::hold_for_earlier(Charge charge, std::uint64_t now) {
  ++Plays::party_of(*charge.play).counts.misdirected;
  keep(std::move(charge), now);
}

void Court::keep(Charge charge, std::uint64_t now) {
  plays_.excuse(*charge.play);
  charge.held_since = now;
  if (held_.size() < most_held) {
    held_.push_back(std::move(charge));
  }
}

void Court::dismiss(const Play& play) {
  std::erase_if(held_, [&](const Charge& charge) { return charge.play.get() == &play; });
}

void Court::hear_those_before(std::uint64_t time) {
  if (held_.empty() || held_.front().held_since >= time) {
    return;
  }
  std::set<const Party*> due;
  for (const Charge& charge : held_) {
    if (charge.held_since - std::min(charge.held_since, batching) < time) {
      due.insert(&Plays::party_of(*charge.play));
    }
  }
  const auto heard = std::ranges::stable_partition(
      held_, [&](const Charge& charge) { return !due.contains(&Plays::party_of(*charge.play)); });
  std::ranges::stable_sort(heard, {}, [](const Charge& charge) { return std::pair(charge.may_follow, charge.time); });
  for (Charge& charge : heard) {
    pronounce(std::move(charge));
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

void Court::pronounce(Charge charge) {
  Play& play = *charge.play;
  if (plays_.is_violated(play)) {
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
  if (play.helpers > 0) {
    finding.certainty = Certainty::Suspected;
    finding.message += "; but a goroutine that it has started may yet act for it";
  } else {
    plays_.convict(play);
  }
  ledger_.record(std::move(finding));
}

}  // namespace chanwatch
