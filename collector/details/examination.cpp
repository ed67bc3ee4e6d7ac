#include "collector/details/examination.hpp"

#include <algorithm>
#include <ranges>

namespace chanwatch::details {

using namespace locks;

constexpr std::size_t deepest_indirect_call = 2;
constexpr std::uint64_t largest_receipt = 256;

Examination::Examination(const Subject& subject, const LiveStack& stack, Reach reach)
    : subject_(subject),
      routines_(subject.code.routines),
      stack_(stack),
      reach_(reach),
      memory_(memory_of(subject, stack)) {
  frames_ = bind_frames(subject, stack, [&](const LiveStack::Frame& frame) {
    const CompiledFunction& function = *frame.function;
    // One that is small and defers may lock a sync.Locker around a call.
    const auto runs_defers = [](const CompiledFunction* each) {
      return meaning_of(each->name) == CallMeaning::RunDefers;
    };
    return is_lock_user(function) &&
           (!is_standard(function) || function.name == "sync.(*Cond).Wait" ||
            routines_.touches_locks(function, reach) ||
            (routines_.is_small(function) && std::ranges::any_of(routines_.named_in(function), runs_defers)));
  });
  ways_.resize(frames_.size());
  targets_.resize(frames_.size());
  for (std::size_t index = 0; index < frames_.size(); ++index) {
    const std::string_view name = stack.frames[index].function->name;
    is_leaving_ = is_leaving_ || name == "runtime.gopanic" || name == "runtime.Goexit" || name == "runtime.deferreturn";
    if (frames_[index].flow != nullptr) {
      add_ways(index);
    } else if (!subject.code.changing_paths_to(stack.frames[index].at, shallow).empty()) {
      unread_frames_.push_back(index);
    }
  }
  std::ranges::sort(addresses_);
  addresses_.erase(std::ranges::unique(addresses_).begin(), addresses_.end());
}

// Such as the methods of a sync.Locker. `calls` lead from the frame to `flow`. Returns whether one changes a lock.
bool Examination::add_targets(const BoundFrame& frame, const Flow& flow, std::vector<Call>& calls,
                              Targets& targets) const {
  Terms& terms = routines_.terms();
  bool changes_locks = false;
  routines_.spend(flow.blocks.size() / 4);
  for (const Block& block : flow.blocks) {
    const bool defers = block.meaning == CallMeaning::DeferRecord || block.meaning == CallMeaning::DeferClosure;
    if (block.end != End::Call || !block.is_reached() || (block.meaning != CallMeaning::None && !defers)) continue;
    const Call call = without_forwarders(
        routines_, flow,
        defers ? Call(routines_, flow, deferred_closure(routines_, block), &block) : Call(routines_, flow, block));
    const CompiledFunction* callee = call.callee;
    if (callee == nullptr) {
      Value code = call.code;
      for (const Call& outer : std::views::reverse(calls)) code = outer.translate(terms, code);
      const std::optional<std::uint64_t> entry = terms.evaluate(code, frame.facts, memory_);
      callee = entry ? routines_.function_of({image_term, *entry - subject_.reader.target().load_bias()}) : nullptr;
    }
    if (callee == nullptr) continue;
    const bool is_open = calls.size() < deepest_indirect_call && !is_standard(*callee) &&
                         (routines_.is_small(*callee) || reach_ - std::ssize(calls) > 1);
    const Flow* inner = is_open ? routines_.flow_of(*callee) : nullptr;
    calls.push_back(call);
    const bool leads_on = inner != nullptr && add_targets(frame, *inner, calls, targets);
    calls.pop_back();
    if (leads_on) targets.push_back({callee});
    const Effect* effect = call.callee == nullptr ? &routines_.effect_of(*callee, flow.function, reach_) : nullptr;
    const bool matters = effect != nullptr && (leads_on || !effect->exits.empty());
    if (matters || (effect != nullptr && calls.empty()))
      targets.push_back({&flow.function, terms.shape_of(call.code), callee});
    changes_locks = changes_locks || matters || leads_on;
  }
  return changes_locks;
}

void Examination::add_ways(std::size_t index) {
  const BoundFrame& frame = frames_[index];
  const Terms& terms = routines_.terms();
  const auto refutes = [&](const Facts& known, const Facts& claims) {
    return std::ranges::any_of(claims, [&](const Fact& claim) {
      // The image's term is never taken for 0, which its load bias may well be.
      return claim.term != image_term && terms.contradicts({claim.term}, claim, known);
    });
  };
  const auto is_possible = [&](const Path& path) {
    return !refutes(frame.facts, path.facts) && !refutes(path.facts, frame.facts);
  };
  std::vector<Call> calls;
  add_targets(frame, *frame.flow, calls, targets_[index]);
  const std::span<const Path> paths =
      subject_.code.paths_to(*frame.flow, frame.position.block, reach_, targets_[index]);
  const bool is_sound = frame.is_reliable && std::ranges::any_of(paths, is_possible);
  for (const Path& path : paths) {
    if (is_sound && !is_possible(path)) continue;
    Way& way = ways_[index].emplace_back(Way{.is_doubted = path.is_doubted});
    for (const Change& change : path.changes) {
      Event& event = way.events.emplace_back(Event{&change});
      for (const bool is_exact : {true, false}) {
        for (const Value name : {change.lock, change.alias}) {
          const auto known =
              event.address ? std::nullopt : terms.evaluate(name, frame.facts, is_exact ? ReadMemory() : memory_);
          if (known) event = {&change, Address(*known), is_exact};
        }
      }
      event.is_repeated =
          !change.releases && !frame.block().is_in_loop && std::ranges::any_of(change.sites, [&](Pc site) {
            const auto position = frame.flow->position_of({site});
            return position && frame.flow->blocks[position->block].is_in_loop && change.lock.term != image_term;
          });
      const Value result = routines_.terms().add({Term::Kind::Result, 0, change.call});
      if (const auto known = terms.evaluate(result, frame.facts); known && !change.releases)
        receipts_.emplace_back(*known);
      if (!change.releases && event.address) addresses_.push_back(*event.address);
      has_unplaced_lock_ = has_unplaced_lock_ || (!change.releases && (!event.address || event.is_repeated));
    }
  }
  // It may have come by a way that is not among these.
  if (!is_sound) ways_[index].push_back({.is_doubted = true});
}

// Once takes its lock for whoever calls Do.
Pc Examination::own_site(Pc site, std::size_t index) const {
  while (!routines_.is_own_line(site) && ++index < stack_.frames.size()) site = stack_.frames[index].at.pc;
  return site;
}

Examination::Past Examination::past_of(std::size_t index, const Way& way, Address lock, const LockKind& kind,
                                       Release& release) const {
  const CompiledFunction& function = *stack_.frames[index].function;
  std::vector<Past> held;
  for (const auto& [change, last_address, is_exact, is_repeated] : way.events) {
    const std::optional<Address> address = is_repeated && last_address != lock ? std::nullopt : last_address;
    if (change->reads != kind.reads || (address ? *address != lock : !kind.may_be(subject_.code, function, *change)))
      continue;
    if (change->releases && !address) {
      for (Past& each : held) each.may_have_left = true;
      release = std::max(release, Release::Maybe);
    } else if (change->releases) {
      release = held.empty() ? Release::Sure : release;
      if (!held.empty()) held.pop_back();
    } else if (address || (held.empty() && kind.seems_to_be(subject_.code, function, *change))) {
      held.push_back({true,
                      address.has_value(),
                      is_exact && !change->is_doubted,
                      address.has_value(),
                      {},
                      index,
                      address || kind.has_field_of(subject_.code, function, *change),
                      change->is_doubted});
      for (const Pc site : change->sites) held.back().sites.push_back(own_site(site, index));
    }
  }
  return held.empty() ? Past{} : held.back();
}

Examination::Past Examination::past(Address lock, const LockKind& kind) const {
  Past past;
  for (std::size_t index = frames_.size(); index-- > 0;) {
    Past own{.must_hold = !ways_[index].empty(), .is_exact = true, .frame = index};
    bool may_release = false;
    bool must_release = own.must_hold;
    for (const Way& way : ways_[index]) {
      Release release = Release::None;
      const Past taken = past_of(index, way, lock, kind, release);
      own.may_hold |= taken.may_hold;
      own.must_hold &= taken.must_hold;
      own.is_exact &= taken.is_exact;
      own.is_placed |= taken.is_placed;
      own.is_recognised |= taken.is_recognised;
      own.is_doubted |= taken.is_doubted;
      own.may_have_left |= taken.may_have_left;
      own.sites.insert(own.sites.end(), taken.sites.begin(), taken.sites.end());
      may_release = may_release || (release == Release::Sure && !taken.may_hold);
      must_release = must_release && release == Release::Sure;
      past.is_exact = past.is_exact && !way.is_doubted && way.events.size() == (taken.may_hold ? 1 : 0);
      past.is_doubted |= way.is_doubted;
      past.may_have_left |= release == Release::Maybe;
    }
    past.may_have_left |= std::ranges::binary_search(unread_frames_, index);
    if (must_release) past = {};
    past.must_hold = past.must_hold && !may_release;
    if (own.must_hold || (own.is_placed && !past.is_placed) || !past.may_hold) {
      past = std::move(own);
    } else if (own.may_hold && own.is_placed == past.is_placed) {
      past.sites.insert(past.sites.end(), own.sites.begin(), own.sites.end());
    }
  }
  past.is_exact = past.is_exact && !is_leaving_ && !past.may_have_left;
  std::ranges::sort(past.sites);
  past.sites.erase(std::ranges::unique(past.sites).begin(), past.sites.end());
  return past;
}

std::vector<Deferred> Examination::defers_of(std::size_t index) const {
  std::vector<Deferred> deferred;
  for (const LiveStack::Defer& record : stack_.defers) {
    if (record.sp + frames_[index].flow->size == stack_.frames[index].base && record.closure != 0) {
      deferred.push_back({constant(record.closure.value())});
    }
  }
  return deferred;
}

// A function that cannot return has no code that runs its defers.
bool Examination::has_pending_unlock(const Paths::Future& future, std::size_t first) const {
  for (std::size_t index = first; index < frames_.size(); ++index) {
    const BoundFrame& frame = frames_[index];
    if (frame.flow == nullptr) continue;
    std::vector<Deferred> deferred = defers_of(index);
    for (const Value closure : closures_in(routines_, *frame.flow, frame.block())) {
      deferred.push_back({closure, &frame.block()});
    }
    Paths paths(routines_, *frame.flow, {reach_, targets_[index], &future});
    paths.run_defers({{}, std::move(deferred), frame.facts});
    if (paths.unlocks_first()) return true;
  }
  return false;
}

Examination::Future Examination::future(Address lock, bool reads, const Past& past) const {
  // Any other flag may have been set by whoever else took the lock.
  const ReadMemory own_flags = [&](Address address, std::uint8_t size) {
    const auto is_in = [&](Address receipt) { return address - receipt < largest_receipt; };
    const bool is_own = address - stack_.from < stack_.bytes.size() || std::ranges::any_of(receipts_, is_in);
    return is_own ? memory_(address, size) : std::nullopt;
  };
  const Paths::Future setting{memory_, past.may_hold && !past.must_hold ? own_flags : memory_,
                              subject_.reader.target().load_bias(), lock, reads};
  const std::size_t taking_frame = past.may_hold ? past.frame : 0;
  std::vector<Changes> ways{{}};
  bool unlocks = false;
  bool strays = false;
  bool stalls = false;
  bool is_doubted = false;
  std::size_t index = 0;
  for (; index < frames_.size() && !ways.empty(); ++index) {
    const BoundFrame& frame = frames_[index];
    if (frame.flow == nullptr) continue;
    Flow::Position position = frame.position;
    position.is_in_call &= index == 0 || !is_lock_method(meaning_of(stack_.frames[index - 1].function->name));
    Paths paths(routines_, *frame.flow, {reach_, targets_[index], &setting});
    for (Changes& changes : std::exchange(ways, {})) {
      paths.run_from(position, {std::move(changes), defers_of(index), frame.facts});
    }
    unlocks = unlocks || paths.unlocks_first();
    stalls = paths.may_go_on_for_ever();
    is_doubted = is_doubted || paths.is_opaque();
    strays = strays || !paths.is_complete() || !frame.is_reliable ||
             (index >= taking_frame && (stalls || paths.locks_first()));
    std::ranges::transform(paths.exits(), std::back_inserter(ways), &Exit::changes);
  }
  if (!unlocks && stalls && ways.empty() && !is_leaving_) return {has_pending_unlock(setting, index - 1)};
  return {unlocks, unlocks && !strays && ways.empty(), is_doubted};
}

bool Examination::may_unlock_for_another() const {
  return std::ranges::any_of(frames_, [&](const BoundFrame& frame) {
    const auto releases = [](const Exit& exit) { return std::ranges::any_of(exit.changes, &Change::releases); };
    return frame.flow != nullptr &&
           std::ranges::any_of(routines_.effect_of(frame.flow->function, frame.flow->function, reach_).exits, releases);
  });
}

}  // namespace chanwatch::details
