#include "projection/conformance/arrivals.hpp"

#include <algorithm>

#include "base/graph_search.hpp"
#include "projection/conformance/contract.hpp"

namespace chanwatch::protocol {
namespace {

constexpr std::size_t most_work = 5'000'000;

}  // namespace

Arrivals::Arrivals(const Protocol& protocol, Role role, bool is_unbuffered)
    : protocol_(protocol),
      role_(role),
      is_unbuffered_(is_unbuffered),
      effort_(protocol.name.place, "verify code against", most_work) {
  pairs_ = reachable_from(std::vector{std::pair<State, State>(0, 0)}, [&](std::pair<State, State> pair, auto& work) {
    const auto [local, global] = pair;
    const std::vector<Transition>& own = protocol.locals[role].states[local].transitions;
    for (const Transition& each : protocol.global.states[global].transitions) {
      effort_.spend();
      const auto step = std::ranges::find_if(own, [&](const Exchange& mine) { return mine == each; });
      work.emplace_back(step == own.end() ? local : step->next, each.next);
    }
  });
}

// Follows the protocol on with the role held still, and with it every role that comes to wait for a held one.
const std::set<Arrival>& Arrivals::in(State local) {
  const auto [known, added] = known_.try_emplace(local);
  using Configuration = std::tuple<State, RoleSet, std::optional<Exchange>>;
  std::vector<Configuration> starts;
  for (auto pair = pairs_.lower_bound({local, 0}); added && pair != pairs_.end() && pair->first == local; ++pair) {
    starts.emplace_back(pair->second, only(role_), std::nullopt);
  }
  std::set<Arrival>& found = known->second;
  reachable_from(std::move(starts), [&](const Configuration& configuration, auto& work) {
    const auto& [global, held, first] = configuration;
    for (const Transition& each : protocol_.global.states[global].transitions) {
      effort_.spend();
      const bool is_sent = (held & only(each.from)) == 0;
      const bool arrives = is_sent && each.to == role_ && each.verb != Verb::Disconnect;
      if (arrives) {
        found.insert({each, first});
      }
      const bool holds_sender = is_unbuffered_ && (held & only(each.to)) != 0;
      const RoleSet more = each.verb == Verb::Disconnect ? 0
                           : !is_sent                    ? only(each.to)
                           : holds_sender                ? only(each.from)
                                                         : 0;
      work.emplace_back(each.next, held | more, first || each.to != role_ ? first : std::optional<Exchange>(each));
    }
  });
  return found;
}

}  // namespace chanwatch::protocol
