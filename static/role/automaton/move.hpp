#pragma once

#include <functional>
#include <set>

#include "static/role/operations.hpp"

namespace chanwatch::role {

using NodeId = std::uint32_t;

struct Move {
  enum class Kind : std::uint8_t {
    Silent,
    Choice,  // Made by data that is not followed, or by a channel that does not matter.
    Send,
    Receive,
    Close,
    Closed,  // A receive finds its channel closed.
    Return,
    Panic,    // `note` is not empty if a message has failed a type assertion.
    Unknown,  // What follows cannot be told, and `note` says why.
  };

  Kind kind = Kind::Silent;
  const Operation* operation = nullptr;
  ir::TypeId type = ir::none;  // That an interface message holds.
  bool is_guess = false;       // It is nil, which alias analysis cannot rule out, nor confirm.
  bool is_sure = true;         // Otherwise data that is not followed may rule it out.
  bool leaves_loop = false;    // One that does not go on for ever.
  NodeId next = 0;
  Position position;
  std::string note;
};

inline bool receives(const Move& move) { return move.kind == Move::Kind::Receive || move.kind == Move::Kind::Closed; }

struct Node {
  std::vector<Move> moves;  // None if the process ends here, or it waits on nothing.
  bool has_default = false;
};

// What an automaton must show.
struct Interest {
  std::function<bool(const Operation&)> matters;
  std::set<InstanceId> others;     // Where other roles begin.
  std::int64_t largest_count = 0;  // With 0, it enters fewer helpers too.
  bool follows_arguments = false;  // The constants that the root's callers give it.
};

}  // namespace chanwatch::role
