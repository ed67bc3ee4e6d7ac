#pragma once

#include "projection/protocol/arrivals.hpp"
#include "projection/protocol/reader.hpp"
#include "static/role/behaviour.hpp"
#include "static/role/troupe.hpp"

namespace chanwatch::protocol {

// Runs one call of a function against its role's automaton, with every message that the protocol lets its peers send.
class Conformance {
 public:
  struct Setting {
    const Protocol& protocol;
    const Contract& contract;
    role::Operations& operations;
    const role::Troupe& troupe;
    const Reader& reader;
    bool is_unbuffered = false;  // Every channel of the protocol is.
    std::size_t most_states = 0;
  };
  struct Violation {
    // Two roles that use different channels each see the other as wrong. The one with the least excuse is blamed.
    enum class Excuse : std::uint8_t { None, PeerSendsElsewhere, PeerListensElsewhere };

    Finding finding;
    Excuse excuse;
    RoleSet peers;
  };
  // The channels on which some code takes a step, and what to say if the peer's code takes its half on others.
  struct Use {
    std::set<role::Channel> channels;
    Violation if_unmet;
  };
  using Half =
      std::tuple<Role, State, Role, std::uint32_t, bool>;  // Who, in which state, with whom, what, and if it sends.
  struct Outcome {
    std::map<Half, std::map<const role::Operation*, Use>> uses;
    std::vector<Violation> violations;
    std::string doubt;  // Why it is not known to conform, though it was not seen to fail.
    std::size_t states = 0;
    bool is_complete = true;
  };

  Conformance(const Setting& setting, Role role, role::InstanceId root, std::int64_t largest_count);

  Outcome search() &&;

 private:
  struct Moment {
    role::NodeId node = 0;
    std::uint32_t state = 0;
    std::set<std::uint32_t> ruled_out;          // Labels whose channel has been found closed.
    std::optional<std::uint32_t> forced_since;  // The state before the last message, if only that has led here.

    std::set<std::uint32_t> closings;  // Those that it has had as messages.

    auto operator<=>(const Moment&) const = default;
  };
  struct Visit {
    const Moment* moment = nullptr;
    std::size_t from = 0;
    const role::Move* by = nullptr;
    const Contract::Step* step = nullptr;
  };
  using Steps = std::vector<const Contract::Step*>;

  void visit(Moment moment, const role::Move* by, const Contract::Step* step);
  void pass(const role::Move& move);
  void take(const role::Move& move, const Contract::Step& step);
  void expand();
  void send(const role::Move& move, const Reader::Reading& reading);
  void receive(const role::Behaviour::Node& node);
  Reader::Reading read(const role::Move& move);
  void broadcast(const role::Move& move, const Contract::Step& first, RoleSet readers);
  void note_use(const role::Move& move, const Contract::Step& step);
  bool is_due(const Contract::Step& step) const;
  bool is_ever_sent(const Contract::Step& receipt) const;
  Steps steps_for(const Labels& labels, bool sends) const;
  Steps allowed_receipts(const role::Move& move);
  role::Troupe::Ends senders_of(const role::Move& move) const;
  void look_for_race(const role::Behaviour::Node& node, const role::Move& move);
  void refuse_receive(const role::Behaviour::Node& node, const Steps& missing);
  void fail(const role::Move& move, std::string fault, std::string got, Violation excuse = {},
            std::optional<std::uint32_t> state = {});
  Finding finding_for(const role::Move& move, std::string fault, std::string got, std::uint32_t state);
  void doubt(const role::Move& move, const std::string& why);
  std::vector<TraceStep> trace() const;
  const Moment& now() const { return *visits_[current_].moment; }

  const Setting& setting_;
  const Contract& contract_;
  Role role_;
  role::Behaviour behaviour_;
  Arrivals arrivals_;
  std::set<Moment> seen_;
  std::vector<Visit> visits_;
  std::size_t current_ = 0;
  Outcome outcome_;
};

}  // namespace chanwatch::protocol
