#pragma once

#include "static/checker/batch.hpp"
#include "static/ltl/program/running/races.hpp"
#include "static/ltl/program/running/stepper.hpp"

namespace chanwatch::data {

using checker::no_state;
using checker::StateId;

// A model's states, as far as they have been found, each with the truth of the atoms. A state with no moves is its own
// successor. Those below `expanded()` have their successors.
class Space {
 public:
  Space(const Model& given, Reduction given_reduction, const checker::Options& options);
  ~Space();

  // Goes on, breadth first, until it is complete, stopped or has this many states.
  void explore(std::size_t pause_at);

  StateId expanded() const { return letter_ids.size(); }
  bool is_complete() const { return expanded() == graph.size(); }
  bool is_over() const { return is_complete() || is_stopped_; }
  // Whether a limit is reached once this much more memory is in use. Any thread may ask.
  checker::Limit limit_with(std::size_t more_memory) const;

  std::size_t memory_limit() const { return options_.memory_limit != 0 ? options_.memory_limit : ~std::size_t{0}; }

  Stepper& open(StateId state);  // Its moves are in the order of the state's successors.

  const Model& model;
  const Reduction reduction;
  checker::Graph graph;
  StateId initial = 0;                    // The states below it are those in which main begins.
  std::vector<ltl::Letter> letters;       // Each that occurs.
  std::vector<std::uint32_t> letter_ids;  // By state.
  static constexpr std::uint32_t no_letter = ~std::uint32_t{0};

  absl::flat_hash_map<StateId, Loss> losses;  // Those that lack a successor, or their letter.
  std::optional<Loss> initial_loss;
  Races races;
  checker::Limit limit = checker::Limit::None;

  // The first ways in which a run ends badly.
  const Local* panic = nullptr;
  const Local* deadlock = nullptr;

 private:
  struct Share;

  void expand_batch(std::size_t size);
  bool expand(Stepper& stepper, StateId id, Share& share) const;
  void merge(Share& share);

  const checker::Options options_;
  const std::chrono::steady_clock::time_point deadline_;
  std::vector<std::unique_ptr<Stepper>> steppers_;  // One for each thread.
  std::vector<Share> shares_;
  absl::flat_hash_map<ltl::Letter, std::uint32_t> id_of_letter_;
  std::size_t last_state_ = no_state;  // Set once something is lost.
  std::size_t batch_room_ = 1;
  bool is_stopped_ = false;
};

}  // namespace chanwatch::data
