#pragma once

#include "projection/conformance/arrivals.hpp"
#include "projection/conformance/run_graph.hpp"
#include "projection/scribble/reader.hpp"
#include "static/role/behaviour.hpp"
#include "static/role/origins.hpp"

namespace chanwatch::protocol {

// Runs one call of a function against its role's automaton, with every message that the protocol lets its peers send.
class Conformance {
 public:
  struct Setting {
    const Protocol& protocol;
    const Contract& contract;
    role::Operations& operations;
    const role::RoleMap& role_map;
    const Reader& reader;
    role::Origins& origins;
    bool is_unbuffered = false;  // Every channel of the protocol is.
    std::size_t most_states = 0;
  };
  struct Violation {
    // Two roles that use different channels each see the other as wrong. The one with the least excuse is blamed.
    enum class Excuse : std::uint8_t { None, PeerSendsElsewhere, PeerListensElsewhere };

    Finding finding;  // Its trace is only the last step, until it is confirmed.
    Excuse excuse;
    RoleSet peers;
    const Conformance* search;
    std::vector<RunGraph::Fault> places;
  };
  // The channels on which some code takes a step, and what to say if the peer's code takes its half on others.
  struct Use {
    std::set<role::Channel> channels;
    Violation if_unmet;
    std::set<const role::Operation*> operations;  // Several, if they are cases of one select.
    bool is_first = true;                         // Of the role's messages, in every run.
  };
  struct Access {
    role::InstanceId root = 0;
    std::vector<role::Site> calls;
    const role::Operation* operation = nullptr;

    auto operator<=>(const Access& other) const {
      return std::tie(root, calls, operation->instance, operation->value, operation->index) <=>
             std::tie(other.root, other.calls, other.operation->instance, other.operation->value,
                      other.operation->index);
    }
  };
  using Half =
      std::tuple<Role, State, Role, std::uint32_t, bool>;  // Who, in which state, with whom, what, and if it sends.
  struct Outcome {
    std::map<Half, std::map<Access, Use>> uses;
    std::map<const role::Operation*, std::set<std::uint32_t>> closes;  // With the states in which it does so.
    std::vector<Violation> violations;
    std::string doubt;  // Why it is not known to conform, though it was not seen to fail.
    std::size_t states = 0;
    bool is_complete = true;
  };

  Conformance(const Setting& setting, Role role, role::InstanceId root, std::int64_t largest_count);

  Outcome search();
  // Those of its violations that no data can rule out, each with its run.
  std::vector<Violation> confirmed(const std::vector<Violation>& violations) const;

 private:
  struct Moment {
    role::NodeId node = 0;
    std::uint32_t state = 0;
    std::set<std::uint32_t> ruled_out;          // Labels whose channel has been found closed.
    std::optional<std::uint32_t> forced_since;  // The state before the last message, if only that has led here.

    std::set<std::uint32_t> closings;         // Those that it has had as messages.
    std::set<const role::Operation*> closed;  // The closes that it has done, of channels that it may still have.
    bool has_talked = false;

    auto operator<=>(const Moment&) const = default;
  };
  struct Visit {
    const Moment* moment = nullptr;
    const Contract::Step* last = nullptr;  // The last message on the first way here.
  };
  struct Cause {
    const role::Move* move = nullptr;
    const Contract::Step* step = nullptr;
  };
  using Steps = std::vector<const Contract::Step*>;

  void visit(Moment moment, const role::Move* by, const Contract::Step* step);
  void stop(const role::Move& move, std::size_t how);
  Moment after(const role::Move& move, const Contract::Step* step);
  void pass(const role::Move& move);
  void check_close(const role::Move& move);
  bool check_not_closed(const role::Move& move, const std::string& what);
  void check_senders(const role::Move& move);
  void take(const role::Move& move, const Contract::Step& step);
  void expand();
  void send(const role::Move& move, const Reader::Reading& reading);
  void receive(const role::Node& node);
  Reader::Reading read(const role::Move& move);
  void broadcast(const role::Move& move, const Contract::Step& first, RoleSet readers);
  void note_use(const role::Move& move, const Contract::Step& step);
  bool is_due(const Contract::Step& step) const;
  bool is_ever_sent(const Contract::Step& receipt) const;
  Steps steps_for(const Labels& labels, bool sends) const;
  Steps allowed_receipts(const role::Move& move);
  role::RoleMap::Ends senders_of(const role::Move& move) const;
  void look_for_race(const role::Node& node, const role::Move& move);
  void refuse_receive(const role::Node& node, const Steps& missing);
  void fail(const role::Move& move, std::string fault, std::string got, Violation excuse = {},
            std::optional<std::uint32_t> state = {});
  Finding finding_for(const role::Move& move, std::string fault, std::string got, std::uint32_t state);
  void doubt(const role::Move& move, const std::string& why);
  std::vector<TraceStep> trace(const std::vector<std::size_t>& edges) const;
  const Moment& now() const { return *visits_[current_].moment; }

  Setting setting_;
  const Contract& contract_;
  Role role_;
  role::InstanceId root_;
  role::Behaviour behaviour_;
  Arrivals arrivals_;
  std::map<Moment, std::size_t> seen_;
  RunGraph graph_;
  std::vector<Cause> causes_;  // By edge.
  std::vector<Visit> visits_;
  std::size_t current_ = 0;
  Outcome outcome_;
};

// Whether a role in this state may go on to send to one of these peers, or else to receive from one.
bool may_yet(const Contract& contract, std::uint32_t state, bool send, RoleSet peers);

}  // namespace chanwatch::protocol
