#pragma once

#include "static/checker/machine.hpp"
#include "static/checker/packer.hpp"
#include "static/checker/reducer.hpp"

namespace chanwatch::checker {

// What one search explores, and how.
struct Plan {
  const System& system;
  const Usage& usage;
  const ControlFacts& control;
  const Options& options;
  std::chrono::steady_clock::time_point deadline;
  bool partial_order = false;
  bool trust_releases = false;  // See MoveFinder.
  std::uint32_t k = 0;
  LoopId endless_loop = no_loop;

  bool out_of_time() const { return std::chrono::steady_clock::now() > deadline; }
};

// The successors of a packed state. They come in the same order each time, so a search stores no labels on its edges.
class Expander {
 public:
  Expander(const Plan& plan, Tables& tables)
      : finder(tables, plan.trust_releases), packer(plan.options.reductions), plan_(plan), tables_(tables) {}

  Effect start();

  // A state that is opened `in_full` has all its moves, unless it drops goroutines.
  void open(Bytes packed, bool in_full);
  std::size_t successors() const { return dropped != 0 ? 1 : finder.moves.size(); }

  // Leaves the successor in `next` and `packed`.
  Effect go(std::size_t successor);

  State state;
  MoveFinder finder;  // Its moves are the successors, unless any goroutine is dropped.
  Reducer reducer;
  GoroutineSet stuck = 0;    // Known only with reductions on.
  GoroutineSet dropped = 0;  // The one successor is the state without these.
  bool reduced = false;      // Some move is left out.

  State next;
  Packer packer;
  Bytes packed;

 private:
  GoroutineSet droppable() const;

  const Plan& plan_;
  Tables& tables_;
  Machine machine_{plan_.system, tables_, plan_.control, {plan_.options.goroutine_limit, plan_.k}};
};

}  // namespace chanwatch::checker
