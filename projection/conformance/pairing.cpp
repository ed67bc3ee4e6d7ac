#include "projection/conformance/pairing.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <utility>

#include "projection/conformance/arrivals.hpp"
#include "projection/conformance/binding.hpp"

namespace chanwatch::protocol {

using Origin = role::Origin;

namespace {

using role::Operation;

std::vector<const Operation*> other_ends_of(const role::Operations& operations, const Operation& operation) {
  if (operation.action != Action::Receive) {
    return operations.on(operation.channels, Action::Receive);
  }
  const std::vector<const Operation*> sends = operations.on(operation.channels, Action::Send);
  return sends.empty() ? operations.on(operation.channels, Action::Close) : sends;
}

// The code at its other end also serves other channels.
bool has_other_sessions(const role::Operations& operations, const Operation& operation) {
  return std::ranges::any_of(other_ends_of(operations, operation), [&](const Operation* end) {
    return std::ranges::any_of(operations.all(), [&](const Operation& each) {
      return each.value == end->value && each.index == end->index && each.channels != operation.channels &&
             &operations.function_of(each.instance) == &operations.function_of(end->instance);
    });
  });
}

constexpr auto may_cross = "sessions that run at once share a channel, so it may take another's message";

// The peers of one instance of a role that have no function. Each is whatever code has the other ends of its channels.
class UnboundPeers {
 public:
  using Trace = role::Trace;

  UnboundPeers(const RoleSearch::Setting& setting, role::Order& order, Role role, const RoleCall& instance)
      : setting_(setting), order_(order), role_(role), instance_(instance) {}

  // Why the operation may not meet that peer in this session, or nothing.
  std::string doubt_about(const Operation& operation, const Trace& trace, Role peer, bool sends, bool is_first) {
    bool is_shared = false;
    for (const Origin& origin : trace.is_received ? std::set<Origin>() : trace.origins) {
      is_shared = is_shared || setting_.origins.runs_of(instance_, origin).is_concurrent;
      if (setting_.role_map.roles_of(origin.sites.front().instance) == 0 &&
          has_other_sessions(setting_.operations, operation)) {
        sources_[peer].insert(origin.sites.front());
      }
    }
    if (trace.is_stale || sources_[peer].size() > 1 || !is_held_by_peer(operation, trace)) {
      return fmt::format("its channel may be another session's; a function for {} may tell",
                         setting_.contract.roles[peer].name);
    }
    if (sends) {
      return may_be_closed(operation, trace) ? "its channel may have been closed" : "";
    }
    return is_shared && !is_first ? may_cross : "";
  }

 private:
  bool is_held_by_peer(const Operation& operation, const Trace& trace) {
    const std::vector<const Operation*> ends = other_ends_of(setting_.operations, operation);
    return trace.is_received || ends.empty() || std::ranges::all_of(trace.origins, [&](const Origin& origin) {
             return origin.is_single || std::ranges::any_of(ends, [&](const Operation* end) {
                      return !end->is_reflected &&
                             setting_.origins.trace(*end, {}, {instance_}).origins.contains(origin);
                    });
           });
  }

  bool may_be_closed(const Operation& send, const Trace& trace) {
    const auto is_reused = [&](const Origin& origin) {
      return setting_.origins.runs_of(instance_, origin).is_repeated;
    };
    return std::ranges::any_of(setting_.operations.on(send.channels, Action::Close), [&](const Operation* close) {
      const role::Site site{close->instance, close->value};
      if (setting_.role_map.roles_of(*close) == 0 && order_.ends_process(site)) {
        return false;
      }
      return close->is_reflected || (setting_.role_map.roles_of(*close) & ~only(role_)) != 0 ||
             (setting_.role_map.is_run_by_others(*close) && !order_.follows(site, instance_.call)) ||
             setting_.origins.trace(*close, {}, {instance_}).origins != trace.origins ||
             (!trace.is_received && std::ranges::any_of(trace.origins, is_reused));
    });
  }

  const RoleSearch::Setting& setting_;
  role::Order& order_;
  Role role_;
  RoleCall instance_;
  std::map<Role, std::set<role::Site>> sources_;  // By peer: the instructions that give the instance its channels.
};

}  // namespace

Pairing::Pairing(const RoleSearch::Setting& setting, std::vector<RoleSearch::Outcome>& outcomes)
    : setting_(setting),
      contract_(setting.contract),
      outcomes_(outcomes),
      order_(setting.operations),
      partners_(outcomes.size()) {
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
      const auto meets = [&](End other) { return overlap(channels, other->second.channels); };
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
  check_rings();
  for (Role role = 0; role < outcomes_.size(); ++role) {
    for (const RoleCall& instance : outcomes_[role].violations.empty() ? instances_of(role) : std::vector<RoleCall>()) {
      check_unbound_peers(role, instance);
    }
  }
}

std::vector<RoleCall> Pairing::instances_of(Role role) const {
  std::vector<RoleCall> instances;
  for (const role::InstanceId root : setting_.role_map.roots()[role]) {
    std::ranges::copy(setting_.origins.calls_of(root), std::back_inserter(instances));
  }
  return instances;
}

// One for each case that can take the step. None if the code is another instance's.
std::vector<Pairing::Trace> Pairing::traces_of(End end, const InstancePair& pair, Role role) {
  if (end->first.root != pair.of(role).root) {
    return {};
  }
  const std::vector instances{pair.of(role), pair.of(role == pair.first ? pair.second : pair.first)};
  const auto [known, added] = traces_.try_emplace({end, instances});
  for (const role::Operation* operation : end->second.operations) {
    if (added) {
      known->second.push_back(setting_.origins.trace(*operation, end->first.calls, instances));
    }
  }
  return known->second;
}

// Of the channels that the role's instance has with the other role. `only_given` leaves out those from messages.
std::set<Origin> Pairing::origins_of(const InstancePair& pair, Role role, bool only_given) {
  std::set<Origin> origins;
  for (const Exchange& exchange : exchanges_) {
    for (const End end : !pair.has(exchange)     ? std::vector<End>()
                         : role == exchange.from ? exchange.sends
                                                 : exchange.receipts) {
      for (const Trace& trace : traces_of(end, pair, role)) {
        if (!only_given || !trace.is_received) {
          origins.insert(trace.origins.begin(), trace.origins.end());
        }
      }
    }
  }
  return origins;
}

// Of all the role's instances that have this channel.
role::Runs Pairing::runs_of(const InstancePair& pair, Role role, const Origin& origin) {
  role::Runs all;
  std::size_t instances = 0;
  for (const RoleCall& instance : instances_of(role)) {
    InstancePair other = pair;
    other.instances[role == pair.first ? 0 : 1] = instance;
    const bool is_own =
        origin.is_fresh && (setting_.role_map.roles_of(origin.sites.front().instance) & only(role)) != 0;
    // What is read from a variable or a list may be any instance's channel.
    const auto may_be_it = [&](const Origin& each) {
      return each == origin || (!each.is_single && !origin.is_single && !setting_.origins.is_make(origin));
    };
    if (!is_own && std::ranges::any_of(origins_of(other, role, true), may_be_it)) {
      const role::Runs runs = setting_.origins.runs_of(instance, origin);
      all.is_started = all.is_started || runs.is_started;
      all.is_repeated = ++instances > 1 || runs.is_repeated;
      all.is_concurrent = all.is_concurrent || runs.is_concurrent || (instances > 1 && all.is_started);
    }
  }
  return all;
}

// Two instances that have one channel in common are in one session, and must agree on every other.
void Pairing::check_roles(Role first, Role second) {
  std::set<std::pair<Role, RoleCall>> paired;
  for (const RoleCall& one : instances_of(first)) {
    for (const RoleCall& other : instances_of(second)) {
      const InstancePair pair{first, second, {one, other}};
      const std::set<Origin> own = origins_of(pair, first, true);
      const std::set<Origin> others = origins_of(pair, second, true);
      if (!overlap(own, others)) {
        continue;
      }
      paired.insert({{first, one}, {second, other}});
      partners_[first] |= only(second);
      partners_[second] |= only(first);
      for (const Exchange& exchange : exchanges_) {
        if (pair.has(exchange)) {
          check_channels(pair, exchange);
          check_sharing(pair, exchange);
        }
      }
    }
  }
  // A sender with no such partner may be in a session with any instance.
  for (const Exchange& exchange : exchanges_) {
    if (!InstancePair{first, second}.has(exchange)) {
      continue;
    }
    for (const RoleCall& sender : instances_of(exchange.from)) {
      for (const RoleCall& receiver :
           paired.contains({exchange.from, sender}) ? std::vector<RoleCall>() : instances_of(exchange.to)) {
        check_channels({exchange.from, exchange.to, {sender, receiver}}, exchange);
      }
    }
  }
}

void Pairing::check_channels(const InstancePair& pair, const Exchange& exchange) {
  for (const End send : exchange.sends) {
    for (const Trace& sent : traces_of(send, pair, exchange.from)) {
      check_route(pair.of(exchange.from), exchange.from, send, sent);
      for (const End receipt : exchange.receipts) {
        const std::vector<Trace> cases = traces_of(receipt, pair, exchange.to);
        for (const Trace& each : cases) {
          check_route(pair.of(exchange.to), exchange.to, receipt, each);
        }
        const auto is_awaited = [&](const Origin& origin) {
          // What a role reads for itself may be another value each time.
          const bool is_in_role = !origin.is_single && setting_.role_map.roles_of(origin.sites.front().instance) != 0;
          return std::ranges::any_of(cases, [&](const Trace& each) {
            return !each.is_stale && each.origins == std::set{origin} &&
                   (each.is_received == sent.is_received || each.routes == sent.routes) &&
                   (!is_in_role || each.is_received || each.is_given || sent.is_received || sent.is_given);
          });
        };
        if (!cases.empty() &&
            (sent.is_stale || sent.origins.empty() || !std::ranges::all_of(sent.origins, is_awaited))) {
          doubt(exchange.from, send,
                fmt::format("its channel may be another session's, or another than {} waits on at {}",
                            contract_.roles[exchange.to].name, brief(setting_.operations, *receipt->first.operation)));
        }
      }
      check_closes(pair, exchange, send);
    }
  }
}

void Pairing::check_route(const RoleCall& instance, Role role, End end, const Trace& trace) {
  if (trace.is_received) {
    return;
  }
  std::set<std::vector<role::Site>>& routes = routes_[instance];
  routes.insert(trace.routes.begin(), trace.routes.end());
  if (routes.size() > 1) {
    doubt(role, end, "its channels reach it by different ways, so this one may be another session's");
  }
}

// Any instance may take a message that opens its session. A later one must be for it alone.
void Pairing::check_sharing(const InstancePair& pair, const Exchange& exchange) {
  const auto is_shared = [&](Role role, const std::set<Origin>& origins) {
    return std::ranges::any_of(origins, [&](const Origin& each) { return runs_of(pair, role, each).is_concurrent; });
  };
  const std::set<Origin> all = origins_of(pair, exchange.to);
  const bool senders_share = is_shared(exchange.from, all);
  const bool receivers_share = is_shared(exchange.to, all);
  // With no buffer, one instance of the other role lets only one of them be in a session at a time.
  if ((!senders_share && !receivers_share) ||
      (senders_share != receivers_share && contract_.roles.size() == 2 && setting_.is_unbuffered &&
       std::ranges::all_of(all, &Origin::is_single))) {
    return;
  }
  shared_.insert(&exchange);
  const bool is_sent_to_given = std::ranges::any_of(exchange.sends, [&](End send) {
    return !std::ranges::all_of(traces_of(send, pair, exchange.from), &Trace::is_received);
  });
  for (const End receipt : exchange.receipts) {
    for (const Trace& trace : traces_of(receipt, pair, exchange.to)) {
      if (!receipt->second.is_first && !trace.is_received &&
          (is_sent_to_given || is_shared(exchange.to, trace.origins))) {
        doubt(exchange.to, receipt, may_cross);
      }
    }
  }
}

// A message that may join any two instances must not join those that other roles' channels tie to particular ones.
void Pairing::check_rings() {
  for (const Exchange* exchange : shared_) {
    RoleSet reached = partners_[exchange->from] & ~only(exchange->to);
    for (RoleSet before = 0; std::exchange(before, reached) != reached;) {
      for (Role role = 0; role < partners_.size(); ++role) {
        reached |= (reached & only(role)) != 0 ? partners_[role] & ~only(exchange->from) : 0;
      }
    }
    if ((reached & only(exchange->to)) != 0 && !exchange->receipts.empty()) {
      doubt(exchange->to, exchange->receipts.front(), may_cross);
    }
  }
}

// Nothing orders the close of another session's channel after that session's messages.
bool Pairing::is_of_session(const role::Operation& close, const InstancePair& pair) {
  if (close.is_reflected) {
    return false;
  }
  std::set<Origin> own = origins_of(pair, pair.first);
  own.merge(origins_of(pair, pair.second));
  const Trace trace = setting_.origins.trace(close, {}, pair.instances);
  const bool is_by_pair = std::ranges::any_of(pair.instances, [&](const RoleCall& instance) {
    return setting_.operations.called_from(instance.root, setting_.role_map.roots_but(instance.root))
        .contains(close.instance);
  });
  const bool is_by_role = setting_.role_map.roles_of(close) != 0;
  const auto is_make = [&](const Origin& origin) { return setting_.origins.is_make(origin); };
  // These instances may close only their own channels, and other instances only others.
  const auto is_known = [&](const Origin& origin) {
    return own.contains(origin) ? is_by_pair || !is_by_role
                                : !is_by_pair && is_make(origin) && std::ranges::all_of(own, is_make);
  };
  const auto is_by_a_known_route = [&](const std::vector<role::Site>& route) {
    return trace.is_received || std::ranges::any_of(pair.instances, [&](const RoleCall& instance) {
             return routes_[instance].empty() || routes_[instance].contains(route);
           });
  };
  return !trace.is_stale && !trace.origins.empty() && std::ranges::all_of(trace.origins, is_known) &&
         std::ranges::all_of(trace.routes, is_by_a_known_route);
}

// The sender's own closes are followed in its search.
void Pairing::check_closes(const InstancePair& pair, const Exchange& exchange, End send) {
  const role::Operation& operation = *send->first.operation;
  for (const role::Operation* close : setting_.operations.on(operation.channels, Action::Close)) {
    const RoleSet closers = setting_.role_map.roles_of(*close);
    const auto is_early = [&](std::uint32_t state) { return may_yet(contract_, state, false, only(exchange.from)); };
    const role::Site site{close->instance, close->value};
    if (closers == 0 && order_.ends_process(site)) {
      continue;
    }
    const auto precedes = [&](const RoleCall& instance) { return order_.follows(site, instance.call); };
    bool is_safe = (closers & ~only(exchange.from) & ~only(exchange.to)) == 0 &&
                   std::ranges::none_of(outcomes_[exchange.to].closes[close], is_early) &&
                   (!setting_.role_map.is_run_by_others(*close) || std::ranges::any_of(pair.instances, precedes)) &&
                   is_of_session(*close, pair);
    for (const Trace& trace : traces_of(send, pair, exchange.from)) {
      for (const Origin& origin : trace.origins) {
        is_safe = is_safe && !runs_of(pair, trace.is_received ? exchange.to : exchange.from, origin).is_repeated;
      }
    }
    if (!is_safe) {
      doubt(exchange.from, send,
            fmt::format("its channel may have been closed, at {}", brief(setting_.operations, *close)));
    }
  }
}

void Pairing::check_unbound_peers(Role role, const RoleCall& instance) {
  UnboundPeers peers(setting_, order_, role, instance);
  for (const Exchange& exchange : exchanges_) {
    const bool sends = exchange.from == role;
    const Role peer = sends ? exchange.to : exchange.from;
    if ((!sends && exchange.to != role) || contract_.is_bound(peer)) {
      continue;
    }
    for (const End end : sends ? exchange.sends : exchange.receipts) {
      for (const role::Operation* each :
           end->first.root == instance.root ? end->second.operations : std::set<const role::Operation*>()) {
        const Trace trace = setting_.origins.trace(*each, end->first.calls, {instance});
        check_route(instance, role, end, trace);
        doubt(role, end, peers.doubt_about(*each, trace, peer, sends, end->second.is_first));
      }
    }
  }
}

void Pairing::doubt(Role role, End end, const std::string& why) {
  if (outcomes_[role].doubt.empty() && !why.empty()) {
    outcomes_[role].doubt = fmt::format("at {}, {}", brief(end->second.if_unmet.finding.site), why);
  }
}

}  // namespace chanwatch::protocol
