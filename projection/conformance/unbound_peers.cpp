#include "projection/conformance/unbound_peers.hpp"

#include <fmt/core.h>

#include <algorithm>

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

std::string UnboundPeers::doubt_about(const Operation& operation, const Trace& trace, Role peer, bool sends,
                                      bool is_first) {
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

bool UnboundPeers::is_held_by_peer(const Operation& operation, const Trace& trace) {
  const std::vector<const Operation*> ends = other_ends_of(setting_.operations, operation);
  return trace.is_received || ends.empty() || std::ranges::all_of(trace.origins, [&](const Origin& origin) {
           return origin.is_single || std::ranges::any_of(ends, [&](const Operation* end) {
                    return !end->is_reflected && setting_.origins.trace(*end, {}, {instance_}).origins.contains(origin);
                  });
         });
}

bool UnboundPeers::may_be_closed(const Operation& send, const Trace& trace) {
  const auto is_reused = [&](const Origin& origin) { return setting_.origins.runs_of(instance_, origin).is_repeated; };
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

}  // namespace chanwatch::protocol
