#include "monitor/protocol/role_tracker.hpp"

#include <algorithm>

namespace chanwatch {
namespace {

constexpr std::size_t most_goroutines = 2'000'000;
constexpr std::size_t most_nested = 64;
constexpr std::size_t most_addresses = 200'000;

}  // namespace

RoleTracker::RoleTracker(const MonitoredProtocol& monitored, const CodeMap& code, RoleInstances& instances,
                         PendingViolations& violations, bool from_start)
    : monitored_(monitored), code_(code), instances_(instances), violations_(violations), from_start_(from_start) {}

const RoleTracker::Tracked* RoleTracker::find(GoroutineId id) const {
  const auto found = goroutines_.find(id);
  return found == goroutines_.end() || found->second.lost != lost_ ? nullptr : &found->second;
}

void RoleTracker::lose_track(Tracked& tracked) {
  if (std::exchange(tracked.is_whole, false) || !tracked.instances.empty()) {
    for (const std::shared_ptr<RoleInstance>& instance : tracked.instances) {
      instances_.lose_state(*instance);
    }
  }
  tracked.element_type = 0;
  tracked.dynamic_type.reset();
  tracked.waits_at = {};
}

RoleTracker::Tracked* RoleTracker::follow(const Event& event) {
  lost_ = event.lost;
  if (event.kind == CW_GAP || (goroutines_.size() >= most_goroutines && !goroutines_.contains(event.goroutine))) {
    return nullptr;
  }
  // The main goroutine and coroutines begin with no event.
  Tracked& tracked =
      goroutines_.try_emplace(event.goroutine, Tracked{.is_whole = from_start_ && event.lost == 0}).first->second;
  if (event.time < tracked.time && tracked.look_ended != 0) {
    return nullptr;
  }
  if (std::exchange(tracked.lost, event.lost) != event.lost || event.time <= std::exchange(tracked.look_ended, 0)) {
    lose_track(tracked);
  }
  tracked.time = event.time;
  const bool waits = event.kind == CW_RECEIVE || event.kind == CW_SELECT;
  tracked.waits_at = waits ? event.pc : Pc();
  tracked.waits_on = waits ? event.channel() : Address();
  tracked.began = waits || event.kind == CW_SEND ? event.time : tracked.began;
  if (waits && tracked.instance() != nullptr) {
    tracked.instance()->has_waited = true;
  } else if (event.kind == CW_SPAWN) {
    on_spawn(tracked, event);
  } else if (event.kind >= CW_ROLE_ENTRY) {
    on_role(tracked, event);
  } else if (event.kind == CW_UNWIND || event.kind == CW_RECOVER) {
    for (const std::shared_ptr<RoleInstance>& instance : tracked.instances) {
      (event.kind == CW_UNWIND ? instance->has_panicked : instance->may_have_left) = true;
    }
  } else if (event.kind == CW_EXIT) {
    while (!tracked.instances.empty()) {
      end_last(tracked, event);
    }
    stop_helping(tracked);
    goroutines_.erase(event.goroutine);
    return nullptr;
  }
  return &tracked;
}

void RoleTracker::on_spawn(const Tracked& parent, const Event& event) {
  if (goroutines_.size() >= most_goroutines || event.child() == event.goroutine) {
    return;
  }
  Tracked& child = goroutines_[event.child()];
  // A look has seen it before its events have come.
  for (const std::shared_ptr<RoleInstance>& instance : child.instances) {
    child.look_ended != 0 && instance->last_message == 0 ? instances_.discard(*instance) : instances_.end(*instance);
  }
  stop_helping(child);
  child = {.created_at = event.pc, .lost = event.lost, .is_whole = true, .time = event.time};
  const std::shared_ptr<RoleInstance> helped = parent.instance() != nullptr ? parent.instance() : parent.helps;
  if (helped == nullptr || own_spawns_.size() >= most_addresses) {
    return;
  }
  const auto [is_own, added] = own_spawns_.try_emplace(event.pc);
  if (const auto frames = added ? code_.frames_of(event.pc) : std::vector<SourceFrame>(); !frames.empty()) {
    is_own->second = !code_.is_standard(frames.front()) || frames.front().function.starts_with("sync.");
  }
  if (is_own->second) {
    child.helps = helped;
    ++helped->helpers;
  }
}

void RoleTracker::stop_helping(Tracked& tracked) {
  if (const std::shared_ptr<RoleInstance> helped = std::exchange(tracked.helps, nullptr)) {
    --helped->helpers;
  }
}

void RoleTracker::begin(Tracked& tracked, GoroutineId id, std::uint32_t number, RoleInstance instance) {
  instance.goroutine = id;
  instance.created_at = id == main_goroutine ? Pc() : tracked.created_at;
  instance.number = number;
  instance.roles = monitored_.probed[number];
  stop_helping(tracked);
  tracked.instances.push_back(instances_.begin(std::move(instance)));
}

void RoleTracker::restart_role(Tracked& tracked, const Event& event) {
  const std::uint32_t number = tracked.instances.back()->number;
  end_last(tracked, event);
  begin(tracked, event.goroutine, number, {.is_inlined = true, .may_repeat = true});
}

void RoleTracker::end_last(Tracked& tracked, const Event& event) {
  const std::shared_ptr<RoleInstance> instance = tracked.instances.back();
  tracked.instances.pop_back();
  if (instance->may_be_inner) {
    tracked.is_whole = false;
    if (!instances_.may_end(*instance)) {
      instances_.lose_state(*instance);
    }
  } else if (instances_.may_be_blamed(*instance) && !instances_.may_end(*instance)) {
    const Pc pc = event.kind == CW_ROLE_RETURN && !instance->is_inlined ? event.pc : instance->last_call;
    PendingViolations::Violation violation{instance, instance->states, "early-end", "return", "ends", pc, event.time};
    violation.cause = instance->found_closed ? PendingViolations::Cause::MayFollow : PendingViolations::Cause::Own;
    violations_.add(std::move(violation), event.time);
  }
  instances_.end(*instance);
}

void RoleTracker::on_role(Tracked& tracked, const Event& event) {
  if (event.object >= monitored_.probed.size() || monitored_.probed[event.object] == 0) {
    return;
  }
  const auto number = static_cast<std::uint32_t>(event.object);
  const auto is_its = [&](const std::shared_ptr<RoleInstance>& instance) { return instance->number == number; };
  const bool is_inlined = event.kind != CW_ROLE_ENTRY && event.kind != CW_ROLE_RETURN;
  if (event.kind == CW_ROLE_RETURN || event.kind == CW_ROLE_LEFT) {
    const auto own = std::find_if(tracked.instances.rbegin(), tracked.instances.rend(), is_its);
    if (own != tracked.instances.rend() && (*own)->is_inlined == is_inlined && --(*own)->depth == 0) {
      for (auto left = own - tracked.instances.rbegin(); left >= 0; --left) {
        end_last(tracked, event);
      }
    }
    return;
  }
  // One that a recovered panic has unwound, or whose return was lost, is over when the next begins.
  while (!tracked.instances.empty() &&
         (!tracked.is_whole || (tracked.instances.back()->may_have_left && !is_inlined))) {
    instances_.lose_state(*tracked.instances.back());
    end_last(tracked, event);
  }
  if (!tracked.instances.empty() && is_its(tracked.instances.back())) {
    tracked.instances.back()->depth += is_inlined || tracked.instances.back()->is_inlined ? 0 : 1;
  } else if (tracked.instances.size() < most_nested) {
    begin(tracked, event.goroutine, number,
          {.status = tracked.is_whole ? RoleInstance::Status::Known : RoleInstance::Status::Lost,
           .is_inlined = is_inlined,
           .may_repeat = event.kind == CW_ROLE_LOOPED_CALL,
           .may_be_inner = !tracked.is_whole});
    tracked.is_whole = true;
  }
  tracked.instances.back()->last_call = event.pc;
}

const RoleTracker::Roles& RoleTracker::roles_at(StackFrame frame) {
  if (roles_by_pc_.size() >= most_addresses) {
    roles_by_pc_.clear();
  }
  const auto [known, added] = roles_by_pc_.try_emplace(frame.pc);
  const std::vector<SourceFrame> frames = added ? code_.frames_of(frame) : std::vector<SourceFrame>();
  for (std::size_t depth = frames.size(); depth-- > 0;) {
    const protocol::RoleSet roles = frames[depth].wrapper ? 0 : monitored_.contract.roles_of(frames[depth].function);
    if (const auto number = std::ranges::find(monitored_.probed, roles);
        roles != 0 && number != monitored_.probed.end()) {
      known->second.emplace_back(number - monitored_.probed.begin(), depth + 1 < frames.size());
    }
  }
  return known->second;
}

void RoleTracker::adopt(Tracked& tracked, const Goroutine& goroutine, const Snapshot& snapshot) {
  lose_track(tracked);
  std::vector<std::shared_ptr<RoleInstance>> earlier = std::exchange(tracked.instances, {});
  tracked.created_at = goroutine.created_at;
  const std::vector<StackFrame>& frames = snapshot.stacks[goroutine.stack].frames;
  for (auto frame = frames.rbegin(); frame != frames.rend(); ++frame) {
    for (const auto& [number, is_inlined] : roles_at(*frame)) {
      if (!tracked.instances.empty() && tracked.instances.back()->number == number) {
        tracked.instances.back()->depth += is_inlined || tracked.instances.back()->is_inlined ? 0 : 1;
      } else if (!earlier.empty() && earlier.front()->number == number && earlier.front()->is_inlined == is_inlined) {
        tracked.instances.push_back(earlier.front());
        tracked.instances.back()->depth = 1;
        tracked.instances.back()->may_be_inner = false;
        earlier.erase(earlier.begin());
      } else if (tracked.instances.size() < most_nested) {
        begin(tracked, goroutine.id, number,
              {.status = RoleInstance::Status::Lost,
               .is_inlined = is_inlined,
               .may_repeat = is_inlined,
               .last_call = frame->pc});
      }
    }
  }
  for (const std::shared_ptr<RoleInstance>& instance : earlier) {
    instances_.end(*instance);
  }
  tracked.lost = lost_;
  tracked.is_whole = true;
  tracked.time = snapshot.started;
  tracked.look_ended = snapshot.finished;
}

void RoleTracker::on_look(const Snapshot& snapshot) {
  if (!snapshot.defect.empty() || snapshot.goroutines.empty() || (from_start_ && lost_ == 0)) {
    return;
  }
  absl::flat_hash_set<GoroutineId> live;
  for (const Goroutine& goroutine : snapshot.goroutines) {
    live.insert(goroutine.id);
    const Tracked* known = find(goroutine.id);
    const bool is_known =
        known != nullptr && known->is_whole && (known->instances.empty() || !known->instances.front()->may_be_inner);
    if (!is_known && goroutine.parked && !goroutine.system && snapshot.stacks[goroutine.stack].complete) {
      adopt(goroutines_[goroutine.id], goroutine, snapshot);
    }
  }
  // The exits of these were lost.
  absl::erase_if(goroutines_, [&](auto& entry) {
    Tracked& tracked = entry.second;
    if (live.contains(entry.first) || tracked.lost == lost_ || tracked.time >= last_look_) {
      return false;
    }
    lose_track(tracked);
    for (const std::shared_ptr<RoleInstance>& instance : tracked.instances) {
      instances_.end(*instance);
    }
    stop_helping(tracked);
    return true;
  });
  last_look_ = snapshot.started;
}

void RoleTracker::on_end() {
  for (auto& [id, tracked] : goroutines_) {
    if (tracked.lost != lost_) {
      lose_track(tracked);
    }
  }
}

}  // namespace chanwatch
