#pragma once

#include "projection/scribble/syntax.hpp"

namespace chanwatch::protocol {

using Role = std::uint32_t;
using State = std::uint32_t;

struct Type {
  std::string name;
  std::optional<syntax::Declaration> declaration;
};

// Two are the same if their labels and types are.
struct Message {
  struct Field {
    std::string name;  // May be empty.
    std::uint32_t type = 0;
  };

  std::string label;
  std::vector<Field> payload;
  bool is_signature = false;  // Its one field, if it has one, is the declared type.
};

enum class Verb : std::uint8_t { Send, Connect, Disconnect };

// What two roles do together.
struct Exchange {
  Verb verb = Verb::Send;
  Role from = 0;
  Role to = 0;
  std::uint32_t message = 0;  // Not for Disconnect.

  bool involves(Role role) const { return role == from || role == to; }
  bool is_begun_by(Role role) const { return role == from || (role == to && verb == Verb::Disconnect); }
  Role peer_of(Role role) const { return role == from ? to : from; }
  auto operator<=>(const Exchange&) const = default;
};

struct Transition : Exchange {
  State next = 0;
  Place place;
};

// A deterministic automaton, of all roles or of one. It starts in state 0, and only a loop leads to no higher state.
struct Machine {
  struct Node {
    std::vector<Transition> transitions;
    bool may_end = false;
    Place choice;  // Of a global machine: where its transitions part.
  };

  std::vector<Node> states;
};

// Keeps what `start` leads to, and numbers it as a Machine must be.
Machine renumbered(const Machine& machine, State start);

struct Protocol {
  std::string text_of(const Message& message) const;               // "quote(price: int)".
  std::string text_of(const Exchange& exchange, Role role) const;  // "receives quote(int) from Seller".

  syntax::Name name;
  bool is_explicit = false;
  std::vector<std::string> roles;
  std::vector<Type> types;
  std::vector<Message> messages;
  Machine global;
  std::vector<Machine> locals;  // By role.
};

}  // namespace chanwatch::protocol
