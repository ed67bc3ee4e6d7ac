#pragma once

#include <compare>
#include <map>
#include <memory>
#include <vector>

#include "static/checker/expander.hpp"
#include "static/checker/graph.hpp"

namespace chanwatch::checker {

// A place in the graph that shows a failure.
struct Witness {
  static constexpr std::uint32_t no_successor = ~std::uint32_t{0};

  FailureKind kind = FailureKind::Stuck;
  StepRef step;
  StateId state = 0;
  std::uint32_t successor = no_successor;  // The edge on which it happens, if it is not seen in the state itself.
  ObjectIndex subject = nowhere;           // The goroutine of `state`, or for an unreceived message the channel.
  Persistence persistence = Persistence::Abandoned;
  bool untracked = false;  // See flag::untracked.
  bool in_full = false;    // How the state was opened, which numbers its successors.
};

// Builds a system's state graph, breadth first and in batches.
class Search {
 public:
  explicit Search(const Plan& given);

  // Goes on until the graph is complete or a limit is reached, and returns true; or until it has `pause_at` states.
  bool run(std::size_t pause_at = no_state);

  // Opens a state as the search did.
  Expander& reopen(StateId state) { return open(state, graph.expansion(state) != Graph::Expansion::Reduced); }
  Expander& open(StateId state, bool in_full);

  std::size_t memory() const;

  const Plan plan;
  Tables tables;
  Graph graph;
  Cutoff cutoff;         // The first, or the limit that ended the search.
  bool reduced = false;  // Whether any move was left out by partial-order reduction.
  StateId widest = 0;    // The first state with the most goroutines.

  // The first of each kind and step: panics and deadlocks, and goroutines that are stuck but not dropped.
  using Key = std::tuple<FailureKind, StepRef, bool>;
  std::map<Key, Witness> faults;
  std::map<Key, Witness> kept_waiters;

  // Every edge that drops a stuck goroutine or a channel with messages.
  struct Drop {
    Witness witness;
    StateId after;
  };
  std::vector<Drop> drops;

 private:
  struct Share;

  void expand_batch(std::span<const StateId> batch, bool in_full);
  void expand(Expander& expander, StateId id, bool in_full, Share& share) const;
  void merge(Share& share);
  void record(const Witness& witness, std::span<const StateId> successors);
  void cut_off(Cutoff new_cutoff);
  bool check_limits();
  void find_ignoring_cycles();

  std::vector<std::unique_ptr<Expander>> expanders_;  // One for each thread.
  StateId next_ = 0;                                  // The first state not yet expanded.
  StateId cycles_broken_below_ = 0;
  std::vector<StateId> to_expand_in_full_;
  std::size_t last_state_ = no_state;  // Set once nothing can hold any more.
  std::size_t most_goroutines_ = 0;
  std::size_t most_slots_ = 0;
  bool stopped_ = false;
};

// Runs the path to a witness again, now keeping track of who is who, and reports it.
Failure explain(Search& search, const Witness& witness);

// Whether on the path to the search's widest state one loop or recursion, with nothing counting its rounds, has added
// goroutines again and again. If so, the graph is very likely infinite.
bool keeps_growing(Search& search);

}  // namespace chanwatch::checker
