#include "monitor/protocol/wait_rules.hpp"

#include <fmt/core.h>

#include <algorithm>

namespace chanwatch {
namespace {

using protocol::RoleSet;

constexpr std::uint64_t decision_delay = 1'000'000'000;   // For another goroutine's event that would explain a fault.
constexpr std::uint64_t until_suspected = 4'000'000'000;  // And then for the proof of an early end.
constexpr std::size_t deepest_idle_stack = 8;

}  // namespace

void WaitRules::on_program_end() {
  const auto may_act = [&](GoroutineId id) {
    // The main goroutine ends with the program, and may have had no event.
    const bool has_exited = tracker_.find(id) == nullptr && tracker_.lost() == 0 && id != main_goroutine;
    return !has_exited && !known_stuck_.contains(id);
  };
  if (std::ranges::none_of(others_, may_act)) {
    all_stuck_ = std::max(all_stuck_, quiet_look_);
  }
}

void WaitRules::settle(std::uint64_t time) {
  const std::uint64_t settled = time - std::min(time, decision_delay);
  if (!stuck_.empty() && stuck_.front().time < settled) {
    const auto recent = std::ranges::find_if(stuck_, [&](const Deadlock& each) { return each.time >= settled; });
    const std::vector<Deadlock> due(stuck_.begin(), recent);
    stuck_.erase(stuck_.begin(), recent);
    note_missed_roles(due);
    judge_waits(due);
  }
  violations_.decide_before(settled);
  if (all_stuck_ != 0 && all_stuck_ < settled) {
    violations_.confirm_ends_before(std::exchange(all_stuck_, 0));
  }
  violations_.suspect_ends_before(settled - std::min(settled, until_suspected));
}

void WaitRules::on_deadlock(const Finding& proof) {
  all_stuck_ = proof.kind == Kind::GlobalDeadlock ? proof.time : all_stuck_;
  for (const GoroutineId goroutine : proof.goroutines) {
    if (known_stuck_.insert(goroutine).second) {
      stuck_.push_back({goroutine, proof.time, proof.operation == "send"});
    }
  }
}

void WaitRules::note_missed_roles(const std::vector<Deadlock>& stuck) {
  for (const Deadlock& each : stuck) {
    const RoleTracker::Tracked* tracked = tracker_.find(each.goroutine);
    if (const std::shared_ptr<RoleInstance> instance = tracked == nullptr ? nullptr : tracked->instance();
        instance != nullptr && instance->status == RoleInstance::Status::Known) {
      RoleInstances::session_of(*instance).missed |= tracked->waits_at != 0 ? instances_.awaited_by(*instance)
                                                     : each.sends           ? instance->offered_to
                                                                            : 0;
    }
  }
  violations_.confirm_missed_ends();
}

void WaitRules::on_look(const Snapshot& snapshot) {
  quiet_look_ = snapshot.consistent && !snapshot.timers_pending ? snapshot.finished : 0;
  others_.clear();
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
      others_.push_back(goroutine.id);
    }
  }
}

void WaitRules::judge_unreceived(const MessageEnd& sending, const ProtocolChannel& channel,
                                 const RoleTracker::Tracked& waiter, std::uint64_t time) {
  const std::shared_ptr<RoleInstance> instance = waiter.instance();
  const RoleSet roles = instances_.roles_now(*instance);
  if ((sending.peers & roles) == 0 || instances_.peers_for(*instance, {false, sending.labels, sending.roles}) == 0) {
    return;
  }
  PendingViolations::Violation violation;
  if (channel.readers != 0 && (channel.readers & sending.peers) == 0) {
    const std::string got =
        fmt::format("sends {} on the channel of {}", sending.text, contract_.names_of(channel.readers));
    violation = {sending.instance, sending.states, "peer", "send", got, sending.pc, sending.time};
    violation.related.push_back(
        violations_.relate(waiter.waits_at, contract_.names_of(roles) + " waits for it here", instance->goroutine));
  } else {
    const std::string got = "waits for ever on another channel than that of " + sending.text;
    violation = {instance, instance->states, "label", "receive", got, waiter.waits_at, time};
    violation.related.push_back(violations_.relate(sending.pc, "it is sent here", sending.goroutine));
  }
  violations_.add(std::move(violation), time);
}

// A receive that is out of turn may still end well, when its channel is closed. So it counts only once it is proven
// never to end.
void WaitRules::judge_waits(const std::vector<Deadlock>& stuck) {
  std::multimap<const ProtocolSession*, const RoleTracker::Tracked*> waiters;
  for (const auto& [goroutine, time, sends] : stuck) {
    const RoleTracker::Tracked* tracked = tracker_.find(goroutine);
    const std::shared_ptr<RoleInstance> instance =
        tracked == nullptr || tracked->waits_at == 0 ? nullptr : tracked->instance();
    if (instance == nullptr || !instances_.may_be_blamed(*instance) || instance->may_have_left) {
      continue;
    }
    const ProtocolChannel* channel = channels_.find(tracked->waits_on);
    if (instances_.may(*instance, false)) {
      waiters.emplace(&RoleInstances::session_of(*instance), tracked);
    } else if (tracked->waits_on != 0 &&
               (!instances_.may_end(*instance) || (channel != nullptr && channel->has_had_labels))) {
      violations_.add(
          {instance, instance->states, "order", "receive", "waits for ever to receive", tracked->waits_at, time}, time);
    }
  }
  if (waiters.empty()) {
    return;
  }
  std::map<Address, const ProtocolChannel*> waiting;  // In order, for the same verdict each time.
  channels_.for_each([&](Address address, const ProtocolChannel& channel) {
    if (channel.matcher.is_whole() && channel.lost == tracker_.lost() && !channel.matcher.unreceived().empty()) {
      waiting.emplace(address, &channel);
    }
  });
  for (const auto& [address, channel] : waiting) {
    for (const MessageEnd& sending : channel->matcher.unreceived()) {
      const auto [first, last] =
          waiters.equal_range(sending.peers == 0 ? nullptr : &RoleInstances::session_of(*sending.instance));
      for (auto waiter = first; waiter != last; ++waiter) {
        judge_unreceived(sending, *channel, *waiter->second, stuck.back().time);
      }
    }
  }
}

}  // namespace chanwatch
