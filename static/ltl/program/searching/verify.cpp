#include "static/ltl/program/searching/verify.hpp"

#include <algorithm>
#include <bit>
#include <map>

namespace chanwatch::data {
namespace {

// The search pauses to be judged, so that a model with no end of states can still get a verdict.
constexpr std::size_t first_pause = 64;
constexpr std::size_t pause_factor = 8;
constexpr std::size_t judged_in_full_below = 100'000;
constexpr std::size_t longest_ending = 20'000;
constexpr int most_long_steps = 32;  // In an ending: those that were cut for computing too long.

// Goes on until that repeats: with the goroutines in turn, which is fair, or always with the first, which is shorter.
void add_ending(Stepper& stepper, std::vector<std::uint8_t> state, bool in_turn, Lasso& lasso) {
  const std::size_t before = lasso.moves.size();
  std::map<std::pair<std::vector<std::uint8_t>, int>, std::size_t> seen;
  int long_steps = 0;
  for (int turn = 0; lasso.moves.size() - before < longest_ending && long_steps < most_long_steps;) {
    const auto [known, is_new] = seen.try_emplace({std::move(state), turn}, lasso.moves.size());
    stepper.open(known->first.first);
    if (stepper.loss) {
      break;
    }
    if (!is_new || stepper.moves.empty()) {
      lasso.cycle_from = known->second;
      return;
    }
    const auto wait_of = [&](const Move& move) { return std::countr_zero(std::rotr(move.movers(), turn)); };
    const Move move = std::ranges::min(stepper.moves, {}, wait_of);
    turn = in_turn ? (turn + wait_of(move) + 1) % static_cast<int>(most_goroutines) : 0;
    const Local& mover = *stepper.state.goroutine(move.slot);
    long_steps += mover.op == Op::Yield && mover.at->op == Op::Loop ? 1 : 0;
    stepper.take(move);
    const Bytes next = stepper.state.pack();
    state = std::vector(next.begin(), next.end());
  }
  lasso.moves.resize(before);
}

Lasso lasso_of(const Space& space, const Path& path) {
  const auto bytes_of = [&](StateId id) {
    return std::vector(space.graph.bytes(id).begin(), space.graph.bytes(id).end());
  };
  Lasso lasso{bytes_of(path.start)};
  Stepper stepper(space.model, space.reduction);
  stepper.observe([&](const Move& move) { lasso.moves.push_back(move); });
  StateId state = path.start;
  std::size_t last_step = 0;
  for (std::size_t i = 0; i < path.edges.size(); ++i) {
    if (path.cycle_from == i) {
      lasso.cycle_from = lasso.moves.size();
    }
    stepper.open(space.graph.bytes(state));
    if (!stepper.moves.empty()) {
      last_step = lasso.moves.size() + 1;
      stepper.take(stepper.moves[path.edges[i]]);
    }
    state = space.graph.successors(state)[path.edges[i]];
  }
  if (!path.cycle_from) {
    lasso.settled_after = last_step;  // What the reduction added to that step changes no atom.
    for (const bool in_turn : {false, true}) {
      if (!lasso.cycle_from && (in_turn || !space.reduction.keeps_fairness)) {
        add_ending(stepper, bytes_of(state), in_turn, lasso);
      }
    }
  }
  return lasso;
}

}  // namespace

Outcome verify(const Model& model, const ltl::Automaton& bad_runs, const SearchOptions& options) {
  Space space(model, {options.engine.reductions && bad_runs.stutter_invariant, options.fair}, options.engine);
  Judgement judgement;
  for (std::size_t pause = first_pause;; pause = std::max(pause, space.graph.size()) * pause_factor) {
    space.explore(pause);
    const bool is_whole = space.is_complete() && space.losses.empty();
    if (!may_accept(space, bad_runs) && (is_whole || (!space.is_over() && pause > judged_in_full_below))) {
      judgement = {.reaches_frontier = !is_whole};
    } else {
      judgement = judge(space, bad_runs, options.fair);
    }
    if (judgement.accepted || space.is_over() || judgement.limit != checker::Limit::None ||
        !judgement.reaches_frontier) {
      break;
    }
  }
  Outcome outcome{.race = space.races.beyond_the_model(),
                  .panic = space.panic,
                  .deadlock = space.deadlock,
                  .states = space.graph.size(),
                  .transitions = space.graph.edges()};
  const Loss* loss = space.initial_loss ? &*space.initial_loss : judgement.loss;
  const checker::Limit limit =
      judgement.reaches_frontier && space.limit != checker::Limit::None ? space.limit : judgement.limit;
  if (judgement.accepted) {
    outcome.verdict = checker::Verdict::Fails;
    outcome.counterexample = lasso_of(space, *judgement.accepted);
  } else if (loss == nullptr && limit != checker::Limit::None) {
    outcome.reason = checker::describe(limit, options.engine);
  } else if (loss != nullptr || judgement.reaches_frontier) {
    // With no limit reached, it was the first loss that ended the search.
    const auto state_of = [](const auto& each) { return each.first; };
    loss = loss != nullptr ? loss : &std::ranges::min_element(space.losses, {}, state_of)->second;
    outcome.reason = loss->reason;
    outcome.lost_at = loss->site;
  } else {
    outcome.verdict = checker::Verdict::Holds;
  }
  return outcome;
}

}  // namespace chanwatch::data
