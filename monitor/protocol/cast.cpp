#include "monitor/protocol/cast.hpp"

#include <algorithm>

namespace chanwatch {
namespace {

constexpr std::size_t most_actors = 2'000'000;
constexpr std::size_t most_nested = 64;
constexpr std::size_t most_addresses = 200'000;

}  // namespace

Cast::Cast(const Script& script, const CodeMap& code, Plays& plays, Court& court, bool from_start)
    : script_(script), code_(code), plays_(plays), court_(court), from_start_(from_start) {}

const Cast::Actor* Cast::find(GoroutineId id) const {
  const auto found = actors_.find(id);
  return found == actors_.end() || found->second.lost != lost_ ? nullptr : &found->second;
}

void Cast::lose_track(Actor& actor) {
  if (std::exchange(actor.is_whole, false) || !actor.plays.empty()) {
    for (const std::shared_ptr<Play>& play : actor.plays) {
      plays_.set_adrift(*play);
    }
  }
  actor.element_type = 0;
  actor.dynamic_type.reset();
  actor.waits_at = 0;
}

Cast::Actor* Cast::follow(const cw_event& event) {
  lost_ = event.lost;
  if (event.kind == CW_GAP || (actors_.size() >= most_actors && !actors_.contains(event.goroutine))) {
    return nullptr;
  }
  // The main goroutine and coroutines begin with no event.
  Actor& actor = actors_.try_emplace(event.goroutine, Actor{.is_whole = from_start_ && event.lost == 0}).first->second;
  if (event.time < actor.time && actor.look_ended != 0) {
    return nullptr;
  }
  if (std::exchange(actor.lost, event.lost) != event.lost || event.time <= std::exchange(actor.look_ended, 0)) {
    lose_track(actor);
  }
  actor.time = event.time;
  const bool waits = event.kind == CW_RECEIVE || event.kind == CW_SELECT;
  actor.waits_at = waits ? event.pc : 0;
  actor.waits_on = waits ? event.object : 0;
  actor.began = waits || event.kind == CW_SEND ? event.time : actor.began;
  if (waits && actor.play() != nullptr) {
    actor.play()->has_waited = true;
  } else if (event.kind == CW_SPAWN) {
    on_spawn(actor, event);
  } else if (event.kind >= CW_ROLE_ENTRY) {
    on_role(actor, event);
  } else if (event.kind == CW_UNWIND || event.kind == CW_RECOVER) {
    for (const std::shared_ptr<Play>& play : actor.plays) {
      (event.kind == CW_UNWIND ? play->has_panicked : play->may_have_left) = true;
    }
  } else if (event.kind == CW_EXIT) {
    while (!actor.plays.empty()) {
      end_last(actor, event);
    }
    stop_helping(actor);
    actors_.erase(event.goroutine);
    return nullptr;
  }
  return &actor;
}

void Cast::on_spawn(const Actor& parent, const cw_event& event) {
  if (actors_.size() >= most_actors || event.object == event.goroutine) {
    return;
  }
  Actor& child = actors_[event.object];
  // A look has seen it before its events have come.
  for (const std::shared_ptr<Play>& play : child.plays) {
    child.look_ended != 0 && play->last_message == 0 ? plays_.discard(*play) : plays_.end(*play);
  }
  stop_helping(child);
  child = {.created_at = event.pc, .lost = event.lost, .is_whole = true, .time = event.time};
  const std::shared_ptr<Play> helped = parent.play() != nullptr ? parent.play() : parent.helps;
  if (helped == nullptr || own_spawns_.size() >= most_addresses) {
    return;
  }
  const auto [is_own, added] = own_spawns_.try_emplace(event.pc);
  if (const auto frames = added ? code_.frames_of(StackFrame{event.pc}) : std::vector<SourceFrame>(); !frames.empty()) {
    is_own->second = !code_.is_standard(frames.front()) || frames.front().function.starts_with("sync.");
  }
  if (is_own->second) {
    child.helps = helped;
    ++helped->helpers;
  }
}

void Cast::stop_helping(Actor& actor) {
  if (const std::shared_ptr<Play> helped = std::exchange(actor.helps, nullptr)) {
    --helped->helpers;
  }
}

void Cast::begin(Actor& actor, GoroutineId id, std::uint32_t number, Play play) {
  play.goroutine = id;
  play.created_at = id == main_goroutine ? 0 : actor.created_at;
  play.number = number;
  play.roles = script_.probed[number];
  stop_helping(actor);
  actor.plays.push_back(plays_.begin(std::move(play)));
}

void Cast::replay_role(Actor& actor, const cw_event& event) {
  const std::uint32_t number = actor.plays.back()->number;
  end_last(actor, event);
  begin(actor, event.goroutine, number, {.is_inlined = true, .may_repeat = true});
}

void Cast::end_last(Actor& actor, const cw_event& event) {
  const std::shared_ptr<Play> play = actor.plays.back();
  actor.plays.pop_back();
  if (play->may_be_inner) {
    actor.is_whole = false;
    if (!plays_.may_end(*play)) {
      plays_.set_adrift(*play);
    }
  } else if (plays_.may_be_blamed(*play) && !plays_.may_end(*play)) {
    const Pc pc = event.kind == CW_ROLE_RETURN && !play->is_inlined ? event.pc : play->last_call;
    Court::Charge charge{play, play->states, "early-end", "return", "ends", pc, event.time};
    charge.standing = play->found_closed ? Court::Standing::MayFollow : Court::Standing::Own;
    court_.bring(std::move(charge), event.time);
  }
  plays_.end(*play);
}

void Cast::on_role(Actor& actor, const cw_event& event) {
  if (event.object >= script_.probed.size() || script_.probed[event.object] == 0) {
    return;
  }
  const auto number = static_cast<std::uint32_t>(event.object);
  const auto is_its = [&](const std::shared_ptr<Play>& play) { return play->number == number; };
  const bool is_inlined = event.kind != CW_ROLE_ENTRY && event.kind != CW_ROLE_RETURN;
  if (event.kind == CW_ROLE_RETURN || event.kind == CW_ROLE_LEFT) {
    const auto own = std::find_if(actor.plays.rbegin(), actor.plays.rend(), is_its);
    if (own != actor.plays.rend() && (*own)->is_inlined == is_inlined && --(*own)->depth == 0) {
      for (auto left = own - actor.plays.rbegin(); left >= 0; --left) {
        end_last(actor, event);
      }
    }
    return;
  }
  // One that a recovered panic has unwound, or whose return was lost, is over when the next begins.
  while (!actor.plays.empty() && (!actor.is_whole || (actor.plays.back()->may_have_left && !is_inlined))) {
    plays_.set_adrift(*actor.plays.back());
    end_last(actor, event);
  }
  if (!actor.plays.empty() && is_its(actor.plays.back())) {
    actor.plays.back()->depth += is_inlined || actor.plays.back()->is_inlined ? 0 : 1;
  } else if (actor.plays.size() < most_nested) {
    begin(actor, event.goroutine, number,
          {.footing = actor.is_whole ? Play::Footing::Firm : Play::Footing::Adrift,
           .is_inlined = is_inlined,
           .may_repeat = event.kind == CW_ROLE_LOOPED_CALL,
           .may_be_inner = !actor.is_whole});
    actor.is_whole = true;
  }
  actor.plays.back()->last_call = event.pc;
}

const Cast::Roles& Cast::roles_at(StackFrame frame) {
  if (roles_by_pc_.size() >= most_addresses) {
    roles_by_pc_.clear();
  }
  const auto [known, added] = roles_by_pc_.try_emplace(frame.pc);
  const std::vector<SourceFrame> frames = added ? code_.frames_of(frame) : std::vector<SourceFrame>();
  for (std::size_t depth = frames.size(); depth-- > 0;) {
    const protocol::RoleSet roles = frames[depth].wrapper ? 0 : script_.contract.roles_of(frames[depth].function);
    if (const auto number = std::ranges::find(script_.probed, roles); roles != 0 && number != script_.probed.end()) {
      known->second.emplace_back(number - script_.probed.begin(), depth + 1 < frames.size());
    }
  }
  return known->second;
}

void Cast::adopt(Actor& actor, const Goroutine& goroutine, const Snapshot& snapshot) {
  lose_track(actor);
  std::vector<std::shared_ptr<Play>> earlier = std::exchange(actor.plays, {});
  actor.created_at = goroutine.created_at;
  const std::vector<StackFrame>& frames = snapshot.stacks[goroutine.stack].frames;
  for (auto frame = frames.rbegin(); frame != frames.rend(); ++frame) {
    for (const auto& [number, is_inlined] : roles_at(*frame)) {
      if (!actor.plays.empty() && actor.plays.back()->number == number) {
        actor.plays.back()->depth += is_inlined || actor.plays.back()->is_inlined ? 0 : 1;
      } else if (!earlier.empty() && earlier.front()->number == number && earlier.front()->is_inlined == is_inlined) {
        actor.plays.push_back(earlier.front());
        actor.plays.back()->depth = 1;
        actor.plays.back()->may_be_inner = false;
        earlier.erase(earlier.begin());
      } else if (actor.plays.size() < most_nested) {
        begin(actor, goroutine.id, number,
              {.footing = Play::Footing::Adrift,
               .is_inlined = is_inlined,
               .may_repeat = is_inlined,
               .last_call = frame->pc});
      }
    }
  }
  for (const std::shared_ptr<Play>& play : earlier) {
    plays_.end(*play);
  }
  actor.lost = lost_;
  actor.is_whole = true;
  actor.time = snapshot.started;
  actor.look_ended = snapshot.finished;
}

void Cast::on_look(const Snapshot& snapshot) {
  if (!snapshot.defect.empty() || snapshot.goroutines.empty() || (from_start_ && lost_ == 0)) {
    return;
  }
  absl::flat_hash_set<GoroutineId> live;
  for (const Goroutine& goroutine : snapshot.goroutines) {
    live.insert(goroutine.id);
    const Actor* known = find(goroutine.id);
    const bool is_known =
        known != nullptr && known->is_whole && (known->plays.empty() || !known->plays.front()->may_be_inner);
    if (!is_known && goroutine.parked && !goroutine.system && snapshot.stacks[goroutine.stack].complete) {
      adopt(actors_[goroutine.id], goroutine, snapshot);
    }
  }
  // The exits of these were lost.
  absl::erase_if(actors_, [&](auto& entry) {
    Actor& actor = entry.second;
    if (live.contains(entry.first) || actor.lost == lost_ || actor.time >= last_look_) {
      return false;
    }
    lose_track(actor);
    for (const std::shared_ptr<Play>& play : actor.plays) {
      plays_.end(*play);
    }
    stop_helping(actor);
    return true;
  });
  last_look_ = snapshot.started;
}

void Cast::on_end() {
  for (auto& [id, actor] : actors_) {
    if (actor.lost != lost_) {
      lose_track(actor);
    }
  }
}

}  // namespace chanwatch
