#include "monitor/protocol/play.hpp"

#include <algorithm>

namespace chanwatch {
namespace {

using protocol::Contract;
using protocol::only;
using protocol::RoleSet;
using Footing = Play::Footing;

bool fits(const Contract::Step& step, const Plays::Move& move) {
  return step.sends == move.sends && (move.peers & only(step.peer)) != 0 &&
         std::ranges::count(move.labels, step.label) != 0;
}

void tidy(States& states) {
  std::ranges::sort(states);
  states.erase(std::unique(states.begin(), states.end()), states.end());
}

}  // namespace

Party& Plays::party_of(Play& play) {
  while (play.party->joined != nullptr) {
    play.party = std::shared_ptr(play.party->joined);
  }
  return *play.party;
}

std::uint64_t& Plays::tally_of(const Party& party) {
  return party.counts.violations > 0   ? sessions_.violated
         : party.counts.unsure > 0     ? sessions_.unknown
         : party.counts.unfinished > 0 ? sessions_.running
                                       : sessions_.completed;
}

void Plays::add(Party& party, const Party::Counts& more) {
  --tally_of(party);
  party.counts.unfinished += more.unfinished;
  party.counts.unsure += more.unsure;
  party.counts.violations += more.violations;
  party.counts.findings += more.findings;
  ++tally_of(party);
}

void Plays::recount(Play& play) {
  const bool is_unsure = play.footing != Footing::Firm || play.has_guessed;
  if (std::exchange(play.is_counted_unsure, is_unsure) != is_unsure) {
    add(party_of(play), {.unsure = is_unsure ? 1 : -1});
  }
}

std::shared_ptr<Play> Plays::begin(Play play) {
  play.party = std::make_shared<Party>(Party{.counts = {.unfinished = 1}});
  ++tally_of(*play.party);
  seen_ |= play.roles;
  for (std::uint32_t role = 0; role < contract_.roles.size(); ++role) {
    if ((play.roles & only(role)) != 0) {
      play.states.push_back(contract_.roles[role].start);
    }
  }
  if (play.footing == Footing::Adrift) {
    set_adrift(play);
  }
  return std::make_shared<Play>(std::move(play));
}

void Plays::end(Play& play) { add(party_of(play), {.unfinished = -1}); }

void Plays::discard(Play& play) { --tally_of(party_of(play)); }

void Plays::join(Play& one, Play& other) {
  if (&party_of(one) == &party_of(other)) {
    return;
  }
  const auto [lower, higher] = std::minmax(
      {one.party, other.party}, [](const auto& left, const auto& right) { return left->height < right->height; });
  --tally_of(*lower);
  add(*higher, lower->counts);
  higher->height = std::max(higher->height, lower->height + 1);
  higher->missed |= lower->missed;
  lower->joined = higher;
}

RoleSet Plays::peers_for(const Play& play, const Move& move) const {
  RoleSet peers = 0;
  for (const std::uint32_t state : play.states) {
    for (const Contract::Step& step : contract_.states[state].steps) {
      peers |= fits(step, move) ? only(step.peer) : 0;
    }
  }
  return peers;
}

States Plays::after(const Play& play, const Move& move) const {
  States next;
  for (const std::uint32_t state : play.states) {
    for (const Contract::Step& step : contract_.states[state].steps) {
      if (fits(step, move)) {
        next.push_back(step.next);
      }
    }
  }
  tidy(next);
  return next;
}

void Plays::take(Play& play, const Move& move) {
  if (play.footing == Footing::Excused) {
    return;
  }
  States next = after(play, move);
  if (next.empty()) {
    return set_adrift(play);
  }
  play.states = std::move(next);
  play.found_closed = false;
  play.stray.reset();
  // One function may play several roles, which nothing that it does need tell apart.
  const auto role_of = [&](std::uint32_t state) { return contract_.states[state].role; };
  if (std::ranges::adjacent_find(play.states, {}, role_of) == play.states.end()) {
    play.footing = Footing::Firm;
  }
  sessions_.messages += play.footing == Footing::Firm ? 1 : 0;
  recount(play);
}

void Plays::maybe_take(Play& play, const Move& move) {
  const States next = after(play, move);
  play.states.insert(play.states.end(), next.begin(), next.end());
  tidy(play.states);
}

void Plays::guess(Play& play, const Move& move) {
  play.has_guessed = play.has_guessed || peers_for(play, move) != 0;
  has_guessed_ = has_guessed_ || play.has_guessed;
  maybe_take(play, move);
  recount(play);
}

void Plays::set_adrift(Play& play) {
  if (play.footing == Footing::Excused) {
    return;
  }
  play.footing = Footing::Adrift;
  play.stray.reset();
  play.states.clear();
  for (std::uint32_t state = 0; state < contract_.states.size(); ++state) {
    if ((play.roles & only(contract_.states[state].role)) != 0) {
      play.states.push_back(state);
    }
  }
  recount(play);
}

void Plays::excuse(Play& play) {
  play.footing = Footing::Excused;
  recount(play);
}

void Plays::report(Play& play, Certainty certainty) {
  add(party_of(play), {.violations = certainty == Certainty::Proven ? 1 : 0, .findings = 1});
}

RoleSet Plays::awaited_by(const Play& play) const { return peers_for(play, {false, contract_.all_labels()}); }

bool Plays::owes(const Play& play, RoleSet peers) const {
  const RoleSet due = peers_for(play, {true, contract_.all_labels()});
  return due != 0 && (due & ~peers) == 0 && !may(play, false);
}

bool Plays::may_end(const Play& play) const {
  return std::ranges::any_of(play.states, [&](std::uint32_t state) { return contract_.states[state].may_end; });
}

bool Plays::may(const Play& play, bool send) const {
  return std::ranges::any_of(play.states, [&](std::uint32_t state) {
    return std::ranges::count(contract_.states[state].steps, send, &Contract::Step::sends) != 0;
  });
}

RoleSet Plays::roles_now(const Play& play) const {
  RoleSet roles = 0;
  for (const std::uint32_t state : play.states) {
    roles |= only(contract_.states[state].role);
  }
  return roles;
}

}  // namespace chanwatch
