#pragma once

#include <optional>
#include <vector>

#include "static/checker/reducer.hpp"

// Splits a state into parts that can be searched alone.
//
// Goroutines that reach no object in common are in different parts. A channel is a bridge if just two goroutines hold
// it and nothing else links them. Cutting the bridges leaves a tree of blocks, and then each bridge with the block on
// either side is a part, in which a stub stands for every other bridge.
namespace chanwatch::checker {

// What a part knows of a bridge that was cut.
struct Stub {
  bool may_close = false;
  bool spent = false;  // The path in hand has used it.

  static std::optional<Stub> at(const State& state, Value object);
  Node node(Tables& tables) const;
};

class Splitter {
 public:
  Splitter(Tables& tables, const System& system, bool cut_bridges);

  // The state must be freshly unpacked. Nothing if a stub is no longer held by one goroutine alone.
  std::optional<std::vector<State>> split(const State& state);

 private:
  Tables& tables_;
  const Shape& blank_shared_record_;
  bool cut_bridges_;
  MoveFinder no_moves_;
  Reducer reducer_;
};

}  // namespace chanwatch::checker
