#include "projection/scribble/protocol.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "static/go/control_flow.hpp"

namespace chanwatch::protocol {

// In reverse postorder, with the branches in the order of the text.
Machine renumbered(const Machine& machine, State start) {
  ir::Edges edges;
  for (const Machine::Node& node : machine.states) {
    std::ranges::transform(node.transitions, std::back_inserter(edges.emplace_back()), &Transition::next);
  }
  std::vector<State> numbers(machine.states.size());
  Machine ordered;
  for (const State state : ir::reverse_postorder(edges, static_cast<ir::BlockId>(start))) {
    numbers[state] = ordered.states.size();
    ordered.states.push_back(machine.states[state]);
  }
  for (Machine::Node& node : ordered.states) {
    for (Transition& transition : node.transitions) {
      transition.next = numbers[transition.next];
    }
  }
  return ordered;
}

std::string Protocol::text_of(const Message& message) const {
  std::vector<std::string> fields;
  std::ranges::transform(message.payload, std::back_inserter(fields), [&](const Message::Field& field) {
    return (field.name.empty() ? "" : field.name + ": ") + types[field.type].name;
  });
  return message.is_signature ? message.label : fmt::format("{}({})", message.label, fmt::join(fields, ", "));
}

std::string Protocol::text_of(const Exchange& exchange, Role role) const {
  const std::string& peer = roles[exchange.peer_of(role)];
  if (exchange.verb == Verb::Disconnect) {
    return "disconnects from " + peer;
  }
  const std::string message = text_of(messages[exchange.message]);
  if (exchange.verb == Verb::Connect) {
    return fmt::format("{} {}{}", exchange.from == role ? "connects to" : "accepts", peer,
                       message == "()" ? "" : " with " + message);
  }
  return exchange.from == role ? fmt::format("sends {} to {}", message, peer)
                               : fmt::format("receives {} from {}", message, peer);
}

}  // namespace chanwatch::protocol
