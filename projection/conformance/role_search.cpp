#include "projection/conformance/role_search.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "static/fragments/explain.hpp"

namespace chanwatch::protocol {
namespace {

using role::Move;
using role::receives;

constexpr std::size_t most_violations = 10;

std::string operation_of(const Move& move) {
  return receives(move)                   ? "receive"
         : move.kind == Move::Kind::Send  ? "send"
         : move.kind == Move::Kind::Close ? "close"
                                          : "return";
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

RoleSearch::RoleSearch(const Setting& setting, Role role, role::InstanceId root, std::int64_t largest_count)
    : setting_(setting),
      contract_(setting.contract),
      role_(role),
      root_(root),
      behaviour_(setting.operations, root,
                 {std::bind_front(&Labeller::matters, &setting.labeller), setting.role_map.roots_but(root),
                  largest_count, true}) {}

RoleSearch::Outcome RoleSearch::run(const std::function<void(const role::Node&)>& expand) {
  visit({.state = contract_.roles[role_].start}, nullptr, nullptr);
  for (; current_ < visits_.size() && outcome_.is_complete; ++current_) {
    expand(behaviour_[now().node]);
    outcome_.is_complete = visits_.size() <= setting_.most_states;
  }
  outcome_.states = visits_.size();
  const bool has_moved = std::ranges::any_of(causes_, [](const Cause& each) { return each.step != nullptr; });
  if (!has_moved && outcome_.doubt.empty() && !contract_.states[contract_.roles[role_].start].steps.empty()) {
    outcome_.doubt = "it exchanges nothing that has a label";
  }
  return std::move(outcome_);
}

void RoleSearch::visit(Configuration configuration, const Move* by, const Contract::Step* step) {
  const auto [known, added] = seen_.try_emplace(std::move(configuration), visits_.size());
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

void RoleSearch::stop(const Move& move, std::size_t how) {
  graph_.add_edge({current_, how, move.is_sure});
  causes_.push_back({&move});
}

RoleSearch::Configuration RoleSearch::after(const Move& move, const Contract::Step* step) {
  Configuration next = now();
  next.node = move.next;
  next.forced_since = move.kind == Move::Kind::Silent ? next.forced_since : std::nullopt;
  if (move.kind == Move::Kind::Close) {
    next.closed.insert(move.operation);
  }
  if (step == nullptr) {
    return next;
  }
  next.state = step->next;
  next.ruled_out.clear();
  next.has_communicated = true;
  if (move.kind == Move::Kind::Closed) {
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

void RoleSearch::take(const Move& move, const Contract::Step& step) {
  note_use(move, step);
  visit(after(move, &step), &move, &step);
}

void RoleSearch::note_use(const Move& move, const Contract::Step& step) {
  if (move.operation->is_open) {
    if (contract_.is_bound(step.peer)) {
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
  use.is_first = use.is_first && (!now().has_communicated || move.kind == Move::Kind::Closed);
  if (added) {
    const std::string got = fmt::format(
        fmt::runtime(step.sends ? "sends {} where {} does not wait for it" : "waits for {} where {} does not send it"),
        contract_.text_of({step.label}), contract_.roles[step.peer].name);
    use.if_unmet = {finding_for(move, "peer", got, now().state),
                    step.sends ? Mismatch::PeerListensElsewhere : Mismatch::PeerSendsElsewhere, only(step.peer), this};
  }
  use.if_unmet.places.push_back({current_, move.is_sure});
}

Labeller::Reading RoleSearch::read(const Move& move) {
  const bool closes = move.kind == Move::Kind::Close || move.kind == Move::Kind::Closed;
  Labeller::Reading reading =
      closes ? setting_.labeller.of_closing(*move.operation) : setting_.labeller.of_message(*move.operation, move.type);
  if (reading.is_ambiguous) {
    doubt(move, "its channel may be any of several, whose names are different labels");
  }
  return reading;
}

bool RoleSearch::is_ever_sent(const Contract::Step& receipt) const {
  return std::ranges::any_of(setting_.labeller.sends_of(receipt.label), [&](const role::Operation* send) {
    const RoleSet senders = setting_.role_map.roles_of(*send);
    return (senders & only(receipt.peer)) != 0 ||
           (senders == 0 && (!contract_.is_bound(receipt.peer) ||
                             (setting_.role_map.doing(Action::Receive, *send).roles & only(role_)) != 0));
  });
}

// A connection with no message is skipped or not, as the code that makes it has chosen.
bool RoleSearch::is_due(const Contract::Step& step) const {
  for (const Contract::Step& accept : contract_.states[now().state].steps) {
    const auto is_it = [&](const Contract::Step& later) { return later.next == step.next && later.text == step.text; };
    if (accept.text == "accepts " + contract_.roles[accept.peer].name &&
        (is_ever_sent(accept) ? &step != &accept && std::ranges::any_of(contract_.states[accept.next].steps, is_it)
                              : &step == &accept)) {
      return false;
    }
  }
  return !now().ruled_out.contains(step.label);
}

RoleSearch::Steps RoleSearch::steps_for(const Labels& labels, bool sends) const {
  Steps steps;
  for (const Contract::Step& step : contract_.states[now().state].steps) {
    if (step.sends == sends && std::ranges::count(labels, step.label) != 0 && is_due(step)) {
      steps.push_back(&step);
    }
  }
  return steps;
}

std::vector<TraceStep> RoleSearch::trace(const std::vector<std::size_t>& edges) const {
  std::vector<TraceStep> steps;
  for (const std::size_t edge : edges) {
    const Move& move = *causes_[edge].move;
    const Contract::Step* step = causes_[edge].step;
    const std::string action = step != nullptr                   ? step->text
                               : move.kind == Move::Kind::Closed ? "finds " + move.operation->subject + " closed"
                               : move.kind == Move::Kind::Send
                                   ? "sends on " + move.operation->subject + ", with no label"
                                   : move.note;
    if (move.position.line != 0 && !action.empty()) {
      steps.push_back({main_goroutine, move.position, action,
                       move.operation == nullptr                   ? "choice"
                       : move.operation->action == Action::Receive ? "receive"
                                                                   : "send"});
    }
  }
  return steps;
}

void RoleSearch::fail(const Move& move, std::string fault, std::string got, Violation violation,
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

std::vector<RoleSearch::Violation> RoleSearch::confirmed(const std::vector<Violation>& violations) const {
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

Finding RoleSearch::finding_for(const Move& move, std::string fault, std::string got, std::uint32_t state) {
  std::vector<fragments::Place> stack{{move.position, behaviour_.function_line(now().node)}};
  for (Position& caller : behaviour_.callers(now().node)) {
    stack.push_back({std::move(caller)});
  }
  Finding finding = fragments::outline(chanwatch::Kind::ProtocolViolation,
                                       move.kind == Move::Kind::Panic ? "panic" : operation_of(move), stack);
  finding.trace.push_back({main_goroutine, move.position, got, finding.operation});
  finding.goroutines = {main_goroutine};
  contract_.blame(finding, std::array{state}, std::move(fault), std::move(got));
  return finding;
}

void RoleSearch::doubt(const Move& move, const std::string& why) {
  if (outcome_.doubt.empty()) {
    outcome_.doubt = fmt::format("at {}, {}", brief(move.position), why);
  }
}

}  // namespace chanwatch::protocol
