#pragma once

#include <array>
#include <vector>

#include "static/checker/move_finder.hpp"

namespace chanwatch::checker {

// Works out which goroutines can affect which in a state, from each one's dependencies and the others' possible uses of
// the objects that they can reach.
class Reducer {
 public:
  void analyse(const State& state, const MoveFinder& finder);

  // The blocked goroutines that nobody can ever release.
  GoroutineSet stuck() const { return all_ & ~released(&Reducer::needs_); }

  // Those among them whose objects are not even held by one that can move.
  GoroutineSet abandoned() const { return all_ & ~released(&Reducer::holders_); }

  // The smallest set around one of `seeds` whose moves no run of the other goroutines can affect: a persistent set, by
  // Overman's closure. None contains one of `barred`. Without such a set, everyone.
  GoroutineSet persistent(GoroutineSet seeds, GoroutineSet barred) const;

  // What the goroutines of a set may still do to an object.
  Access access_by(GoroutineSet goroutines, ObjectIndex object) const;

 private:
  using Relation = std::array<GoroutineSet, most_goroutines>;

  void spread(const State& state, std::uint32_t goroutine, ObjectIndex object, Use use);
  GoroutineSet released(const Relation Reducer::* by) const;

  GoroutineSet all_ = 0;
  GoroutineSet enabled_ = 0;
  std::size_t goroutines_ = 0;
  std::vector<Use> uses_;            // By object, then goroutine.
  std::vector<GoroutineSet> users_;  // By object.
  Relation needs_;
  Relation holders_;
};

}  // namespace chanwatch::checker
