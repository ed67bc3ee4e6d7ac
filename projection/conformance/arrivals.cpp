#include "projection/conformance/arrivals.hpp"

#include <algorithm>

#include "projection/conformance/contract.hpp"

namespace chanwatch::protocol {
namespace {

constexpr std::size_t most_work = 5'000'000;

}  // namespace

Arrivals::Arrivals(const Protocol& protocol, Role role, bool is_unbuffered)
    : protocol_(protocol),
      role_(role),
      is_unbuffered_(is_unbuffered),
      effort_(protocol.name.place, "verify code against", most_work),
      pairs_{{0, 0}} {
  for (std::vector<std::pair<State, State>> work{{0, 0}}; !work.empty();) {
    const auto [local, global] = work.back();
    work.pop_back();
    const std::vector<Transition>& own = protocol.locals[role].states[local].transitions;
    for (const Transition& each : protocol.global.states[global].transitions) {
      effort_.spend();
      const auto step = std::ranges::find_if(own, [&](const Exchange& mine) { return mine == each; });
      if (const std::pair next(step == own.end() ? local : step->next, each.next); pairs_.insert(next).second) {
        work.push_back(next);
      }
    }
  }
}

// Follows the protocol on with the role held still, and with it every role that comes to wait for a held one.
const std::set<Arrival>& Arrivals::in(State local) {
  const auto [known, added] = known_.try_emplace(local);
  using Configuration = std::tuple<State, RoleSet, std::optional<Exchange>>;
  std::set<Configuration> seen;
  for (auto pair = pairs_.lower_bound({local, 0}); added && pair != pairs_.end() && pair->first == local; ++pair) {
    seen.emplace(pair->second, only(role_), std::nullopt);
  }
  for (std::vector<Configuration> work(seen.begin(), seen.end()); !work.empty();) {
    const auto [global, held, first] = work.back();
    work.pop_back();
    for (const Transition& each : protocol_.global.states[global].transitions) {
      effort_.spend();
      const bool is_sent = (held & only(each.from)) == 0;
      const bool arrives = is_sent && each.to == role_ && each.verb != Verb::Disconnect;
      if (arrives) {
        known->second.insert({each, first});
      }
      const bool holds_sender = is_unbuffered_ && (held & only(each.to)) != 0;
      const RoleSet more = each.verb == Verb::Disconnect ? 0
                           : !is_sent                    ? only(each.to)
                           : holds_sender                ? only(each.from)
                                                         : 0;
      const Configuration next(each.next, held | more,
                               first || each.to != role_ ? first : std::optional<Exchange>(each));
      if (seen.insert(next).second) {
        work.push_back(next);
      }
    }
  }
  return known->second;
}

}  // namespace chanwatch::protocol
