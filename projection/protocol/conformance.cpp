#include "projection/protocol/conformance.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <bit>
#include <filesystem>

#include "projection/protocol/casting.hpp"
#include "static/extract/explain.hpp"

namespace chanwatch::protocol {
namespace {

using role::Move;
using Kind = Move::Kind;
using Excuse = Conformance::Violation::Excuse;

constexpr std::size_t most_violations = 10;

bool receives(const Move& move) { return move.kind == Kind::Receive || move.kind == Kind::Closed; }

std::string operation_of(const Move& move) {
  return receives(move) ? "receive" : move.kind == Kind::Send ? "send" : move.kind == Kind::Close ? "close" : "return";
}

}  // namespace

Conformance::Conformance(const Setting& setting, Role role, role::InstanceId root, std::int64_t largest_count)
    : setting_(setting),
      contract_(setting.contract),
      role_(role),
      behaviour_(setting.operations, root,
                 {std::bind_front(&Reader::matters, &setting.reader), setting.troupe.roots_but(root), largest_count}),
      arrivals_(setting.protocol, role, setting.is_unbuffered) {}

Conformance::Outcome Conformance::search() && {
  visit({.state = contract_.roles[role_].start}, nullptr, nullptr);
  for (; current_ < visits_.size() && outcome_.is_complete; ++current_) {
    expand();
    outcome_.is_complete = visits_.size() <= setting_.most_states;
  }
  outcome_.states = visits_.size();
  const bool has_moved = std::ranges::any_of(visits_, [](const Visit& each) { return each.step != nullptr; });
  if (!has_moved && outcome_.doubt.empty() && !contract_.states[contract_.roles[role_].start].steps.empty()) {
    outcome_.doubt = "it exchanges nothing that has a label";
  }
  return std::move(outcome_);
}

void Conformance::visit(Moment moment, const Move* by, const Contract::Step* step) {
  if (const auto [known, added] = seen_.insert(std::move(moment)); added) {
    visits_.push_back({&*known, current_, by, step});
  }
}

void Conformance::pass(const Move& move) {
  Moment next = now();
  next.node = move.next;
  next.forced_since = move.kind == Kind::Silent ? next.forced_since : std::nullopt;
  visit(std::move(next), &move, nullptr);
}

void Conformance::take(const Move& move, const Contract::Step& step) {
  visit({move.next, step.next, {}, step.sends ? std::nullopt : std::optional(now().state)}, &move, &step);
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
  const role::Behaviour::Node& node = behaviour_[now().node];
  for (const Move& move : node.moves) {
    if (move.kind == Kind::Silent || move.kind == Kind::Choice) {
      pass(move);
    } else if (move.kind == Kind::Send || move.kind == Kind::Close) {
      send(move, read(move));
    } else if (move.kind == Kind::Return && !contract_.states[now().state].may_end) {
      fail(move, "early-end", "ends");
    } else if (move.kind == Kind::Unknown) {
      doubt(move, move.note);
    } else if (const std::optional<std::uint32_t> before = now().forced_since; move.kind == Kind::Panic && before) {
      std::size_t last = current_;
      while (visits_[last].step == nullptr) {
        last = visits_[last].from;
      }
      fail(move, "label", "fails when it " + visits_[last].step->text, {}, before);
    }
  }
  if (std::ranges::any_of(node.moves, receives)) {
    receive(node);
  }
}

Conformance::Steps Conformance::steps_for(const Labels& labels, bool sends) const {
  Steps steps;
  for (const Contract::Step& step : contract_.states[now().state].steps) {
    if (step.sends == sends && std::ranges::count(labels, step.label) != 0 && !now().ruled_out.contains(step.label)) {
      steps.push_back(&step);
    }
  }
  return steps;
}

void Conformance::send(const Move& move, const Reader::Reading& reading) {
  const role::Operation& operation = *move.operation;
  if (reading.is_ambiguous) {
    return;
  }
  if (reading.labels.empty() && (move.kind == Kind::Close || !setting_.reader.is_carrier(operation))) {
    return pass(move);
  }
  if (reading.labels.empty() && move.type == ir::none) {
    return doubt(move, "the type of its message is not known");
  }
  const Steps steps = steps_for(reading.labels, true);
  if (steps.empty()) {
    const bool may_send = std::ranges::any_of(contract_.states[now().state].steps, &Contract::Step::sends);
    return fail(move, may_send ? "label" : "order", "sends " + reading.text);
  }
  const role::Troupe::Ends ends = setting_.troupe.doing(Action::Receive, operation);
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
  const RoleSet peer = only((*step)->peer);
  const bool may_come_back = (ends.roles & only(role_)) != 0 && !setting_.is_unbuffered;
  if (may_come_back || (readers & ~peer) != 0) {
    doubt(move, contract_.names_of(ends.roles) + " may receive what it sends");
  } else if (ends.has_others && (contract_.cast() & peer) != 0) {
    doubt(move, "code that has no role may receive what it sends");
  }
  take(move, **step);
}

role::Troupe::Ends Conformance::senders_of(const Move& move) const {
  role::Troupe::Ends ends =
      setting_.troupe.doing(move.kind == Kind::Closed ? Action::Close : Action::Send, *move.operation);
  ends.roles &= ~only(role_);
  return ends;
}

// A channel that nobody sends on is taken to be the peer's: whether the peer uses it is for the peer's own check.
Conformance::Steps Conformance::allowed_receipts(const Move& move) {
  Steps steps = receives(move) ? steps_for(read(move).labels, false) : Steps();
  if (!steps.empty()) {
    const role::Troupe::Ends senders = senders_of(move);
    std::erase_if(steps, [&](const Contract::Step* step) {
      return senders.roles != 0 && (senders.roles & only(step->peer)) == 0 && !senders.has_others;
    });
  }
  return steps;
}

void Conformance::receive(const role::Behaviour::Node& node) {
  const Contract::State& state = contract_.states[now().state];
  Steps missing;
  for (const Contract::Step& step : state.steps) {
    if (!step.sends && !now().ruled_out.contains(step.label)) {
      missing.push_back(&step);
    }
  }
  std::map<const role::Operation*, Steps> carried;
  bool can_move = false;
  for (const Move& move : node.moves) {
    if (receives(move) && read(move).is_ambiguous) {
      return;
    }
    for (const Contract::Step* step : allowed_receipts(move)) {
      take(move, *step);
      std::erase(missing, step);
      carried[move.operation].push_back(step);
    }
    const bool is_no_message =
        receives(move) && read(move).labels.empty() &&
        (move.kind == Kind::Closed ? setting_.operations.on(move.operation->channels, Action::Send).empty()
                                   : !setting_.reader.is_carrier(*move.operation) &&
                                         setting_.reader.of_closing(*move.operation).labels.empty());
    if (is_no_message) {
      pass(move);
    }
    can_move = can_move || is_no_message || !receives(move);
  }
  // The source may not even have a type for a label that the peer never sends.
  const auto carrier = std::ranges::find_if(
      node.moves, [&](const Move& move) { return receives(move) && setting_.reader.is_carrier(*move.operation); });
  const auto never_comes = [&](const Contract::Step* step) {
    return std::ranges::all_of(setting_.reader.sends_of(step->label), [&](const role::Operation* send) {
      const RoleSet senders = setting_.troupe.players_of(*send);
      return senders != 0 && (senders & only(step->peer)) == 0;
    });
  };
  if (carrier != node.moves.end() && std::erase_if(missing, never_comes) > 0) {
    can_move = true;
    if (carrier->operation->is_open) {
      doubt(*carrier, "a label is due for which the source has no type");
    }
  }
  // Its peer may close the channel when it has no more to send there.
  bool is_excused = node.has_default;
  for (const Move& move : node.moves) {
    const auto goes_elsewhere = [&](const Contract::Step& step) {
      return std::ranges::count(carried[move.operation], &step) == 0;
    };
    if (move.kind == Kind::Closed && move.operation->tests_ok && read(move).labels.empty() &&
        (state.may_end || std::ranges::any_of(state.steps, goes_elsewhere))) {
      Moment next{move.next, now().state, now().ruled_out};
      for (const Contract::Step* step : carried[move.operation]) {
        next.ruled_out.insert(step->label);
      }
      visit(std::move(next), &move, nullptr);
      is_excused = true;
    }
  }
  const bool takes_any = std::ranges::any_of(carried, [](const auto& each) { return !each.second.empty(); });
  if (!is_excused && (!missing.empty() || (!takes_any && !can_move))) {
    return refuse_receive(node, takes_any ? missing : Steps());
  }
  for (const Move& move : node.moves) {
    if (receives(move)) {
      look_for_race(node, move);
    }
  }
}

// `missing` is empty if the operation can receive nothing that is due.
void Conformance::refuse_receive(const role::Behaviour::Node& node, const Steps& missing) {
  const Move& first = *std::ranges::find_if(node.moves, receives);
  if (!missing.empty()) {
    return fail(first, "label", "cannot receive " + contract_.text_of({missing.front()->label}));
  }
  std::set<std::uint32_t> labels;
  RoleSet senders = 0;
  for (const Move& move : node.moves) {
    if (receives(move)) {
      std::ranges::copy(read(move).labels, std::inserter(labels, labels.end()));
      senders |= senders_of(move).roles;
    }
  }
  const Steps due = steps_for({labels.begin(), labels.end()}, false);
  const std::string got = fmt::format(
      "receives{}{}", first.operation->is_dynamic ? "" : " " + contract_.text_of({labels.begin(), labels.end()}),
      senders == 0 ? "" : " from " + contract_.names_of(senders));
  due.empty() ? fail(first, "order", got)
              : fail(first, "peer", got, {.excuse = Excuse::PeerSendsElsewhere, .peers = only(due.front()->peer)});
}

void Conformance::look_for_race(const role::Behaviour::Node& node, const Move& move) {
  const Labels labels = read(move).labels;
  const RoleSet senders = senders_of(move).roles;
  const auto label = [&](const Exchange& exchange) {
    return label_of(contract_, setting_.protocol.messages[exchange.message]);
  };
  // One channel keeps one sender's messages in order.
  const auto is_queued_behind = [&](const Exchange& earlier, const Exchange& later) {
    return earlier.from == later.from && std::ranges::any_of(node.moves, [&](const Move& other) {
             return other.operation == move.operation && receives(other) &&
                    std::ranges::count(read(other).labels, label(earlier)) != 0;
           });
  };
  for (const auto& [exchange, behind] : arrivals_.in(now().state - contract_.roles[role_].start)) {
    const Steps due = steps_for({label(exchange)}, false);
    const bool is_due = !behind && std::ranges::count(due, exchange.from, &Contract::Step::peer) != 0;
    if ((senders & only(exchange.from)) != 0 && std::ranges::count(labels, label(exchange)) != 0 && !is_due &&
        !now().ruled_out.contains(label(exchange)) && !(behind && is_queued_behind(*behind, exchange))) {
      fail(move, "order",
           fmt::format("may receive {} from {} too early", contract_.text_of(labels),
                       contract_.roles[exchange.from].name),
           {.excuse = Excuse::PeerSendsElsewhere, .peers = only(exchange.from)});
    }
  }
}

std::vector<TraceStep> Conformance::trace() const {
  std::vector<TraceStep> steps;
  for (std::size_t at = current_; at != 0; at = visits_[at].from) {
    const Move& move = *visits_[at].by;
    const Contract::Step* step = visits_[at].step;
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
  std::ranges::reverse(steps);
  return steps;
}

void Conformance::fail(const Move& move, std::string fault, std::string got, Violation violation,
                       std::optional<std::uint32_t> state) {
  const auto is_here = [&](const Violation& other) { return other.finding.site == move.position; };
  if (outcome_.violations.size() == most_violations || std::ranges::any_of(outcome_.violations, is_here)) {
    return;
  }
  std::vector<extract::Place> stack{{move.position, behaviour_.function_line(now().node)}};
  for (Position& caller : behaviour_.callers(now().node)) {
    stack.push_back({std::move(caller)});
  }
  Finding& finding = violation.finding = extract::outline(
      chanwatch::Kind::ProtocolViolation, move.kind == Kind::Panic ? "panic" : operation_of(move), stack);
  finding.trace = trace();
  finding.trace.push_back({1, move.position, got, finding.operation});
  finding.goroutines = {1};
  contract_.blame(finding, std::array{state.value_or(now().state)}, std::move(fault), std::move(got));
  outcome_.violations.push_back(std::move(violation));
}

void Conformance::doubt(const Move& move, const std::string& why) {
  if (outcome_.doubt.empty()) {
    outcome_.doubt = fmt::format("at {}:{}, {}", std::filesystem::path(move.position.file).filename().string(),
                                 move.position.line, why);
  }
}

}  // namespace chanwatch::protocol
