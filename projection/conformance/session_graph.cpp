#include "projection/conformance/session_graph.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <bit>

#include "projection/conformance/contract.hpp"
#include "projection/scribble/project.hpp"

namespace chanwatch::protocol {
namespace {

using role::Move;
using role::NodeId;
using role::receives;
using Kind = Move::Kind;

constexpr std::size_t most_states = 5'000;
constexpr std::size_t most_nodes = 200'000;

bool sends(const Move& move) { return move.kind == Kind::Send || move.kind == Kind::Close; }

std::string where(const Move& move) { return brief(move.position); }

class Weaver {
 public:
  Weaver(role::Operations& operations, const Company& company, Weaving weaving) : company_(company), weaving_(weaving) {
    graph_.protocol.name.place.source = make_source("the program's protocol", "");
    Moment start;
    for (const Company::Member& member : company.members()) {
      graph_.protocol.roles.push_back(member.name);
      behaviours_.emplace_back(operations, member.root,
                               role::Interest{std::bind_front(&Company::matters, &company),
                                              company.role_map().roots_but(member.root), weaving.largest_count});
      start.push_back(settled(start.size(), {0}));
    }
    number_of(std::move(start));
  }

  SessionGraph weave() && {
    Machine machine;
    while (machine.states.size() < moments_.size()) {
      machine.states.push_back(machine.states.size() < most_states ? expand(*moments_[machine.states.size()])
                                                                   : Machine::Node{});
    }
    if (machine.states.size() > most_states) {
      object(fmt::format("its graph has more than {} states", most_states));
    }
    if (machine.states.front().transitions.empty()) {
      object("its roles exchange no message");
    }
    Effort effort(graph_.protocol.name.place, "minimise", 100 * most_nodes);
    graph_.protocol.global = minimised(std::move(machine), effort);
    return std::move(graph_);
  }

 private:
  using Nodes = std::set<NodeId>;     // Those that a role may be at, with a move that others can see.
  using Moment = std::vector<Nodes>;  // By role.
  struct Offer {
    const Move* move = nullptr;
    std::vector<NodeId> sender;  // Where each goes on.
    std::vector<NodeId> receiver;
  };
  using Offers = std::map<Exchange, Offer>;

  void object(std::string why) { graph_.obstacle = graph_.obstacle.empty() ? std::move(why) : graph_.obstacle; }
  const std::string& name(Role role) const { return graph_.protocol.roles[role]; }

  State number_of(Moment moment) {
    const auto [known, added] = numbers_.try_emplace(std::move(moment), moments_.size());
    moments_.insert(moments_.end(), added ? 1 : 0, &known->first);
    return known->second;
  }

  Nodes settled(Role role, std::vector<NodeId> work) {
    Nodes found;
    for (Nodes seen(work.begin(), work.end()); !work.empty() && behaviours_[role].size() < most_nodes;) {
      const NodeId node = work.back();
      work.pop_back();
      for (const Move& move : behaviours_[role][node].moves) {
        const bool is_unseen =
            move.kind == Kind::Closed && company_.role_map().doing(Action::Close, *move.operation).roles == 0;
        if (move.kind == Kind::Unknown) {
          object(fmt::format("{} cannot be followed past {}, as {}", name(role), where(move), move.note));
        } else if (move.kind != Kind::Silent && move.kind != Kind::Choice && !is_unseen) {
          found.insert(node);
        } else if (seen.insert(move.next).second) {
          work.push_back(move.next);
        }
      }
    }
    if (!work.empty()) {
      object(name(role) + " has too many states");
    }
    return found;
  }

  std::vector<const Move*> moves_of(Role role, const Moment& moment) {
    std::vector<const Move*> moves;
    for (const NodeId node : moment[role]) {
      std::ranges::transform(behaviours_[role][node].moves, std::back_inserter(moves),
                             [](const Move& move) { return &move; });
    }
    return moves;
  }

  std::uint32_t message_of(const Move& move) {
    const Company::Naming naming = company_.name(move);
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
    const bool is_error = company_.carries_errors(*sending.operation);
    const std::vector<role::Channel>& channels = receiving.operation->channels;
    return (sending.kind == Kind::Close) == (receiving.kind == Kind::Closed) &&
           (sending.type == receiving.type || is_error) &&
           std::ranges::find_first_of(channels, sending.operation->channels) != channels.end();
  }

  // What the role may send, each with whoever is ready to receive it.
  Offers offers_of(Role role, const Moment& moment) {
    Offers offers;
    for (const Move* move : moves_of(role, moment)) {
      if (!sends(*move) || (move->is_guess && !company_.carries_errors(*move->operation))) {
        continue;
      }
      const RoleSet readers = company_.role_map().doing(Action::Receive, *move->operation).roles & ~only(role);
      if (std::popcount(readers) > 1) {
        object(fmt::format("what {} sends at {} may go to any of several roles", name(role), where(*move)));
      }
      for (Role peer = 0; peer < moment.size(); ++peer) {
        if ((readers & only(peer)) == 0) {
          continue;
        }
        Offer& offer = offers[{Verb::Send, role, peer, message_of(*move)}];
        offer.move = move;
        offer.sender.push_back(move->next);
        for (const Move* other : moves_of(peer, moment)) {
          if (receives(*other) && meets(*move, *other)) {
            message_of(*other);
            offer.receiver.push_back(other->next);
          }
        }
      }
    }
    return offers;
  }

  const Move* first_move(Role role, const Moment& moment, bool (*wanted)(const Move&)) {
    const std::vector<const Move*> moves = moves_of(role, moment);
    const auto found = std::ranges::find_if(moves, [&](const Move* move) { return wanted(*move); });
    return found == moves.end() ? nullptr : *found;
  }
  const Move* return_of(Role role, const Moment& moment) {
    return first_move(role, moment, [](const Move& move) { return move.kind == Kind::Return; });
  }

  Machine::Node end_at(const Moment& moment) {
    bool is_clean = true;
    for (bool (*waits)(const Move&) : {sends, receives}) {
      for (Role role = 0; role < moment.size(); ++role) {
        if (const Move* move = first_move(role, moment, waits); move != nullptr && return_of(role, moment) == nullptr) {
          object(waits == sends ? fmt::format("{} sends at {} when nobody is ready to receive, so it needs a buffer or "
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
  Machine::Node expand(const Moment& moment) {
    Offers chosen;
    std::size_t fewest_refused = SIZE_MAX;
    for (Role index = 0; index < moment.size(); ++index) {
      Offers offers = offers_of(weaving_.prefers_later_roles ? moment.size() - 1 - index : index, moment);
      const std::size_t refused =
          std::ranges::count_if(offers, [](const auto& each) { return each.second.receiver.empty(); });
      if (refused < offers.size() && refused < fewest_refused) {
        fewest_refused = refused;
        chosen = std::move(offers);
      }
    }
    if (chosen.empty()) {
      return end_at(moment);
    }
    Machine::Node node;
    for (auto& [exchange, offer] : chosen) {
      if (const Move* last = return_of(exchange.from, moment)) {
        object(fmt::format("{} may send at {} or end at {}, and no message tells {} which", name(exchange.from),
                           where(*offer.move), where(*last), name(exchange.to)));
        node.may_end = true;
      }
      if (offer.receiver.empty()) {
        object(fmt::format("{} may send at {} when {} is not ready for that", name(exchange.from), where(*offer.move),
                           name(exchange.to)));
        continue;
      }
      Moment next = moment;
      next[exchange.from] = settled(exchange.from, std::move(offer.sender));
      next[exchange.to] = settled(exchange.to, std::move(offer.receiver));
      node.transitions.push_back({exchange, number_of(std::move(next)), graph_.protocol.name.place});
    }
    return node;
  }

  const Company& company_;
  Weaving weaving_;
  std::deque<role::Behaviour> behaviours_;
  std::map<Moment, State> numbers_;
  std::vector<const Moment*> moments_;
  SessionGraph graph_;
};

}  // namespace

SessionGraph weave(role::Operations& operations, const Company& company, Weaving weaving) {
  return Weaver(operations, company, weaving).weave();
}

}  // namespace chanwatch::protocol
