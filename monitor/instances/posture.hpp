#pragma once

#include "monitor/instances/levels.hpp"
#include "monitor/instances/values.hpp"

// Idle is not stuck. These say only how much a proven wait matters, and never whether it can end.
namespace chanwatch::instances {

struct Engine;

enum class Posture : std::uint8_t {
  Asking,    // A send, a lock, a WaitGroup or a wait for something to be done.
  Awaiting,  // An answer to what it has sent.
  Working,   // At the head of its loop.
  Watching,  // For a stop.
};

inline bool is_idle(Posture posture) { return posture >= Posture::Working; }

// The model must have a slice.
Posture posture_of(const CodeMap& code, const Snapshot& snapshot, const Goroutine& goroutine);

// Whether one of these nodes, of a type that the goroutine works with, is as its Close or Stop leaves it.
bool has_closed_owner(Engine& engine, const Levels& stack, std::span<const NodeId> nodes);

}  // namespace chanwatch::instances
