#include "projection/conformance/session_graph.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <bit>

#include "base/graph_search.hpp"
#include "projection/conformance/contract.hpp"
#include "projection/scribble/project.hpp"

namespace chanwatch::protocol {
namespace {

using role::Move;
using role::NodeId;
using role::receives;

constexpr std::size_t most_graph_states = 5'000;
constexpr std::size_t most_nodes = 200'000;

bool sends(const Move& move) { return move.kind == Move::Kind::Send || move.kind == Move::Kind::Close; }

std::string where(const Move& move) { return brief(move.position); }

class SessionGraphBuilder {
 public:
  SessionGraphBuilder(role::Operations& operations, const Participants& participants, Schedule schedule)
      : participants_(participants), schedule_(schedule) {
    graph_.protocol.name.place.source = make_source("the program's protocol", "");
    Configuration start;
    for (const Participants::Member& member : participants.members()) {
      graph_.protocol.roles.push_back(member.name);
      behaviours_.emplace_back(operations, member.root,
                               role::Interest{std::bind_front(&Participants::matters, &participants),
                                              participants.role_map().roots_but(member.root), schedule.largest_count});
      start.push_back(settled(start.size(), {0}));
    }
    configurations_.number_of(std::move(start));
  }

  SessionGraph build() && {
    Machine machine;
    while (machine.states.size() < configurations_.size()) {
      machine.states.push_back(
          machine.states.size() < most_graph_states ? expand(configurations_[machine.states.size()]) : Machine::Node{});
    }
    if (machine.states.size() > most_graph_states) {
      note_obstacle(fmt::format("its graph has more than {} states", most_graph_states));
    }
    if (machine.states.front().transitions.empty()) {
      note_obstacle("its roles exchange no message");
    }
    Effort effort(graph_.protocol.name.place, "minimise", 100 * most_nodes);
    graph_.protocol.global = minimised(std::move(machine), effort);
    return std::move(graph_);
  }

 private:
  using Nodes = std::set<NodeId>;            // Those that a role may be at, with a move that others can see.
  using Configuration = std::vector<Nodes>;  // By role.
  struct Offer {
    const Move* move = nullptr;
    std::vector<NodeId> sender;  // Where each goes on.
    std::vector<NodeId> receiver;
  };
  using Offers = std::map<Exchange, Offer>;

  void note_obstacle(std::string why) { graph_.obstacle = graph_.obstacle.empty() ? std::move(why) : graph_.obstacle; }
  const std::string& name(Role role) const { return graph_.protocol.roles[role]; }

  Nodes settled(Role role, std::vector<NodeId> work) {
    Nodes found;
    for (Nodes seen(work.begin(), work.end()); !work.empty() && behaviours_[role].size() < most_nodes;) {
      const NodeId node = work.back();
      work.pop_back();
      for (const Move& move : behaviours_[role][node].moves) {
        const bool is_unseen = move.kind == Move::Kind::Closed &&
                               participants_.role_map().doing(Action::Close, *move.operation).roles == 0;
        if (move.kind == Move::Kind::Unknown) {
          note_obstacle(fmt::format("{} cannot be followed past {}, as {}", name(role), where(move), move.note));
        } else if (move.kind != Move::Kind::Silent && move.kind != Move::Kind::Choice && !is_unseen) {
          found.insert(node);
        } else if (seen.insert(move.next).second) {
          work.push_back(move.next);
        }
      }
    }
    if (!work.empty()) {
      note_obstacle(name(role) + " has too many states");
    }
    return found;
  }

  std::vector<const Move*> moves_of(Role role, const Configuration& configuration) {
    std::vector<const Move*> moves;
    for (const NodeId node : configuration[role]) {
      std::ranges::transform(behaviours_[role][node].moves, std::back_inserter(moves),
                             [](const Move& move) { return &move; });
    }
    return moves;
  }

  std::uint32_t message_of(const Move& move) {
    const Participants::Naming naming = participants_.name(move);
    Protocol& protocol = graph_.protocol;
    if (!naming.go_name.empty()) {
      graph_.labels.insert(naming.label + "=" + naming.go_name);
    }
    const auto known = std::ranges::find(protocol.messages, naming.label, &Message::label);
    if (known != protocol.messages.end()) {
      return known - protocol.messages.begin();
    }
    protocol.messages.push_back({naming.label});
    if (!naming.payload.empty()) {
      protocol.messages.back().payload = {{"", static_cast<std::uint32_t>(protocol.types.size())}};
      protocol.types.push_back({naming.payload});
    }
    return protocol.messages.size() - 1;
  }

  bool meets(const Move& sending, const Move& receiving) const {
    const bool is_error = participants_.carries_errors(*sending.operation);
    const std::vector<role::Channel>& channels = receiving.operation->channels;
    return (sending.kind == Move::Kind::Close) == (receiving.kind == Move::Kind::Closed) &&
           (sending.type == receiving.type || is_error) &&
           std::ranges::find_first_of(channels, sending.operation->channels) != channels.end();
  }

  // What the role may send, each with whoever is ready to receive it.
  Offers offers_of(Role role, const Configuration& configuration) {
    Offers offers;
    for (const Move* move : moves_of(role, configuration)) {
      if (!sends(*move) || (move->is_guess && !participants_.carries_errors(*move->operation))) {
        continue;
      }
      const RoleSet readers = participants_.role_map().doing(Action::Receive, *move->operation).roles & ~only(role);
      if (std::popcount(readers) > 1) {
        note_obstacle(fmt::format("what {} sends at {} may go to any of several roles", name(role), where(*move)));
      }
      for (Role peer = 0; peer < configuration.size(); ++peer) {
        if ((readers & only(peer)) == 0) {
          continue;
        }
        Offer& offer = offers[{Verb::Send, role, peer, message_of(*move)}];
        offer.move = move;
        offer.sender.push_back(move->next);
        for (const Move* other : moves_of(peer, configuration)) {
          if (receives(*other) && meets(*move, *other)) {
            message_of(*other);
            offer.receiver.push_back(other->next);
          }
        }
      }
    }
    return offers;
  }

  const Move* first_move(Role role, const Configuration& configuration, bool (*wanted)(const Move&)) {
    const std::vector<const Move*> moves = moves_of(role, configuration);
    const auto found = std::ranges::find_if(moves, [&](const Move* move) { return wanted(*move); });
    return found == moves.end() ? nullptr : *found;
  }
  const Move* return_of(Role role, const Configuration& configuration) {
    return first_move(role, configuration, [](const Move& move) { return move.kind == Move::Kind::Return; });
  }

  Machine::Node end_at(const Configuration& configuration) {
    bool is_clean = true;
    for (bool (*waits)(const Move&) : {sends, receives}) {
      for (Role role = 0; role < configuration.size(); ++role) {
        if (const Move* move = first_move(role, configuration, waits);
            move != nullptr && return_of(role, configuration) == nullptr) {
          note_obstacle(waits == sends
                            ? fmt::format("{} sends at {} when nobody is ready to receive, so it needs a buffer or "
                                          "waits for ever",
                                          name(role), where(*move))
                            : fmt::format("{} is left waiting at {}: nothing tells it that the session is over",
                                          name(role), where(*move)));
          is_clean = false;
        }
      }
    }
    return {.may_end = is_clean};
  }

  // A sender whose every offer is taken goes first. A choice needs that, and other senders lose nothing by waiting.
  Machine::Node expand(const Configuration& configuration) {
    Offers chosen;
    std::size_t fewest_refused = SIZE_MAX;
    for (Role index = 0; index < configuration.size(); ++index) {
      Offers offers =
          offers_of(schedule_.prefers_later_roles ? configuration.size() - 1 - index : index, configuration);
      const std::size_t refused =
          std::ranges::count_if(offers, [](const auto& each) { return each.second.receiver.empty(); });
      if (refused < offers.size() && refused < fewest_refused) {
        fewest_refused = refused;
        chosen = std::move(offers);
      }
    }
    if (chosen.empty()) {
      return end_at(configuration);
    }
    Machine::Node node;
    for (auto& [exchange, offer] : chosen) {
      if (const Move* last = return_of(exchange.from, configuration)) {
        note_obstacle(fmt::format("{} may send at {} or end at {}, and no message tells {} which", name(exchange.from),
                                  where(*offer.move), where(*last), name(exchange.to)));
        node.may_end = true;
      }
      if (offer.receiver.empty()) {
        note_obstacle(fmt::format("{} may send at {} when {} is not ready for that", name(exchange.from),
                                  where(*offer.move), name(exchange.to)));
        continue;
      }
      Configuration next = configuration;
      next[exchange.from] = settled(exchange.from, std::move(offer.sender));
      next[exchange.to] = settled(exchange.to, std::move(offer.receiver));
      node.transitions.push_back({exchange, configurations_.number_of(std::move(next)), graph_.protocol.name.place});
    }
    return node;
  }

  const Participants& participants_;
  Schedule schedule_;
  std::deque<role::Behaviour> behaviours_;
  Numbering<Configuration> configurations_;
  SessionGraph graph_;
};

}  // namespace

SessionGraph session_graph_of(role::Operations& operations, const Participants& participants, Schedule schedule) {
  return SessionGraphBuilder(operations, participants, schedule).build();
}

}  // namespace chanwatch::protocol
