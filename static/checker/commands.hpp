#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "static/checker/flatten.hpp"

// A flat system as guarded commands over integers, which is what the Promela and mCRL2 writers share. This is a second
// statement of the primitives' semantics, and on purpose uses nothing of the checker's: SPIN tests one against the
// other.
//
// Expressions are text that both languages can read, given these names:
//   word(a)          the heap's word at address a; all are 0 at first, and a reference is an address from REF on
//   ite(c, a, b)     a if c, else b;   quot(a, b) and rem(a, b) as in Go
//   UNKNOWN, REF     constants above every integer;   HEAP and CHANNELS, how many words and channels there is room for
//   v0@, v1@, self@  locals, and a positive number for the goroutine. A writer replaces '@' to say whose they are.
namespace chanwatch::checker {

using Expression = std::string;

struct Assignment {
  Local local = discard;  // If not a local, the word at `address`.
  Expression address;
  Expression value;
};

struct Command {
  enum class Kind : std::uint8_t {
    Plain,
    Spawn,    // Starts the step's callee with `arguments`.
    Send,     // Half of a meeting on the unbuffered channel numbered `channel`. Sends `arguments[0]`.
    Receive,  // The other half. Its assignments may read the local `message@`.
    Exit,
    Panic,   // A send on a closed channel, or a close of one.
    Misuse,  // Any other safety failure.
    GiveUp,  // Also for running out of room.
  };

  Kind kind = Kind::Plain;
  Expression guard;
  std::vector<Assignment> assignments;  // All at once.
  std::uint32_t next = 0;               // A location. Their count is the goroutine's end.
  Expression channel;                   // For a Receive from a buffer, a Plain command has the channel's address here.
  std::vector<Expression> arguments;
};

struct Location {
  StepId step = 0;     // A Lock or a CondWait has several.
  bool waits = false;  // It can block, and to stay for ever is a failure.
  bool polls = false;
  std::vector<Command> commands;
};

struct CommandProgram {
  std::vector<std::vector<Location>> procedures;
  std::size_t heap_words = 0;  // Enough unless a loop that makes objects runs more than a few times.
  std::size_t channels = 0;
};

inline constexpr std::int32_t unknown_constant = 1 << 29;
inline constexpr std::int32_t first_address = 1 << 30;

CommandProgram to_commands(const System& flat);

// The condition that the object at an address is a channel with messages in its buffer.
Expression holds_messages(const Expression& address);

// Replaces each '@'.
std::string owned_by(std::string_view expression, std::string_view owner);

}  // namespace chanwatch::checker
