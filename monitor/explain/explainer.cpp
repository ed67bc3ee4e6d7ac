#include "monitor/explain/explainer.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <boost/crc.hpp>
#include <utility>

namespace chanwatch {
namespace {

constexpr std::size_t most_related_of_a_role = 3;
constexpr std::size_t most_blocked_listed = 8;

void relate(Finding& finding, std::string role, Position position, std::string message, GoroutineId goroutine = {},
            std::size_t most = most_related_of_a_role) {
  const auto same_line = [&](const Related& other) {
    return other.position.file == position.file && other.position.line == position.line &&
           (role != "blocked" || other.goroutine != 0);
  };
  if (!position.file.empty() && position.line != 0 && std::ranges::none_of(finding.related, same_line) &&
      std::cmp_less(std::ranges::count(finding.related, role, &Related::role), most)) {
    finding.related.push_back({std::move(role), std::move(position), std::move(message), goroutine});
  }
}

std::string wanted_from_others(const Model& model, const Need& need) {
  const Point& point = model.points[need.point];
  const auto subject = [&](const char* fallback) { return point.subject != 0 ? model.texts[point.subject] : fallback; };
  switch (point.action) {
    case Action::Send:
      return "receive from " + subject("the channel");
    case Action::Receive:
      return "send on or close " + subject("the channel");
    case Action::GroupWait:
      return "call Done on " + subject("the WaitGroup");
    case Action::CondWait:
      return "signal " + subject("the Cond");
    default:
      return (need.releases == only(Action::ReadUnlock) ? "release its read lock on " : "unlock ") +
             subject("the lock");
  }
}

bool overlap(std::span<const ObjectId> left, std::span<const ObjectId> right) {
  return std::ranges::any_of(left, [&](ObjectId object) { return std::ranges::binary_search(right, object); });
}

// What has become of a goroutine, as the end of a sentence.
std::string status_of(GoroutineId id, const Snapshot& snapshot, const Verdict& verdict) {
  const auto found = std::ranges::find(snapshot.goroutines, id, &Goroutine::id);
  if (found == snapshot.goroutines.end()) {
    return "it has exited";
  }
  const auto index = static_cast<std::uint32_t>(found - snapshot.goroutines.begin());
  const bool stuck = std::ranges::any_of(
      verdict.groups, [&](const WaitingGroup& group) { return std::ranges::binary_search(group.stuck, index); });
  return stuck ? "it is stuck too" : "it lives on, but cannot do so again";
}

void add_fate(Finding& finding, const instances::Fate& fate) {
  if (fate.is_left_behind) {
    finding.message += "; its owner has been closed, and has left it behind";
  }
  if (!fate.obstacle) {
    return;
  }
  const instances::Obstacle& obstacle = *fate.obstacle;
  const std::string name = !obstacle.name.empty() ? (obstacle.is_lock ? "" : "the flag ") + obstacle.name
                           : obstacle.is_lock     ? "a lock"
                                                  : "a flag";
  const std::string holder = obstacle.holder == 0 ? "" : fmt::format(", probably by goroutine {}", obstacle.holder);
  finding.message +=
      obstacle.is_lock
          ? fmt::format("; whoever could release it needs {}, which is held for good{}", name, holder)
          : fmt::format("; whoever could release it first tests {}, whose value can no longer change", name);
  relate(
      finding, "guard", obstacle.position,
      obstacle.is_lock ? "whoever could release it would wait here" : "whoever could release it is turned away here");
  relate(finding, "possible-holder", obstacle.holder_position,
         fmt::format("goroutine {} may have taken {} here", obstacle.holder, name), obstacle.holder);
}

}  // namespace

Explainer::Explainer(const CodeMap& code, const ChannelHistory& history, const Stepper* stepper)
    : code_(code), model_(code.subject().model), history_(history), stepper_(stepper) {}

Finding Explainer::outline(Kind kind, std::string_view operation, const std::vector<SourceFrame>& frames,
                           Pc created_at) const {
  const SourceFrame site = code_.site_of(frames);
  Finding finding{.kind = kind, .operation = std::string(operation), .site = code_.position(site)};
  finding.stack = code_.positions(frames);
  // Lines count from the start of their function, so that edits elsewhere in the file keep the id.
  std::string identity =
      fmt::format("{} {} {}+{}", name_of(kind), operation, site.function, site.line - site.function_line);
  // A wait in a dependency, such as errgroup's, is known by its caller too.
  const auto is_own = [&](const SourceFrame& frame) {
    return !frame.wrapper && !code_.is_standard(frame) && frame.file.find("@v") == std::string_view::npos &&
           frame.file.find("/vendor/") == std::string_view::npos;
  };
  if (const auto own = std::ranges::find_if(frames, is_own); own != frames.end() && !is_own(site)) {
    identity += fmt::format(" {}+{}", own->function, own->line - own->function_line);
  }
  if (const auto creator = created_at == 0 ? std::vector<SourceFrame>() : code_.frames_of(created_at);
      !creator.empty()) {
    finding.created_at = code_.position(creator.front());
    identity += fmt::format(" {}+{}", creator.front().function, creator.front().line - creator.front().function_line);
  }
  boost::crc_32_type digest;
  digest.process_bytes(identity.data(), identity.size());
  finding.id = fmt::format("{:08x}", digest.checksum());
  return finding;
}

Finding Explainer::outline(Kind kind, const Snapshot& snapshot, const Goroutine& goroutine) const {
  Finding finding =
      outline(kind, goroutine.wait == Wait::None ? snapshot.states[goroutine.state] : operation_name(goroutine.wait),
              code_.frames_of(snapshot.stacks[goroutine.stack]), goroutine.created_at);
  finding.waits_on = addresses_of(goroutine);
  finding.example = goroutine.id;
  return finding;
}

void Explainer::explain_deadlock(Finding& finding, const Snapshot& snapshot, const Verdict& verdict,
                                 const WaitingGroup& group, const instances::Fate* fate) const {
  const Goroutine& goroutine = snapshot.goroutines[group.stuck.front()];
  const std::string of_chain = std::exchange(finding.message, {});
  if (group.on_nothing) {
    finding.proof = goroutine.wait == Wait::EmptySelect ? "empty-select" : "nil-channel";
    finding.message = goroutine.wait == Wait::EmptySelect ? "a select with no cases blocks for ever"
                      : goroutine.wait == Wait::Select    ? "every channel of this select is nil"
                                                          : "the channel is nil, and a nil channel is never ready";
    return;
  }
  if (!verdict.is_reachable(goroutine)) {
    const bool channel = goroutine.wait <= Wait::Select;
    finding.proof = "unreachable";
    finding.message =
        fmt::format("nothing that can still run holds {}", goroutine.objects.size() > 1        ? "any of these channels"
                                                           : channel                           ? "the channel"
                                                           : goroutine.wait == Wait::WaitGroup ? "the WaitGroup"
                                                           : goroutine.wait == Wait::Cond      ? "the Cond"
                                                                                               : "the lock");
  } else {
    finding.proof = "no-counterpart";
    finding.message = "no live goroutine can still " + wanted_by(group);
  }
  if (fate != nullptr) {
    add_fate(finding, *fate);
  }
  add_origins(finding, goroutine, group.needs);
  add_counterparts(finding, snapshot, verdict, group);
  finding.message += of_chain;
}

std::string Explainer::wanted_by(const WaitingGroup& group) const {
  std::vector<std::string> wanted;
  for (const Need& need : group.needs.any_of) {
    if (std::string phrase = wanted_from_others(*model_, need); std::ranges::count(wanted, phrase) == 0) {
      wanted.push_back(std::move(phrase));
    }
  }
  return fmt::format("{}", fmt::join(wanted, ", nor "));
}

void Explainer::explain_stranded(Finding& finding, const Snapshot& snapshot, const Verdict& verdict,
                                 const WaitingGroup& group) const {
  finding.proof = "shutdown-only";
  finding.message = "until a terminating signal comes or a listener fails, no live goroutine can " + wanted_by(group);
  for (const WaitingGroup& other : verdict.groups) {
    for (const Need& need : other.needs.any_of) {
      const std::span<const ObjectId> channels = model_->list(model_->points[need.point].targets);
      if (overlap(channels, model_->list(model_->slice.signalled))) {
        relate(finding, "shutdown", code_.position(need.point), "the shutdown would begin here",
               snapshot.goroutines[other.members.front()].id);
      }
    }
  }
  add_origins(finding, snapshot.goroutines[group.stuck.front()], group.needs);
  add_counterparts(finding, snapshot, verdict, group);
}

void Explainer::explain_global_deadlock(Finding& finding, const Snapshot& snapshot, const Verdict& verdict) const {
  finding.message = "every goroutine is blocked and no timer is pending" +
                    (finding.message.empty() ? "" : "; for main, " + finding.message);
  for (const WaitingGroup& group : verdict.groups) {
    const Goroutine& member = snapshot.goroutines[group.members.front()];
    StackGroup& alike =
        finding.newcomers.emplace_back(StackGroup{code_.positions(code_.frames_of(snapshot.stacks[member.stack]))});
    for (const std::uint32_t index : group.members) {
      alike.goroutines.push_back(snapshot.goroutines[index].id);
    }
    if (member.created_at != 0) {
      relate(finding, "blocked", code_.site(snapshot.stacks[member.stack]),
             fmt::format("goroutine {}{} is blocked in this {}", member.id,
                         group.members.size() > 1 ? fmt::format(", with {} more,", group.members.size() - 1) : "",
                         operation_name(member.wait)),
             member.id, most_blocked_listed);
    }
  }
}

void Explainer::explain_chain(Finding& finding, const Snapshot& snapshot, const Link& link) const {
  const auto where = [&](std::uint32_t index) { return code_.site(snapshot.stacks[snapshot.goroutines[index].stack]); };
  finding.root_cause = link.root_cause;
  for (std::size_t step = 0; step < link.cycle.size(); ++step) {
    const GoroutineId id = snapshot.goroutines[link.cycle[step]].id;
    finding.cycle.push_back(id);
    if (step > 0 && step < most_blocked_listed) {
      finding.related.push_back({"cycle", where(link.cycle[step]),
                                 fmt::format("goroutine {} waits here for goroutine {}", id,
                                             snapshot.goroutines[link.cycle[(step + 1) % link.cycle.size()]].id),
                                 id});
    }
  }
  for (const std::uint32_t holder : link.cycle.empty() ? link.waits_for : std::vector<std::uint32_t>()) {
    relate(finding, "blocked", where(holder),
           fmt::format("goroutine {} could release it, but is stuck here", snapshot.goroutines[holder].id),
           snapshot.goroutines[holder].id);
  }
  for (const std::uint32_t holder : link.may_wait_for) {
    const GoroutineId id = snapshot.goroutines[holder].id;
    relate(finding, "blocked", where(holder),
           fmt::format("goroutine {} may be the one to release it, but is stuck here", id), id);
  }
  if (!link.possible_cycle.empty()) {
    std::vector<GoroutineId> ids;
    ids.reserve(link.possible_cycle.size());
    for (const std::uint32_t member : link.possible_cycle) {
      ids.push_back(snapshot.goroutines[member].id);
    }
    finding.message = fmt::format(
        "; goroutines {} -> {} may each be waiting for the next, though who holds a lock is "
        "not known for sure",
        fmt::join(ids, " -> "), ids.front());
  }
}

void Explainer::add_origins(Finding& finding, const Goroutine& goroutine, const Needs& needs) const {
  bool seen = !goroutine.objects.empty();
  for (const WaitedObject& object : goroutine.objects) {
    const ChannelHistory::Channel* channel = history_.find(object.address);
    // After a loss, the entry may be of an earlier channel at the same address.
    seen = seen && channel != nullptr && channel->made_at != 0 && history_.is_current(*channel);
  }
  if (seen) {
    for (const WaitedObject& object : goroutine.objects) {
      relate(finding, "made", code_.site(history_.find(object.address)->made_at), "the channel was made here");
    }
    return;
  }
  for (const Need& need : needs.any_of) {
    const std::span<const ObjectId> objects = model_->list(model_->points[need.point].targets);
    for (const ObjectId id : objects) {
      const Object& object = model_->objects[id];
      relate(finding, "made", code_.position(object),
             fmt::format("{} {} made here", object.channel ? "the channel" : "it",
                         objects.size() == 1 ? "was" : "may have been"));
    }
  }
}

// The operations anywhere in the program that would meet one of these needs, the main module's first.
std::vector<PointId> Explainer::operations_on(std::span<const Need> needs) const {
  std::vector<PointId> found;
  for (PointId id = 0; id < model_->points.size(); ++id) {
    const Point& point = model_->points[id];
    if (!point.indirect && std::ranges::any_of(needs, [&](const Need& need) {
          return (need.releases & only(point.action)) != 0 &&
                 overlap(model_->list(model_->points[need.point].targets), model_->list(point.targets));
        })) {
      found.push_back(id);
    }
  }
  std::ranges::stable_sort(found, {},
                           [&](PointId id) { return model_->function_of(model_->points[id].routine).origin; });
  return found;
}

void Explainer::add_counterparts(Finding& finding, const Snapshot& snapshot, const Verdict& verdict,
                                 const WaitingGroup& group) const {
  const std::vector<PointId> counterparts =
      group.needs.any_of.empty() ? std::vector<PointId>() : operations_on(group.needs.any_of);
  add_last_counterpart(finding, snapshot, verdict, snapshot.goroutines[group.stuck.front()], counterparts);
  if (finding.proof == "unreachable") {
    return;
  }
  if (counterparts.empty()) {
    finding.message += "; nothing in the program does";
  }
  const char* but = finding.kind == Kind::Stranded ? "nothing gets here with this object before a shutdown"
                    : std::ranges::binary_search(group.examined, group.stuck.front())
                        ? "no live goroutine can get here with this object"
                        : "no live goroutine can get here";
  for (const PointId id : counterparts) {
    relate(
        finding, "counterpart", code_.position(id),
        fmt::format("this {} could release it, but {}",
                    model_->points[id].action == Action::GroupAdd ? "Add or Done" : name_of(model_->points[id].action),
                    but));
  }
}

void Explainer::add_last_counterpart(Finding& finding, const Snapshot& snapshot, const Verdict& verdict,
                                     const Goroutine& goroutine, std::span<const PointId> counterparts) const {
  const auto add = [&](Position position, GoroutineId partner, std::string_view what, bool sure) {
    relate(finding, "last-counterpart", std::move(position),
           fmt::format("goroutine {} was the last {}to {} here; {}", partner, sure ? "" : "seen ", what,
                       status_of(partner, snapshot, verdict)),
           partner);
  };
  for (const WaitedObject& object : goroutine.objects) {
    if (const ChannelHistory::Channel* channel = history_.find(object.address)) {
      const ChannelHistory::Use& use = object.sending ? channel->receive : channel->send;
      if (use.pc != 0 && use.goroutine != 0) {
        return add(code_.site(use.pc), use.goroutine, object.sending ? "receive" : "send",
                   history_.is_current(*channel));
      }
    }
  }
  if (stepper_ == nullptr) {
    return;
  }
  // A select's event does not name its channels, so the model says which selects may have been the counterpart.
  Stepper::LastUse last;
  PointId where = no_id;
  for (const PointId id : counterparts.first(std::min<std::size_t>(counterparts.size(), 64))) {
    PointId select = id;
    while (model_->points[select].is_case && select > 0) {
      --select;
    }
    if (const Stepper::LastUse use = stepper_->last_use(select); select != id && use.time > last.time) {
      last = use;
      where = id;
    }
  }
  if (where != no_id) {
    add(code_.position(where), last.goroutine, "select", history_.is_whole());
  }
}

Finding Explainer::fault(const Fault& fault) const {
  const std::vector<SourceFrame> frames = code_.frames_of(fault);
  const Kind kind = fault.kind == CW_SEND_ON_CLOSED ? Kind::SendOnClosed
                    : fault.kind == CW_DOUBLE_CLOSE ? Kind::DoubleClose
                                                    : Kind::CloseNil;
  const bool in_select = std::ranges::count(frames, "runtime.selectgo", &SourceFrame::function) > 0;
  Finding finding = outline(kind,
                            kind != Kind::SendOnClosed ? "close"
                            : in_select                ? "select"
                                                       : "send",
                            frames, fault.goroutine == main_goroutine ? Pc() : fault.created_at);
  finding.proof = "observed";
  finding.goroutines = {finding.example = fault.goroutine};
  if (kind == Kind::CloseNil) {
    finding.message = "the channel is nil: it was never made, or was set to nil";
    return finding;
  }
  if (fault.channel != 0) {
    finding.waits_on = {fault.channel};
  }
  const auto operation =
      std::ranges::find_if(frames, [](const SourceFrame& frame) { return !frame.function.starts_with("runtime."); });
  add_closer(finding, fault, operation == frames.end() ? SourceFrame{} : *operation);
  if (const ChannelHistory::Channel* channel = history_.find(fault.channel);
      channel != nullptr && channel->made_at != 0 && history_.is_current(*channel)) {
    relate(finding, "made", code_.site(channel->made_at), "the channel was made here");
  }
  return finding;
}

void Explainer::add_closer(Finding& finding, const Fault& fault, const SourceFrame& operation) const {
  if (const ChannelHistory::Channel* channel = history_.find(fault.channel)) {
    // The close that panics has an event too. When two race, the loser's may come first.
    const auto is_panicking = [&](const ChannelHistory::Use& use) {
      return fault.kind == CW_DOUBLE_CLOSE && use.goroutine == fault.goroutine &&
             std::ranges::count(fault.pcs, use.pc) > 0;
    };
    const std::size_t likelier = !history_.is_current(*channel) && channel->closes[1].pc != 0 ? 1 : 0;
    const ChannelHistory::Use& closer =
        channel->closes[is_panicking(channel->closes[likelier]) ? 1 - likelier : likelier];
    if (closer.pc != 0) {
      const char* surely = history_.is_current(*channel) ? "" : "probably ";
      const Position where = code_.site(closer.pc);
      finding.message =
          fmt::format("goroutine {} had {}closed the channel, in {}", closer.goroutine, surely, where.function);
      finding.related.push_back(
          {"closed", where, fmt::format("goroutine {} {}closed it here", closer.goroutine, surely), closer.goroutine});
      return;
    }
  }
  finding.message = "the channel was closed already; that close was before chanwatch came, or its event was lost";
  if (model_ == nullptr) {
    return;
  }
  std::vector<Need> needs;
  for (const PointId id : code_.points_on_line(operation)) {
    const Point& point = model_->points[id];
    for (const PointId part : point.action == Action::Select ? model_->list(point.next) : std::span(&id, 1)) {
      if (model_->points[part].action == (fault.kind == CW_DOUBLE_CLOSE ? Action::Close : Action::Send)) {
        needs.push_back({part, only(Action::Close)});
      }
    }
  }
  for (const PointId id : operations_on(needs)) {
    relate(finding, "closed", code_.position(id), "it may have been closed here");
  }
}

Finding Explainer::all_asleep(std::span<const Fault> sleepers) const {
  const auto operation_in = [](const std::vector<SourceFrame>& frames) -> std::string_view {
    constexpr std::array<std::pair<std::string_view, Wait>, 7> calls{{{"runtime.chansend", Wait::Send},
                                                                      {"runtime.chanrecv", Wait::Receive},
                                                                      {"runtime.selectgo", Wait::Select},
                                                                      {"runtime.block", Wait::Select},
                                                                      {"sync.(*WaitGroup).Wait", Wait::WaitGroup},
                                                                      {"sync.(*RWMutex).RLock", Wait::ReadLock},
                                                                      {"sync.runtime_notifyListWait", Wait::Cond}}};
    for (const SourceFrame& frame : frames) {
      if (const auto call = std::ranges::find(calls, frame.function, [](auto known) { return known.first; });
          call != calls.end()) {
        return operation_name(call->second);
      }
    }
    return operation_name(Wait::Lock);
  };
  const std::vector<SourceFrame> frames = code_.frames_of(sleepers.front());
  Finding finding = outline(Kind::GlobalDeadlock, operation_in(frames), frames,
                            sleepers.front().goroutine == main_goroutine ? Pc() : sleepers.front().created_at);
  finding.proof = "observed";
  finding.example = sleepers.front().goroutine;
  finding.message = "every goroutine is asleep, and Go's runtime is ending the program";
  for (const Fault& sleeper : sleepers) {
    finding.goroutines.push_back(sleeper.goroutine);
    finding.newcomers.push_back({code_.positions(code_.frames_of(sleeper)), {sleeper.goroutine}});
    if (&sleeper != sleepers.data() && finding.related.size() < most_blocked_listed) {
      const std::vector<SourceFrame> stack = code_.frames_of(sleeper);
      relate(finding, "blocked", code_.position(code_.site_of(stack)),
             fmt::format("goroutine {} is blocked in this {}", sleeper.goroutine, operation_in(stack)),
             sleeper.goroutine, most_blocked_listed);
    }
  }
  return finding;
}

Finding Explainer::mismatch(const Event& event, std::span<const PointId> expected) const {
  constexpr std::array operations{"send", "receive", "select", "close", "make", "go", "exit"};
  const std::vector<SourceFrame> frames = code_.frames_of(event.pc);
  Finding finding = outline(Kind::ModelMismatch, operations.at(event.kind), frames, Pc());
  if (frames.empty() && !expected.empty()) {
    finding.site = code_.position(expected.front());
  }
  finding.proof = "observed";
  finding.goroutines = {finding.example = event.goroutine};
  finding.message = fmt::format(
      "the goroutine's automaton does not allow this {}, so the model will prove nothing more; this is a bug in "
      "chanwatch, please report it",
      finding.operation);
  for (const PointId id : expected) {
    relate(finding, "expected", code_.position(id), "the automaton expected this");
  }
  return finding;
}

}  // namespace chanwatch
