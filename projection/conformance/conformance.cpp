#include "projection/conformance/conformance.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <bit>

#include "static/fragments/explain.hpp"

namespace chanwatch::protocol {
namespace {

using role::Move;
using role::receives;
using Kind = Move::Kind;
using Excuse = Conformance::Violation::Excuse;

constexpr std::size_t most_violations = 10;

std::string operation_of(const Move& move) {
  return receives(move) ? "receive" : move.kind == Kind::Send ? "send" : move.kind == Kind::Close ? "close" : "return";
}

}  // namespace

bool may_yet(const Contract& contract, std::uint32_t state, bool send, RoleSet peers) {
  std::set<std::uint32_t> seen{state};
  for (std::vector work{state}; !work.empty();) {
    const std::vector<Contract::Step>& steps = contract.states[work.back()].steps;
    work.pop_back();
    for (const Contract::Step& step : steps) {
      if (step.sends == send && (peers & only(step.peer)) != 0) {
        return true;
      }
      if (seen.insert(step.next).second) {
        work.push_back(step.next);
      }
    }
  }
  return false;
}

Conformance::Conformance(const Setting& setting, Role role, role::InstanceId root, std::int64_t largest_count)
    : setting_(setting),
      contract_(setting.contract),
      role_(role),
      root_(root),
      behaviour_(
          setting.operations, root,
          {std::bind_front(&Reader::matters, &setting.reader), setting.role_map.roots_but(root), largest_count, true}),
      arrivals_(setting.protocol, role, setting.is_unbuffered) {}

Conformance::Outcome Conformance::search() {
  visit({.state = contract_.roles[role_].start}, nullptr, nullptr);
  for (; current_ < visits_.size() && outcome_.is_complete; ++current_) {
    expand();
    outcome_.is_complete = visits_.size() <= setting_.most_states;
  }
  outcome_.states = visits_.size();
  const bool has_moved = std::ranges::any_of(causes_, [](const Cause& each) { return each.step != nullptr; });
  if (!has_moved && outcome_.doubt.empty() && !contract_.states[contract_.roles[role_].start].steps.empty()) {
    outcome_.doubt = "it exchanges nothing that has a label";
  }
  return std::move(outcome_);
}

void Conformance::visit(Moment moment, const Move* by, const Contract::Step* step) {
  const auto [known, added] = seen_.try_emplace(std::move(moment), visits_.size());
  if (added) {
    visits_.push_back({&known->first, step != nullptr || by == nullptr ? step : visits_[current_].last});
    graph_.add_node(contract_.states[known->first.state].may_end);
  }
  if (by != nullptr) {
    // Nothing says that a close with no label comes just then.
    graph_.add_edge({current_, known->second, by->is_sure && (step != nullptr || !receives(*by)), step != nullptr,
                     by->leaves_loop});
    causes_.push_back({by, step});
  }
}

void Conformance::stop(const Move& move, std::size_t how) {
  graph_.add_edge({current_, how, move.is_sure});
  causes_.push_back({&move});
}

Conformance::Moment Conformance::after(const Move& move, const Contract::Step* step) {
  Moment next = now();
  next.node = move.next;
  next.forced_since = move.kind == Kind::Silent ? next.forced_since : std::nullopt;
  if (move.kind == Kind::Close) {
    next.closed.insert(move.operation);
  }
  if (step == nullptr) {
    return next;
  }
  next.state = step->next;
  next.ruled_out.clear();
  next.has_talked = true;
  if (move.kind == Kind::Closed) {
    next.closings.insert(step->label);
  }
  if (!step->sends) {
    next.forced_since = now().state;
    // A channel that came in a message has been replaced by that of the next.
    std::erase_if(next.closed,
                  [&](const role::Operation* close) { return setting_.origins.trace(*close, {}, {}).is_received; });
  }
  return next;
}

void Conformance::pass(const Move& move) { visit(after(move, nullptr), &move, nullptr); }

void Conformance::take(const Move& move, const Contract::Step& step) {
  note_use(move, step);
  visit(after(move, &step), &move, &step);
}

void Conformance::note_use(const Move& move, const Contract::Step& step) {
  if (move.operation->is_open) {
    if ((contract_.cast() & only(step.peer)) != 0) {
      doubt(move, "reflection, unsafe code or C may have made its channel, or may use it");
    }
    return;
  }
  // Any case of a select may take the message.
  const std::vector<Move>& moves = behaviour_[now().node].moves;
  const role::Operation* key = step.sends ? move.operation : std::ranges::find_if(moves, receives)->operation;
  const auto [known, added] =
      outcome_.uses[{role_, now().state - contract_.roles[role_].start, step.peer, step.label, step.sends}].try_emplace(
          {root_, behaviour_.calls(now().node), key});
  Use& use = known->second;
  use.channels.insert(move.operation->channels.begin(), move.operation->channels.end());
  use.operations.insert(move.operation);
  use.is_first = use.is_first && (!now().has_talked || move.kind == Kind::Closed);
  if (added) {
    const std::string got = fmt::format(
        fmt::runtime(step.sends ? "sends {} where {} does not wait for it" : "waits for {} where {} does not send it"),
        contract_.text_of({step.label}), contract_.roles[step.peer].name);
    use.if_unmet = {finding_for(move, "peer", got, now().state),
                    step.sends ? Excuse::PeerListensElsewhere : Excuse::PeerSendsElsewhere, only(step.peer), this};
  }
  use.if_unmet.places.push_back({current_, move.is_sure});
}

// False if it has surely closed the channel, and so panics.
bool Conformance::check_not_closed(const Move& move, const std::string& what) {
  const std::vector<role::Channel>& channels = move.operation->channels;
  for (const role::Operation* close : now().closed) {
    if (std::ranges::find_first_of(channels, close->channels) == channels.end()) {
      continue;
    }
    if (channels.size() == 1 && close->channels == channels && setting_.origins.is_single(channels.front())) {
      fail(move, "order",
           move.kind == Kind::Close ? "closes a channel that it has closed"
                                    : "sends " + what + " on a channel that it has closed");
      return false;
    }
    doubt(move, "it may have closed this channel");
  }
  return true;
}

// A select that does not ask whether a channel is closed takes that for a message, even while another is on its way.
void Conformance::check_close(const Move& move) {
  for (const role::Operation* reader : setting_.operations.on(move.operation->channels, Action::Receive)) {
    const RoleSet readers = setting_.role_map.roles_of(*reader) & ~only(role_);
    for (const role::Operation* other : setting_.operations.at(reader->instance, reader->value)) {
      if (readers != 0 && !reader->tests_ok && other != reader && setting_.reader.has_label(*other) &&
          (!setting_.operations.is_unbuffered(*other) || may_yet(contract_, now().state, true, readers))) {
        doubt(move, fmt::format("{} may take this close for a message", contract_.names_of(readers)));
      }
    }
  }
}

// One close tells every role that receives from the channel.
void Conformance::broadcast(const Move& move, const Contract::Step& first, RoleSet readers) {
  const Contract::Step* last = &first;
  for (const Contract::Step* step = &first; step != nullptr;) {
    last = step;
    readers &= ~only(step->peer);
    const std::vector<Contract::Step>& later = contract_.states[step->next].steps;
    const auto found = std::ranges::find_if(later, [&](const Contract::Step& each) {
      return each.sends && each.label == first.label && (readers & only(each.peer)) != 0;
    });
    step = found == later.end() ? nullptr : &*found;
  }
  if (readers != 0) {
    doubt(move, contract_.names_of(readers) + " may also find its channel closed");
  }
  visit(after(move, last), &move, last);
}

Reader::Reading Conformance::read(const Move& move) {
  const bool closes = move.kind == Kind::Close || move.kind == Kind::Closed;
  Reader::Reading reading =
      closes ? setting_.reader.of_closing(*move.operation) : setting_.reader.of_message(*move.operation, move.type);
  if (reading.is_ambiguous) {
    doubt(move, "its channel may be any of several, whose names are different labels");
  }
  return reading;
}

void Conformance::expand() {
  const role::Node& node = behaviour_[now().node];
  for (const Move& move : node.moves) {
    if (move.kind == Kind::Silent || move.kind == Kind::Choice) {
      pass(move);
    } else if (move.kind == Kind::Send || move.kind == Kind::Close) {
      send(move, read(move));
    } else if (move.kind == Kind::Return && !contract_.states[now().state].may_end) {
      fail(move, "early-end", "ends");
    } else if (move.kind == Kind::Return) {
      stop(move, RunGraph::end);
    } else if (move.kind == Kind::Unknown) {
      doubt(move, move.note);
      stop(move, RunGraph::end);
    } else if (const std::optional<std::uint32_t> before = now().forced_since; move.kind == Kind::Panic && before) {
      fail(move, "label", "fails when it " + visits_[current_].last->text, {}, before);
    } else if (move.kind == Kind::Panic && !move.note.empty()) {
      fail(move, "label", move.note);
    } else if (move.kind == Kind::Panic) {
      stop(move, RunGraph::crash);
    }
  }
  if (std::ranges::any_of(node.moves, receives)) {
    receive(node);
  }
}

Conformance::Steps Conformance::steps_for(const Labels& labels, bool sends) const {
  Steps steps;
  for (const Contract::Step& step : contract_.states[now().state].steps) {
    if (step.sends == sends && std::ranges::count(labels, step.label) != 0 && is_due(step)) {
      steps.push_back(&step);
    }
  }
  return steps;
}

void Conformance::send(const Move& move, const Reader::Reading& reading) {
  const role::Operation& operation = *move.operation;
  if (move.kind == Kind::Close) {
    outcome_.closes[&operation].insert(now().state);
  }
  if (reading.is_ambiguous) {
    return stop(move, RunGraph::end);
  }
  if (move.is_guess && reading.labels.empty() && setting_.reader.is_carrier(operation)) {
    return doubt(move, "its message may be a nil interface");
  }
  if (!check_not_closed(move, reading.text)) {
    return;
  }
  if (reading.labels.empty() && move.kind == Kind::Close) {
    check_close(move);
  }
  if (reading.labels.empty() && (move.kind == Kind::Close || !setting_.reader.is_carrier(operation))) {
    return pass(move);
  }
  if (reading.labels.empty() && move.type == ir::none) {
    doubt(move, "the type of its message is not known");
    return stop(move, RunGraph::end);
  }
  const Steps steps = steps_for(reading.labels, true);
  if (steps.empty()) {
    const bool may_send = std::ranges::any_of(contract_.states[now().state].steps, &Contract::Step::sends);
    return fail(move, may_send ? "label" : "order", "sends " + reading.text);
  }
  const role::RoleMap::Ends ends = setting_.role_map.doing(Action::Receive, operation);
  const RoleSet readers = ends.roles & ~only(role_);
  auto step = std::ranges::find_if(steps, [&](auto* each) { return (readers & only(each->peer)) != 0; });
  if (step == steps.end() && ends.has_others) {
    step = std::ranges::min_element(steps, {}, [&](auto* each) { return contract_.cast() & only(each->peer); });
  }
  if (step == steps.end()) {
    const RoleSet peer = only(steps.front()->peer);
    return readers != 0 ? fail(move, "peer", fmt::format("sends {} to {}", reading.text, contract_.names_of(readers)))
                        : fail(move, "peer", fmt::format("sends {} on a channel that no role reads", reading.text),
                               {.excuse = Excuse::PeerListensElsewhere, .peers = peer});
  }
  if (move.kind == Kind::Close && std::popcount(readers) > 1) {
    return broadcast(move, **step, readers);
  }
  const RoleSet peer = only((*step)->peer);
  const auto is_unread = [&](role::Channel channel) {
    return setting_.operations.on({&channel, 1}, Action::Receive).empty();
  };
  const bool may_come_back = (ends.roles & only(role_)) != 0 && !setting_.is_unbuffered;
  if (may_come_back || (readers & ~peer) != 0) {
    doubt(move, contract_.names_of(ends.roles) + " may receive what it sends");
  } else if (ends.has_others && (contract_.cast() & peer) != 0) {
    doubt(move, "code that has no role may receive what it sends");
  } else if (!operation.is_open && std::ranges::any_of(operation.channels, is_unread)) {
    doubt(move, "it may send on a channel that nobody reads");
  }
  take(move, **step);
}

std::vector<TraceStep> Conformance::trace(const std::vector<std::size_t>& edges) const {
  std::vector<TraceStep> steps;
  for (const std::size_t edge : edges) {
    const Move& move = *causes_[edge].move;
    const Contract::Step* step = causes_[edge].step;
    const std::string action = step != nullptr             ? step->text
                               : move.kind == Kind::Closed ? "finds " + move.operation->subject + " closed"
                               : move.kind == Kind::Send   ? "sends on " + move.operation->subject + ", with no label"
                                                           : move.note;
    if (move.position.line != 0 && !action.empty()) {
      steps.push_back({1, move.position, action,
                       move.operation == nullptr                   ? "choice"
                       : move.operation->action == Action::Receive ? "receive"
                                                                   : "send"});
    }
  }
  return steps;
}

void Conformance::fail(const Move& move, std::string fault, std::string got, Violation violation,
                       std::optional<std::uint32_t> state) {
  const auto is_here = [&](const Violation& other) {
    return other.finding.site == move.position && other.finding.trace.back().action == got;
  };
  auto known = std::ranges::find_if(outcome_.violations, is_here);
  if (known != outcome_.violations.end()) {
    return known->places.push_back({current_, move.is_sure});
  }
  violation.search = this;
  violation.places = {{current_, move.is_sure}};
  violation.finding = finding_for(move, std::move(fault), std::move(got), state.value_or(now().state));
  outcome_.violations.push_back(std::move(violation));
}

std::vector<Conformance::Violation> Conformance::confirmed(const std::vector<Violation>& violations) const {
  std::vector<RunGraph::Fault> faults;
  std::vector<const Violation*> owners;
  for (const Violation& violation : violations) {
    if (violation.search == this) {
      faults.insert(faults.end(), violation.places.begin(), violation.places.end());
      owners.resize(faults.size(), &violation);
    }
  }
  std::vector<Violation> found;
  for (const RunGraph::Run& run : faults.empty() ? std::vector<RunGraph::Run>() : graph_.runs_to(faults)) {
    const auto is_here = [&](const Violation& other) { return other.finding.site == owners[run.fault]->finding.site; };
    if (found.size() < most_violations && std::ranges::none_of(found, is_here)) {
      std::vector<TraceStep>& steps = found.emplace_back(*owners[run.fault]).finding.trace;
      const std::vector<TraceStep> before = trace(run.edges);
      steps.insert(steps.begin(), before.begin(), before.end());
    }
  }
  return found;
}

Finding Conformance::finding_for(const Move& move, std::string fault, std::string got, std::uint32_t state) {
  std::vector<fragments::Place> stack{{move.position, behaviour_.function_line(now().node)}};
  for (Position& caller : behaviour_.callers(now().node)) {
    stack.push_back({std::move(caller)});
  }
  Finding finding = fragments::outline(chanwatch::Kind::ProtocolViolation,
                                       move.kind == Kind::Panic ? "panic" : operation_of(move), stack);
  finding.trace.push_back({1, move.position, got, finding.operation});
  finding.goroutines = {1};
  contract_.blame(finding, std::array{state}, std::move(fault), std::move(got));
  return finding;
}

void Conformance::doubt(const Move& move, const std::string& why) {
  if (outcome_.doubt.empty()) {
    outcome_.doubt = fmt::format("at {}, {}", brief(move.position), why);
  }
}

}  // namespace chanwatch::protocol
