#pragma once

#include <functional>

#include "projection/conformance/labeller.hpp"
#include "projection/conformance/run_graph.hpp"
#include "projection/scribble/protocol.hpp"
#include "static/role/behaviour.hpp"
#include "static/role/origins.hpp"

namespace chanwatch::protocol {

// The product of one call of a function with its role's automaton, built breadth first. The rules of conformance.hpp
// say where each move of the code leads, and this keeps the states, the violations and the doubts.
class RoleSearch {
 public:
  struct Setting {
    const Protocol& protocol;
    const Contract& contract;
    role::Operations& operations;
    const role::RoleMap& role_map;
    const Labeller& labeller;
    role::Origins& origins;
    bool is_unbuffered = false;  // Every channel of the protocol is.
    std::size_t most_states = 0;
  };
  // Two roles that use different channels each see the other as wrong. The earlier kind of mismatch is blamed.
  enum class Mismatch : std::uint8_t { None, PeerSendsElsewhere, PeerListensElsewhere };

  struct Violation {
    Finding finding;  // Its trace is only the last step, until it is confirmed.
    Mismatch mismatch;
    RoleSet peers;
    const RoleSearch* search;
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

  struct Configuration {
    role::NodeId node = 0;
    std::uint32_t state = 0;
    std::set<std::uint32_t> ruled_out;          // Labels whose channel has been found closed.
    std::optional<std::uint32_t> forced_since;  // The state before the last message, if only that has led here.

    std::set<std::uint32_t> closings;         // Those that it has had as messages.
    std::set<const role::Operation*> closed;  // The closes that it has done, of channels that it may still have.
    bool has_communicated = false;

    auto operator<=>(const Configuration&) const = default;
  };
  using Steps = std::vector<const Contract::Step*>;

  RoleSearch(const Setting& setting, Role role, role::InstanceId root, std::int64_t largest_count);

  Outcome run(const std::function<void(const role::Node&)>& expand);
  // Those of its violations that no data can rule out, each with its run.
  std::vector<Violation> confirmed(const std::vector<Violation>& violations) const;

  const Setting& setting() const { return setting_; }
  Role own_role() const { return role_; }

  // Of the configuration being expanded.
  const Configuration& now() const { return *visits_[current_].configuration; }
  const Contract::Step* last_message() const { return visits_[current_].last; }
  Labeller::Reading read(const role::Move& move);
  Configuration after(const role::Move& move, const Contract::Step* step);

  // Where a move leads.
  void visit(Configuration configuration, const role::Move* by, const Contract::Step* step);
  void pass(const role::Move& move) { visit(after(move, nullptr), &move, nullptr); }
  void take(const role::Move& move, const Contract::Step& step);
  void stop(const role::Move& move, std::size_t how);
  void fail(const role::Move& move, std::string fault, std::string got, Violation violation = {},
            std::optional<std::uint32_t> state = {});
  void doubt(const role::Move& move, const std::string& why);
  void note_close(const role::Operation& close) { outcome_.closes[&close].insert(now().state); }

  // The steps that the automaton allows now.
  bool is_due(const Contract::Step& step) const;
  Steps steps_for(const Labels& labels, bool sends) const;
  bool is_ever_sent(const Contract::Step& receipt) const;

 private:
  struct Visit {
    const Configuration* configuration = nullptr;
    const Contract::Step* last = nullptr;  // The last message on the first way here.
  };
  struct Cause {
    const role::Move* move = nullptr;
    const Contract::Step* step = nullptr;
  };

  void note_use(const role::Move& move, const Contract::Step& step);
  Finding finding_for(const role::Move& move, std::string fault, std::string got, std::uint32_t state);
  std::vector<TraceStep> trace(const std::vector<std::size_t>& edges) const;

  Setting setting_;
  const Contract& contract_;
  Role role_;
  role::InstanceId root_;
  role::Behaviour behaviour_;
  std::map<Configuration, std::size_t> seen_;
  RunGraph graph_;
  std::vector<Cause> causes_;  // By edge.
  std::vector<Visit> visits_;
  std::size_t current_ = 0;
  Outcome outcome_;
};

// Whether a role in this state may go on to send to one of these peers, or else to receive from one.
bool may_yet(const Contract& contract, std::uint32_t state, bool send, RoleSet peers);

}  // namespace chanwatch::protocol
