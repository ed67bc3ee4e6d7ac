#include "projection/conformance/compose.hpp"

#include <absl/container/node_hash_set.h>
#include <fmt/format.h>

#include <algorithm>

namespace chanwatch::protocol {
namespace {

constexpr std::size_t most_words = 32 << 20;

struct Configuration {
  std::vector<State> at;
  std::vector<std::uint64_t> connected;  // By role: the peers, as it sees them.
  // By channel, then oldest first. One past the capacity is in the hands of its blocked sender.
  std::vector<const Transition*> queued;

  bool operator==(const Configuration&) const = default;
  template <typename Hash>
  friend Hash AbslHashValue(Hash hash, const Configuration& of) {
    return Hash::combine(std::move(hash), of.at, of.connected, of.queued);
  }
};

struct RoleStep {
  Role role = 0;
  const Transition* transition = nullptr;
};

std::pair<Role, Role> channel_of(const Transition* transition) { return {transition->from, transition->to}; }

class Composer {
 public:
  Composer(const Protocol& protocol, std::size_t capacity) : protocol_(protocol), capacity_(capacity) {}

  Composition explore(std::size_t most_states) && {
    const std::size_t roles = protocol_.roles.size();
    add({std::vector<State>(roles), std::vector<std::uint64_t>(roles, protocol_.is_explicit ? 0 : ~std::uint64_t{0})},
        0, {});
    for (std::size_t index = 0; index < visits_.size(); ++index) {
      const Configuration& now = *visits_[index].configuration;
      const std::vector<RoleStep> moves = moves_of(now);
      if (std::optional<Remark> fault = fault_in(now, moves)) {
        return {visits_.size(), true, run_to(index, std::move(*fault))};
      }
      for (const RoleStep& move : moves) {
        if (visits_.size() > most_states || words_ > most_words) {
          return {visits_.size(), false};
        }
        add(after(now, move), index, move);
      }
    }
    return {visits_.size()};
  }

 private:
  struct Visit {
    const Configuration* configuration;
    std::size_t parent;
    RoleStep move;
  };

  void add(Configuration configuration, std::size_t parent, RoleStep move) {
    words_ += 2 * configuration.at.size() + configuration.queued.size();
    if (const auto [stored, added] = seen_.insert(std::move(configuration)); added) {
      visits_.push_back({&*stored, parent, move});
    }
  }

  const Machine::Node& node_of(const Configuration& now, Role role) const {
    return protocol_.locals[role].states[now.at[role]];
  }

  static auto queue_of(const Configuration& now, const Transition& transition) {
    return std::ranges::equal_range(now.queued, channel_of(&transition), {}, channel_of);
  }

  const Transition* blocked_send(const Configuration& now, Role role) const {
    for (const Transition* sent : now.queued) {
      if (sent->from == role && (sent->verb == Verb::Connect || queue_of(now, *sent).size() > capacity_)) {
        return queue_of(now, *sent).back();
      }
    }
    return nullptr;
  }

  // If nothing that the others do can change a role's moves, taking only those loses no fault. No cycle consists of
  // such steps alone, as a receive shortens a queue and a send must lead to a higher state.
  std::vector<RoleStep> moves_of(const Configuration& now) const {
    std::vector<RoleStep> all;
    for (Role role = 0; role < now.at.size(); ++role) {
      const std::vector<Transition>& transitions = node_of(now, role).transitions;
      if (transitions.empty() || blocked_send(now, role) != nullptr) {
        continue;
      }
      std::vector<RoleStep> own;
      bool receives_from_one = true;
      bool sends_onwards = true;
      for (const Transition& transition : transitions) {
        const bool begins = transition.is_begun_by(role);
        const auto queue = queue_of(now, transition);
        if (begins || (!queue.empty() && static_cast<const Exchange&>(*queue.front()) == transition)) {
          own.push_back({role, &transition});
        }
        receives_from_one = receives_from_one && !begins && transition.from == transitions.front().from;
        sends_onwards = sends_onwards && begins && transition.next > now.at[role];
      }
      if (!own.empty() && (receives_from_one || sends_onwards)) {
        return own;
      }
      all.insert(all.end(), own.begin(), own.end());
    }
    return all;
  }

  static Configuration after(Configuration now, const RoleStep& move) {
    const Transition& transition = *move.transition;
    now.at[move.role] = transition.next;
    if (transition.verb != Verb::Send) {
      now.connected[move.role] ^= std::uint64_t{1} << transition.peer_of(move.role);
    }
    if (transition.verb != Verb::Disconnect && transition.from == move.role) {
      now.queued.insert(queue_of(now, transition).end(), &transition);
    } else if (transition.verb != Verb::Disconnect) {
      now.queued.erase(queue_of(now, transition).begin());
    }
    return now;
  }

  std::string name_of(const Transition& sent) const {
    return sent.verb == Verb::Connect ? "a connection" : protocol_.text_of(protocol_.messages[sent.message]);
  }

  std::optional<Remark> connection_fault(const Configuration& now, const RoleStep& move) const {
    const Transition& transition = *move.transition;
    const bool connected = (now.connected[move.role] >> transition.peer_of(move.role) & 1) != 0;
    if (connected != (transition.verb == Verb::Connect)) {
      return std::nullopt;
    }
    return Remark{transition.place,
                  fmt::format("{} {}, but they are {} connected", protocol_.roles[move.role],
                              protocol_.text_of(transition, move.role), connected ? "already" : "not")};
  }

  // A role that listens to one channel alone never gets past a message that it does not expect.
  std::optional<Remark> reception_fault(const Configuration& now, const Transition& oldest) const {
    const std::vector<Transition>& transitions = node_of(now, oldest.to).transitions;
    if (std::ranges::any_of(transitions, [&](const Transition& each) {
          return channel_of(&each) != channel_of(&oldest) || each.verb == Verb::Disconnect ||
                 static_cast<const Exchange&>(each) == oldest;
        })) {
      return std::nullopt;
    }
    std::vector<std::string> expected;
    std::ranges::transform(transitions, std::back_inserter(expected),
                           [&](const Transition& each) { return name_of(each); });
    const std::string& receiver = protocol_.roles[oldest.to];
    const std::string& sender = protocol_.roles[oldest.from];
    return Remark{oldest.place, expected.empty() ? fmt::format("{} has ended, and never receives {} from {}", receiver,
                                                               name_of(oldest), sender)
                                                 : fmt::format("{} expects {} from {}, and gets {}", receiver,
                                                               fmt::join(expected, " or "), sender, name_of(oldest))};
  }

  std::optional<Remark> standstill(const Configuration& now) const {
    std::vector<std::string> waits;
    const Transition* first = nullptr;
    for (Role role = 0; role < now.at.size(); ++role) {
      const Machine::Node& node = node_of(now, role);
      const Transition* sent = blocked_send(now, role);
      const bool rests = node.may_end && std::ranges::all_of(node.transitions, [](const Transition& each) {
                           return each.verb == Verb::Connect;
                         });
      if (sent != nullptr || !rests) {
        const Transition& awaited = sent != nullptr ? *sent : node.transitions.front();
        first = first == nullptr ? &awaited : first;
        waits.push_back(fmt::format("{} waits for ever to {} {}", protocol_.roles[role],
                                    sent != nullptr ? "send to" : "receive from",
                                    protocol_.roles[awaited.peer_of(role)]));
      }
    }
    if (first == nullptr && !now.queued.empty()) {
      first = now.queued.front();
      waits.push_back(fmt::format("{} never receives {}", protocol_.roles[first->to], name_of(*first)));
    }
    return first == nullptr ? std::nullopt
                            : std::optional(Remark{first->place, fmt::to_string(fmt::join(waits, ", and "))});
  }

  std::optional<Remark> fault_in(const Configuration& now, const std::vector<RoleStep>& moves) const {
    std::optional<Remark> fault;
    for (const Transition* sent : now.queued) {
      fault = fault ? fault : reception_fault(now, *queue_of(now, *sent).front());
    }
    for (const RoleStep& move : moves) {
      fault = fault ? fault : connection_fault(now, move);
    }
    return fault || !moves.empty() ? fault : standstill(now);
  }

  std::vector<Remark> run_to(std::size_t index, Remark fault) const {
    std::vector<Remark> run{std::move(fault)};
    for (; index > 0; index = visits_[index].parent) {
      const auto& [role, transition] = visits_[index].move;
      run.push_back({transition->place, protocol_.roles[role] + " " + protocol_.text_of(*transition, role)});
    }
    std::ranges::reverse(run);
    return run;
  }

  const Protocol& protocol_;
  std::size_t capacity_;
  absl::node_hash_set<Configuration> seen_;
  std::vector<Visit> visits_;
  std::size_t words_ = 0;
};

}  // namespace

Composition compose(const Protocol& protocol, std::size_t capacity, std::size_t most_states) {
  return Composer(protocol, capacity).explore(most_states);
}

}  // namespace chanwatch::protocol
