#pragma once

#include <absl/container/node_hash_set.h>

#include <iosfwd>
#include <memory>

#include "collector/snapshot/snapshot.hpp"

namespace chanwatch {

// The goroutines of a traceback that Go printed. Its code addresses are made up, and it knows no channel's address.
struct Dump {
  // Of a method's call, where Go is sure of it.
  struct Receiver {
    std::uint32_t goroutine = 0;  // An index.
    Pc frame;
    Address address;
  };

  Snapshot snapshot;
  std::vector<std::uint32_t> minutes;  // By goroutine: how long Go says that it has waited.
  std::vector<SourceFrame> frames;     // By Pc. No frame knows where its function starts.
  std::vector<Receiver> receivers;     // By goroutine, innermost first.
  std::string standard_prefix;
  std::string defect;  // Why it may not have every goroutine.
  std::size_t first_line = 0;
  std::size_t others = 0;                                   // Tracebacks in the same text that it was chosen over.
  std::shared_ptr<absl::node_hash_set<std::string>> names;  // What `frames` are views of.
};

// The state of a goroutine that a debug=1 profile shows parked, though not on what.
inline constexpr std::string_view unnamed_wait = "waiting";

// Takes the last dump of all goroutines, or else the last profile, or else the largest traceback. Throws Error if there
// is none, or if its lines are not in Go's order.
Dump read_dump(std::istream& text, const std::string& name, std::size_t most_goroutines = 4'000'000);

}  // namespace chanwatch
