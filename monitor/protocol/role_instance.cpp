#include "monitor/protocol/role_instance.hpp"

#include <algorithm>

namespace chanwatch {
namespace {

using protocol::Contract;
using protocol::only;
using protocol::RoleSet;
using Status = RoleInstance::Status;

bool fits(const Contract::Step& step, const RoleInstances::Move& move) {
  return step.sends == move.sends && (move.peers & only(step.peer)) != 0 &&
         std::ranges::count(move.labels, step.label) != 0;
}

void tidy(States& states) {
  std::ranges::sort(states);
  states.erase(std::unique(states.begin(), states.end()), states.end());
}

}  // namespace

ProtocolSession& RoleInstances::session_of(RoleInstance& instance) {
  while (instance.session->joined != nullptr) {
    instance.session = std::shared_ptr(instance.session->joined);
  }
  return *instance.session;
}

std::uint64_t& RoleInstances::tally_of(const ProtocolSession& session) {
  return session.counts.violations > 0   ? sessions_.violated
         : session.counts.unsure > 0     ? sessions_.unknown
         : session.counts.unfinished > 0 ? sessions_.running
                                         : sessions_.completed;
}

void RoleInstances::add(ProtocolSession& session, const ProtocolSession::Counts& more) {
  --tally_of(session);
  session.counts.unfinished += more.unfinished;
  session.counts.unsure += more.unsure;
  session.counts.violations += more.violations;
  session.counts.findings += more.findings;
  ++tally_of(session);
}

void RoleInstances::recount(RoleInstance& instance) {
  const bool is_unsure = instance.status != Status::Known || instance.has_guessed;
  if (std::exchange(instance.is_counted_unsure, is_unsure) != is_unsure) {
    add(session_of(instance), {.unsure = is_unsure ? 1 : -1});
  }
}

std::shared_ptr<RoleInstance> RoleInstances::begin(RoleInstance instance) {
  instance.session = std::make_shared<ProtocolSession>(ProtocolSession{.counts = {.unfinished = 1}});
  ++tally_of(*instance.session);
  seen_ |= instance.roles;
  for (std::uint32_t role = 0; role < contract_.roles.size(); ++role) {
    if ((instance.roles & only(role)) != 0) {
      instance.states.push_back(contract_.roles[role].start);
    }
  }
  if (instance.status == Status::Lost) {
    lose_state(instance);
  }
  return std::make_shared<RoleInstance>(std::move(instance));
}

void RoleInstances::end(RoleInstance& instance) { add(session_of(instance), {.unfinished = -1}); }

void RoleInstances::discard(RoleInstance& instance) { --tally_of(session_of(instance)); }

void RoleInstances::join(RoleInstance& one, RoleInstance& other) {
  if (&session_of(one) == &session_of(other)) {
    return;
  }
  const auto [lower, higher] = std::minmax(
      {one.session, other.session}, [](const auto& left, const auto& right) { return left->height < right->height; });
  --tally_of(*lower);
  add(*higher, lower->counts);
  higher->height = std::max(higher->height, lower->height + 1);
  higher->missed |= lower->missed;
  lower->joined = higher;
}

RoleSet RoleInstances::peers_for(const RoleInstance& instance, const Move& move) const {
  RoleSet peers = 0;
  for (const std::uint32_t state : instance.states) {
    for (const Contract::Step& step : contract_.states[state].steps) {
      peers |= fits(step, move) ? only(step.peer) : 0;
    }
  }
  return peers;
}

States RoleInstances::after(const RoleInstance& instance, const Move& move) const {
  States next;
  for (const std::uint32_t state : instance.states) {
    for (const Contract::Step& step : contract_.states[state].steps) {
      if (fits(step, move)) {
        next.push_back(step.next);
      }
    }
  }
  tidy(next);
  return next;
}

void RoleInstances::take(RoleInstance& instance, const Move& move) {
  if (instance.status == Status::Exempt) {
    return;
  }
  States next = after(instance, move);
  if (next.empty()) {
    return lose_state(instance);
  }
  instance.states = std::move(next);
  instance.found_closed = false;
  instance.unlabelled.reset();
  // One function may play several roles, which nothing that it does need tell apart.
  const auto role_of = [&](std::uint32_t state) { return contract_.states[state].role; };
  if (std::ranges::adjacent_find(instance.states, {}, role_of) == instance.states.end()) {
    instance.status = Status::Known;
  }
  sessions_.messages += instance.status == Status::Known ? 1 : 0;
  recount(instance);
}

void RoleInstances::maybe_take(RoleInstance& instance, const Move& move) {
  const States next = after(instance, move);
  instance.states.insert(instance.states.end(), next.begin(), next.end());
  tidy(instance.states);
}

void RoleInstances::guess(RoleInstance& instance, const Move& move) {
  instance.has_guessed = instance.has_guessed || peers_for(instance, move) != 0;
  has_guessed_ = has_guessed_ || instance.has_guessed;
  maybe_take(instance, move);
  recount(instance);
}

void RoleInstances::lose_state(RoleInstance& instance) {
  if (instance.status == Status::Exempt) {
    return;
  }
  instance.status = Status::Lost;
  instance.unlabelled.reset();
  instance.states.clear();
  for (std::uint32_t state = 0; state < contract_.states.size(); ++state) {
    if ((instance.roles & only(contract_.states[state].role)) != 0) {
      instance.states.push_back(state);
    }
  }
  recount(instance);
}

void RoleInstances::exempt(RoleInstance& instance) {
  instance.status = Status::Exempt;
  recount(instance);
}

void RoleInstances::report(RoleInstance& instance, Certainty certainty) {
  add(session_of(instance), {.violations = certainty == Certainty::Proven ? 1 : 0, .findings = 1});
}

RoleSet RoleInstances::awaited_by(const RoleInstance& instance) const {
  return peers_for(instance, {false, contract_.all_labels()});
}

bool RoleInstances::owes(const RoleInstance& instance, RoleSet peers) const {
  const RoleSet due = peers_for(instance, {true, contract_.all_labels()});
  return due != 0 && (due & ~peers) == 0 && !may(instance, false);
}

bool RoleInstances::may_end(const RoleInstance& instance) const {
  return std::ranges::any_of(instance.states, [&](std::uint32_t state) { return contract_.states[state].may_end; });
}

bool RoleInstances::may(const RoleInstance& instance, bool send) const {
  return std::ranges::any_of(instance.states, [&](std::uint32_t state) {
    return std::ranges::count(contract_.states[state].steps, send, &Contract::Step::sends) != 0;
  });
}

RoleSet RoleInstances::roles_now(const RoleInstance& instance) const {
  RoleSet roles = 0;
  for (const std::uint32_t state : instance.states) {
    roles |= only(contract_.states[state].role);
  }
  return roles;
}

}  // namespace chanwatch
