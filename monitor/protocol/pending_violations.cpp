#include "monitor/protocol/pending_violations.hpp"

#include <algorithm>
#include <ranges>

namespace chanwatch {
namespace {

constexpr std::size_t most_pending = 10'000;
constexpr std::uint64_t batching = 100'000'000;
constexpr std::string_view may_be_late = "a timer, a pool or another goroutine may yet act for it";

}  // namespace

Related PendingViolations::relate(Pc pc, std::string message, GoroutineId goroutine) const {
  return {"counterpart", code_.site(pc), std::move(message), goroutine};
}

void PendingViolations::add(Violation violation, std::uint64_t now) {
  RoleInstance& instance = *violation.instance;
  if (violation.cause == Cause::Contingent) {
    instance.is_suspect = true;
  } else {
    instances_.exempt(instance);
  }
  // A wrong peer shows only when the instance has moved on.
  if (violation.fault != "peer" && !violation.is_peers && instance.last_message != 0 &&
      instance.last_message != violation.pc) {
    violation.related.push_back(relate(instance.last_message, "its last message before that", instance.goroutine));
  }
  if (instance.unlabelled && instance.unlabelled->pc != violation.pc) {
    violation.related.push_back(
        relate(instance.unlabelled->pc, instance.unlabelled->text + " has no label", instance.goroutine));
  }
  violation.added = now;
  violation.since = instance.last_message_time;
  if (pending_.size() < most_pending) {
    pending_.push_back(std::move(violation));
  }
}

void PendingViolations::drop(const RoleInstance& instance) {
  const auto is_its = [&](const Violation& violation) { return violation.instance.get() == &instance; };
  std::erase_if(pending_, is_its);
  suspected_ -= std::ranges::count_if(unconfirmed_ | std::views::take(suspected_), is_its);
  std::erase_if(unconfirmed_, is_its);
}

void PendingViolations::drop_pairings(Address channel) {
  std::erase_if(pending_, [&](const Violation& violation) { return violation.pairing == channel; });
}

void PendingViolations::note_no_role(bool sends, const protocol::Labels& labels) {
  for (const std::uint32_t label : labels) {
    no_role_.emplace(sends, label);
  }
}

void PendingViolations::note_unknown_role(bool sends, const protocol::Labels& labels, std::uint64_t time) {
  for (const std::uint32_t label : labels) {
    unknown_role_[{sends, label}] = time;
  }
}

void PendingViolations::note_loss() {
  for (std::deque<Violation>* queue : {&pending_, &unconfirmed_}) {
    // Those that an earlier loss has marked come first.
    for (auto violation = queue->rbegin(); violation != queue->rend() && !violation->precedes_loss; ++violation) {
      violation->precedes_loss = true;
    }
  }
}

void PendingViolations::drop_contingent(const RoleInstance& sender, const RoleInstance& receiver) {
  if (sender.is_suspect) {
    std::erase_if(pending_, [&](const Violation& violation) {
      return violation.instance.get() == &sender && violation.receiver.get() == &receiver;
    });
  }
}

void PendingViolations::decide_before(std::uint64_t time) {
  if (pending_.empty() || pending_.front().added >= time) {
    return;
  }
  std::set<const ProtocolSession*> due;
  std::map<const ProtocolSession*, bool> violating;  // And whether only with early ends.
  std::set<const RoleInstance*> ended;
  for (const Violation& violation : pending_) {
    if (violation.fault == "early-end") {
      ended.insert(violation.instance.get());
    }
    if (violation.added - std::min(violation.added, batching) < time) {
      due.insert(&RoleInstances::session_of(*violation.instance));
    }
    if (violation.cause != Cause::Contingent) {
      violating.try_emplace(&RoleInstances::session_of(*violation.instance), true).first->second &=
          violation.fault == "early-end";
    }
  }
  const auto decided = std::ranges::stable_partition(pending_, [&](const Violation& violation) {
    return !due.contains(&RoleInstances::session_of(*violation.instance));
  });
  std::ranges::stable_sort(decided, {}, [](const Violation& violation) {
    return std::pair(violation.cause == Cause::MayFollow, violation.time);
  });
  for (Violation& violation : decided) {
    const auto others = violating.find(&RoleInstances::session_of(*violation.instance));
    if (violation.cause != Cause::Contingent || violation.receiver->has_panicked) {
      const bool ends = violation.fault == "early-end";
      decide(std::move(violation), ends);
    } else if (others != violating.end()) {
      // A receiver that has ended has taken it in place of the message.
      const bool rests_on_end = others->second && !ended.contains(violation.receiver.get());
      decide(std::move(violation), rests_on_end);
    }
  }
  pending_.erase(decided.begin(), decided.end());
}

void PendingViolations::decide(Violation violation, bool rests_on_end) {
  ProtocolSession& session = RoleInstances::session_of(*violation.instance);
  if (session.counts.findings > 0) {
    return;
  }
  const std::string doubt = reason_to_doubt(violation);
  if (!rests_on_end || !doubt.empty() || (session.missed & violation.instance->roles) != 0) {
    return report(violation, doubt);
  }
  instances_.report(*violation.instance, Certainty::Suspected);
  if (unconfirmed_.size() == most_pending) {
    suspect_ends_before(unconfirmed_.front().added + 1);
    unconfirmed_.pop_front();
    --suspected_;
  }
  unconfirmed_.push_back(std::move(violation));
}

void PendingViolations::confirm_ends(const std::function<bool(const Violation&)>& is_certain) {
  std::size_t untold = suspected_;
  std::deque<Violation> left;
  for (std::size_t index = 0; Violation & violation : unconfirmed_) {
    if (is_certain(violation) && reason_to_doubt(violation).empty()) {
      report(violation, {});
      untold -= index < suspected_ ? 1 : 0;
    } else {
      left.push_back(std::move(violation));
    }
    ++index;
  }
  unconfirmed_ = std::move(left);
  suspected_ = untold;
}

void PendingViolations::confirm_missed_ends() {
  confirm_ends([](const Violation& violation) {
    return (RoleInstances::session_of(*violation.instance).missed & violation.instance->roles) != 0;
  });
}

void PendingViolations::confirm_ends_before(std::uint64_t time) {
  confirm_ends([&](const Violation& violation) { return violation.added <= time; });
}

void PendingViolations::suspect_ends_before(std::uint64_t time) {
  for (; suspected_ < unconfirmed_.size() && unconfirmed_[suspected_].added < time; ++suspected_) {
    const std::string doubt = reason_to_doubt(unconfirmed_[suspected_]);
    report(unconfirmed_[suspected_], doubt.empty() ? may_be_late : doubt);
  }
}

// The states in which the peer sends what the receiver waits for.
States PendingViolations::peers_states(const Violation& violation) const {
  States states;
  for (const std::uint32_t waiting : violation.states) {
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

std::string PendingViolations::reason_to_doubt(const Violation& violation) const {
  const RoleInstance& instance = *violation.instance;
  if (!violation.doubt.empty()) {
    return violation.doubt;
  }
  if (violation.precedes_loss) {
    return "events have been lost since, which may have shown something else acting for it";
  }
  if (instance.helpers > 0) {
    return "a goroutine that it has started may yet act for it";
  }
  if (violation.fault == "early-end" && instance.last_message == 0 && instance.has_waited) {
    return "it had only waited for its first message, so there may have been no session";
  }
  for (const std::uint32_t state : violation.is_peers || violation.fault == "peer" ? States() : violation.states) {
    for (const protocol::Contract::Step& step : contract_.states[state].steps) {
      const auto unknown = unknown_role_.find({step.sends, step.label});
      if ((no_role_.contains({step.sends, step.label}) ||
           (unknown != unknown_role_.end() && unknown->second >= violation.since)) &&
          !contract_.is_left_to_others(step.sends, step.label)) {
        return "a goroutine with no role has that message too, and may act for it";
      }
    }
  }
  return {};
}

void PendingViolations::report(const Violation& violation, std::string_view doubt) {
  RoleInstance& instance = *violation.instance;
  const std::vector<SourceFrame> frames = code_.frames_of(violation.pc);
  Finding finding = explainer_.outline(Kind::ProtocolViolation, violation.operation, frames,
                                       violation.is_peers ? Pc() : instance.created_at);
  contract_.blame(finding, violation.is_peers ? peers_states(violation) : violation.states, violation.fault,
                  violation.got);
  finding.related.insert(finding.related.end(), violation.related.begin(), violation.related.end());
  finding.proof = "observed";
  finding.goroutines = {finding.example =
                            violation.is_peers && violation.peer != 0 ? violation.peer : instance.goroutine};
  finding.time = violation.time;
  if (!doubt.empty()) {
    finding.certainty = Certainty::Suspected;
    finding.message += "; but " + std::string(doubt);
  }
  instances_.report(instance, finding.certainty);
  store_.record(std::move(finding));
}

}  // namespace chanwatch
