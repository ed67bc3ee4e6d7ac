#pragma once

#include "static/ltl/program/running/moves.hpp"

namespace chanwatch::data {

// The model's memory is sequentially consistent. Go promises that only to programs with no data race. On x86-64 a race
// on one word keeps it too, unless the read may overtake a write of its own goroutine (Owens, "Reasoning about the
// Implementation of Concurrency Abstractions on x86-TSO", 2010) or the compiler may swap it with another read.
class Races {
 public:
  void note(const State& state);
  void add(const Races& later);

  std::optional<Loss> beyond_the_model() const;

 private:
  void note_pair(const State& state, const Local& one, const Local& other, Footprint others);

  bool has_data_race_ = false;
  std::optional<Loss> harmful_;
  std::optional<Site> overtaking_;  // A read that may come early. It matters only beside some data race.
};

// Whether two requests on memory touch one word, and one of them writes it.
bool conflict(const Local& one, const Local& other);

}  // namespace chanwatch::data
