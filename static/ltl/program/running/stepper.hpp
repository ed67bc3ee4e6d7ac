#pragma once

#include "static/ltl/program/running/executor.hpp"

namespace chanwatch::data {

struct Reduction {
  bool partial_order = false;
  bool keeps_fairness = false;
};

// The successors of a state.
//
// Partial-order reduction is in two phases, after Nalumasu and Gopalakrishnan (2002). After a move, its goroutines go
// on for as long as their next move is the only one that they have, cannot change an atom, and commutes with all that
// any other goroutine may still do. Only where that ends is a state stored, and there every move is tried, so no cycle
// can put a move off for ever.
class Stepper : public EnabledMoves {
 public:
  Stepper(const Model& model, Reduction reduction);

  // The states in which main begins: one for each choice of the inputs. It sets `loss` if some are missing.
  std::vector<std::vector<std::uint8_t>> initial_states(const std::function<bool()>& must_stop);

  // The bytes must outlast its use.
  void open(Bytes packed);
  void survey() { find(state); }  // Finds the moves of `state`, as open does.

  // Leaves the successor in `state`.
  void take(const Move& move);

  // The observer is told of each move before it is made, and of those that the reduction adds.
  void observe(std::function<void(const Move&)> observer) { executor_.before_each = std::move(observer); }

  State state;

 private:
  void take_invisible_moves(std::uint8_t slot);
  bool is_invisible(std::uint8_t slot, const Local& local);

  const Model& model_;
  const Reduction reduction_;
  Executor executor_;
  std::vector<Word> earlier_;
};

}  // namespace chanwatch::data
