// A peer with no function is whatever code has the other ends of a role's channels.
#include <fmt/core.h>

#include <algorithm>

#include "projection/conformance/pairing.hpp"

namespace chanwatch::protocol {

using Origin = role::Origin;
using role::Operation;

namespace {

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

}  // namespace

void Pairing::check_uncast(Role role, const Play& play) {
  std::map<Role, std::set<role::Site>> sources;  // By peer: the instructions that give the play its channels.
  for (const Exchange& exchange : exchanges_) {
    const bool sends = exchange.from == role;
    const Role peer = sends ? exchange.to : exchange.from;
    if ((!sends && exchange.to != role) || (contract_.cast() & only(peer)) != 0) {
      continue;
    }
    for (const End end : sends ? exchange.sends : exchange.receipts) {
      for (const Operation* each :
           end->first.root == play.root ? end->second.operations : std::set<const Operation*>()) {
        const Operation& operation = *each;
        const Trace trace = setting_.origins.trace(operation, end->first.calls, {play});
        check_route(play, role, end, trace);
        bool is_shared = false;
        for (const Origin& origin : trace.is_received ? std::set<Origin>() : trace.origins) {
          is_shared = is_shared || setting_.origins.runs_of(play, origin).is_concurrent;
          if (setting_.role_map.roles_of(origin.sites.front().instance) == 0 &&
              has_other_sessions(setting_.operations, operation)) {
            sources[peer].insert(origin.sites.front());
          }
        }
        if (trace.is_stale || sources[peer].size() > 1 || !is_held_by_peer(operation, trace, play)) {
          doubt(role, end,
                fmt::format("its channel may be another session's; a function for {} may tell",
                            contract_.roles[peer].name));
        } else if (sends && may_be_closed(operation, trace, role, play)) {
          doubt(role, end, "its channel may have been closed");
        } else if (!sends && is_shared && !end->second.is_first) {
          doubt(role, end, may_cross);
        }
      }
    }
  }
}

bool Pairing::is_held_by_peer(const Operation& operation, const Trace& trace, const Play& play) {
  const std::vector<const Operation*> ends = other_ends_of(setting_.operations, operation);
  return trace.is_received || ends.empty() || std::ranges::all_of(trace.origins, [&](const Origin& origin) {
           return origin.is_single || std::ranges::any_of(ends, [&](const Operation* end) {
                    return !end->is_reflected && setting_.origins.trace(*end, {}, {play}).origins.contains(origin);
                  });
         });
}

bool Pairing::may_be_closed(const Operation& send, const Trace& trace, Role role, const Play& play) {
  const auto is_reused = [&](const Origin& origin) { return setting_.origins.runs_of(play, origin).is_repeated; };
  return std::ranges::any_of(setting_.operations.on(send.channels, Action::Close), [&](const Operation* close) {
    const role::Site site{close->instance, close->value};
    if (setting_.role_map.roles_of(*close) == 0 && order_.ends_process(site)) {
      return false;
    }
    return close->is_reflected || (setting_.role_map.roles_of(*close) & ~only(role)) != 0 ||
           (setting_.role_map.is_run_by_others(*close) && !order_.follows(site, play.call)) ||
           setting_.origins.trace(*close, {}, {play}).origins != trace.origins ||
           (!trace.is_received && std::ranges::any_of(trace.origins, is_reused));
  });
}

}  // namespace chanwatch::protocol
