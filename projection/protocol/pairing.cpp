#include "projection/protocol/pairing.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "projection/protocol/casting.hpp"

namespace chanwatch::protocol {

using Origin = role::Origins::Origin;

Pairing::Pairing(const Conformance::Setting& setting, std::vector<Conformance::Outcome>& outcomes)
    : setting_(setting), contract_(setting.contract), outcomes_(outcomes) {
  const Protocol& protocol = setting.protocol;
  std::vector<std::multimap<State, State>> locals(protocol.roles.size());  // By global state.
  for (Role role = 0; role < locals.size(); ++role) {
    const Arrivals arrivals(protocol, role, false);
    for (const auto& [local, global] : arrivals.pairs()) {
      locals[role].emplace(global, local);
    }
  }
  const auto ends_of = [&](State global, const Transition& message, bool sends) {
    const Role role = sends ? message.from : message.to;
    const std::uint32_t label = label_of(contract_, protocol.messages[message.message]);
    std::vector<End> found;
    for (auto [local, end] = locals[role].equal_range(global); local != end; ++local) {
      for (const auto& each : outcomes[role].uses[{role, local->second, message.peer_of(role), label, sends}]) {
        found.push_back(&each);
      }
    }
    return found;
  };
  for (State global = 0; global < protocol.global.states.size(); ++global) {
    for (const Transition& message : protocol.global.states[global].transitions) {
      if (message.verb != Verb::Disconnect) {
        exchanges_.push_back(
            {message.from, message.to, ends_of(global, message, true), ends_of(global, message, false)});
      }
    }
  }
}

void Pairing::add_unmet_uses() {
  const auto check = [&](const std::vector<End>& ends, const std::vector<End>& others, Role role) {
    for (const End end : ends) {
      const std::set<role::Channel>& channels = end->second.channels;
      const auto meets = [&](End other) {
        return std::ranges::find_first_of(channels, other->second.channels) != channels.end();
      };
      if (!others.empty() && outcomes_[role].violations.empty() && std::ranges::none_of(others, meets)) {
        outcomes_[role].violations.push_back(end->second.if_unmet);
      }
    }
  };
  for (const Exchange& exchange : exchanges_) {
    if (outcomes_[exchange.from].violations.empty() && outcomes_[exchange.to].violations.empty()) {
      check(exchange.receipts, exchange.sends, exchange.to);
      check(exchange.sends, exchange.receipts, exchange.from);
    }
  }
}

void Pairing::add_doubts() {
  for (Role first = 0; first < outcomes_.size(); ++first) {
    for (Role second = first + 1; second < outcomes_.size(); ++second) {
      if (outcomes_[first].violations.empty() && outcomes_[second].violations.empty()) {
        check_roles(first, second);
      }
    }
  }
}

std::vector<Pairing::Play> Pairing::plays_of(Role role) const {
  std::vector<Play> plays;
  for (const role::InstanceId root : setting_.troupe.roots()[role]) {
    std::ranges::copy(setting_.origins.plays_of(root), std::back_inserter(plays));
  }
  return plays;
}

// One for each case that can take the step. None if the code is another play's.
std::vector<Pairing::Trace> Pairing::traces_of(End end, const Couple& couple, Role role) {
  if (end->first.root != couple.of(role).root) {
    return {};
  }
  const std::vector plays{couple.of(role), couple.of(role == couple.first ? couple.second : couple.first)};
  const auto [known, added] = traces_.try_emplace({end, plays});
  for (const role::Operation* operation : end->second.operations) {
    if (added) {
      known->second.push_back(setting_.origins.trace(*operation, end->first.calls, plays));
    }
  }
  return known->second;
}

// Of the channels that the role's play has with the other role. `only_given` leaves out those that come in messages.
std::set<Origin> Pairing::origins_of(const Couple& couple, Role role, bool only_given) {
  std::set<Origin> origins;
  for (const Exchange& exchange : exchanges_) {
    for (const End end : !couple.has(exchange)   ? std::vector<End>()
                         : role == exchange.from ? exchange.sends
                                                 : exchange.receipts) {
      for (const Trace& trace : traces_of(end, couple, role)) {
        if (!only_given || !trace.is_received) {
          origins.insert(trace.origins.begin(), trace.origins.end());
        }
      }
    }
  }
  return origins;
}

// Of all the role's plays that have this channel.
role::Origins::Runs Pairing::runs_of(const Couple& couple, Role role, const Origin& origin) {
  role::Origins::Runs all;
  std::size_t plays = 0;
  for (const Play& play : plays_of(role)) {
    Couple other = couple;
    other.plays[role == couple.first ? 0 : 1] = play;
    const bool is_own =
        !origin.is_single && (setting_.troupe.players_of(origin.sites.front().instance) & only(role)) != 0;
    if (!is_own && origins_of(other, role, true).contains(origin)) {
      const role::Origins::Runs runs = setting_.origins.runs_of(play, origin);
      all.is_started = all.is_started || runs.is_started;
      all.is_repeated = ++plays > 1 || runs.is_repeated;
      all.is_concurrent = all.is_concurrent || runs.is_concurrent || (plays > 1 && all.is_started);
    }
  }
  return all;
}

// Two plays that have one channel in common are in one session, and must agree on every other.
void Pairing::check_roles(Role first, Role second) {
  std::set<std::pair<Role, Play>> paired;
  for (const Play& one : plays_of(first)) {
    for (const Play& other : plays_of(second)) {
      const Couple couple{first, second, {one, other}};
      const std::set<Origin> own = origins_of(couple, first, true);
      const std::set<Origin> others = origins_of(couple, second, true);
      if (std::ranges::find_first_of(own, others) == own.end()) {
        continue;
      }
      paired.insert({{first, one}, {second, other}});
      for (const Exchange& exchange : exchanges_) {
        if (couple.has(exchange)) {
          check_channels(couple, exchange);
          check_sharing(couple, exchange);
        }
      }
    }
  }
  // A sender with no such partner may be in a session with any play.
  for (const Exchange& exchange : exchanges_) {
    if (!Couple{first, second}.has(exchange)) {
      continue;
    }
    for (const Play& sender : plays_of(exchange.from)) {
      for (const Play& receiver :
           paired.contains({exchange.from, sender}) ? std::vector<Play>() : plays_of(exchange.to)) {
        check_channels({exchange.from, exchange.to, {sender, receiver}}, exchange);
      }
    }
  }
}

void Pairing::check_channels(const Couple& couple, const Exchange& exchange) {
  for (const End send : exchange.sends) {
    for (const Trace& sent : traces_of(send, couple, exchange.from)) {
      check_closes(couple, exchange, send);
      for (const End receipt : exchange.receipts) {
        const std::vector<Trace> cases = traces_of(receipt, couple, exchange.to);
        const auto is_awaited = [&](const Origin& origin) {
          // What a role reads for itself may be another value each time.
          const bool is_in_role = !origin.is_single && setting_.troupe.players_of(origin.sites.front().instance) != 0;
          return std::ranges::any_of(cases, [&](const Trace& each) {
            return !each.is_stale && each.origins == std::set{origin} &&
                   (!is_in_role || each.is_received || each.is_given || sent.is_received || sent.is_given);
          });
        };
        if (!cases.empty() &&
            (sent.is_stale || sent.origins.empty() || !std::ranges::all_of(sent.origins, is_awaited))) {
          const role::Operation& waiting = *receipt->first.operation;
          doubt(exchange.from, send,
                fmt::format("its channel may be another session's, or another than {} waits on at {}",
                            contract_.roles[exchange.to].name,
                            brief(setting_.operations.position_of(waiting.instance, waiting.line))));
        }
      }
    }
  }
}

// Any play may take a message that opens its session. A later one must be for it alone.
void Pairing::check_sharing(const Couple& couple, const Exchange& exchange) {
  const auto is_shared = [&](Role role, const std::set<Origin>& origins) {
    return std::ranges::any_of(origins, [&](const Origin& each) { return runs_of(couple, role, each).is_concurrent; });
  };
  const std::set<Origin> all = origins_of(couple, exchange.to);
  const bool senders_share = is_shared(exchange.from, all);
  const bool receivers_share = is_shared(exchange.to, all);
  // With no buffer, one play of the other role lets only one of them be in a session at a time.
  if ((!senders_share && !receivers_share) ||
      (senders_share != receivers_share && contract_.roles.size() == 2 && setting_.is_unbuffered &&
       std::ranges::all_of(all, &Origin::is_single))) {
    return;
  }
  const bool is_sent_to_given = std::ranges::any_of(exchange.sends, [&](End send) {
    return !std::ranges::all_of(traces_of(send, couple, exchange.from), &Trace::is_received);
  });
  for (const End receipt : exchange.receipts) {
    for (const Trace& trace : traces_of(receipt, couple, exchange.to)) {
      if (!receipt->second.is_first && !trace.is_received &&
          (is_sent_to_given || is_shared(exchange.to, trace.origins))) {
        doubt(exchange.to, receipt, "sessions that run at once share a channel, so it may take another's message");
      }
    }
  }
}

// By the code that has called one of the two, once that has returned, or by main as it ends.
bool Pairing::follows_play(role::Site close, const Couple& couple) const {
  role::Flow& flow = setting_.operations.flow();
  for (std::set<role::Site> seen; flow.has_code(close.instance) && seen.insert(close).second;) {
    const ir::Function& function = flow.function_of(close.instance);
    const bool is_deferred = flow[close].mode() == ir::CallMode::Defer;
    const auto precedes = [&](const Play& play) {
      return play.call.instance == close.instance && flow[play.call].mode() == ir::CallMode::Call &&
             (is_deferred || !role::leads_to(function, ir::none, close.value, play.call.value));
    };
    if (std::ranges::any_of(couple.plays, precedes) ||
        (is_deferred &&
         setting_.operations.analysis().instances()[close.instance].function == setting_.operations.program().main)) {
      return true;
    }
    if (flow.callers_of(close.instance).size() != 1) {
      return false;
    }
    close = flow.callers_of(close.instance).front();
  }
  return false;
}

// The sender's own closes are followed in its search.
void Pairing::check_closes(const Couple& couple, const Exchange& exchange, End send) {
  const role::Operation& operation = *send->first.operation;
  for (const role::Operation* close : setting_.operations.on(operation.channels, Action::Close)) {
    const RoleSet closers = setting_.troupe.players_of(*close);
    const auto is_early = [&](std::uint32_t state) { return may_yet(contract_, state, false, only(exchange.from)); };
    bool is_safe = (closers & ~only(exchange.from) & ~only(exchange.to)) == 0 &&
                   std::ranges::none_of(outcomes_[exchange.to].closes[close], is_early) &&
                   (!setting_.troupe.is_run_by_others(*close) || follows_play({close->instance, close->value}, couple));
    const bool ends_process = closers == 0 && follows_play({close->instance, close->value}, {});
    for (const Trace& trace : traces_of(send, couple, exchange.from)) {
      for (const Origin& origin : trace.origins) {
        is_safe = is_safe && (ends_process ||
                              !runs_of(couple, trace.is_received ? exchange.to : exchange.from, origin).is_repeated);
      }
    }
    if (!is_safe) {
      doubt(exchange.from, send,
            fmt::format("its channel may have been closed, at {}",
                        brief(setting_.operations.position_of(close->instance, close->line))));
    }
  }
}

void Pairing::doubt(Role role, End end, const std::string& why) {
  if (outcomes_[role].doubt.empty()) {
    outcomes_[role].doubt = fmt::format("at {}, {}", brief(end->second.if_unmet.finding.site), why);
  }
}

}  // namespace chanwatch::protocol
