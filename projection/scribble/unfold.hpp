#pragma once

#include "projection/scribble/library.hpp"
#include "projection/scribble/protocol.hpp"

namespace chanwatch::protocol {

// A protocol's statements as a graph, with each `do` replaced by what it calls.
struct Outline {
  using Id = std::uint32_t;
  static constexpr Id end = 0;

  struct Step {
    const syntax::Statement* statement = nullptr;  // Null for the end, and for the entry of a protocol.
    std::vector<Id> next;
    std::optional<Exchange> exchange;
    std::optional<Role> chooser;
    Id first_inside = 0;  // Of a choice, whose branches are the steps from that one up to itself.
    Id end_of_body = 0;   // Of a loop or an entry, whose body is the steps from itself up to that one.
  };

  std::vector<Step> steps{{}};
  Id start = end;
};

// Adds the types and messages that it meets to `protocol`. Throws IllFormed or Error.
Outline unfold(const Unit& unit, const syntax::Protocol& root, Protocol& protocol);

// Throws IllFormed at an unreachable statement, a loop with no message, or a choice that its role does not make alone.
// `is_module`: every role has a part, and in a branch none acts before it has heard from one that knows the branch.
Machine global_machine(const Outline& outline, const Protocol& protocol, bool is_module);

}  // namespace chanwatch::protocol
