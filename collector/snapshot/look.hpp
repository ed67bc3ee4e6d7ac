#pragma once

#include "collector/process/connections.hpp"
#include "collector/snapshot/snapshot.hpp"

namespace chanwatch {

// A snapshot, and why it was taken.
struct Look {
  // Traces hold the numbers.
  enum class Purpose : std::uint8_t {
    Watch,    // Of the running process.
    Confirm,  // A pause, for goroutines that looked stuck.
    Record,   // A pause, for a model that may come later.
    Core,
    Exit,  // Of a process that is held at its exit.
  };

  Snapshot snapshot;
  Purpose purpose = Purpose::Watch;
  Depth depth = Depth::Goroutines;  // As was asked. A budget may have allowed less.
  std::string distrust;             // Why the model had no say by then. It matters to a replay that has lost facts.
  std::optional<Connections> connections;  // Only some looks count them.
};

}  // namespace chanwatch
