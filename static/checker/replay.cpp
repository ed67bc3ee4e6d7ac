#include <algorithm>

#include "static/checker/search.hpp"

namespace chanwatch::checker {
namespace {

// Calls `visit` with each edge on the way to a state, just after the expander has taken it.
template <typename Visit>
void walk_to(Search& search, StateId target, Visit visit) {
  std::vector<StateId> path;
  for (StateId state = target; state != no_state; state = search.graph.parent(state)) {
    path.push_back(state);
  }
  for (std::size_t i = path.size() - 1; i > 0; --i) {
    const auto successors = search.graph.successors(path[i]);
    const std::size_t successor = std::ranges::find(successors, path[i - 1]) - successors.begin();
    Expander& expander = search.reopen(path[i]);
    expander.go(successor);
    visit(expander, successor);
  }
}

class Replay {
 public:
  Replay(Search& search, const Witness& witness) : search_(search), system_(search.plan.system), witness_(witness) {
    run_.goroutines.emplace_back();
    goroutines_.assign(search.open(0, true).state.goroutines.size(), 0);
    objects_.resize(1);
    waits_.resize(1);
  }

  Failure failure() {
    walk_to(search_, witness_.state, [&](const Expander& expander, std::size_t successor) {
      note(expander, successor);
      rename(expander);
    });
    Failure failure{.kind = witness_.kind, .step = witness_.step, .persistence = witness_.persistence};
    Expander& expander = search_.open(witness_.state, witness_.in_full);
    const bool on_edge = witness_.successor != Witness::no_successor;
    if (witness_.kind == FailureKind::UnreceivedMessage) {
      failure.made_at = {witness_.step};
      if (on_edge) {
        expander.go(witness_.successor);
        note(expander, witness_.successor);
      }
      leave(on_edge ? expander.next : expander.state);
    } else if (property_of(witness_.kind) == Property::Safety) {
      leave(expander.state);
      blame_move(expander.state, expander.finder.moves[witness_.successor], failure);
    } else {
      leave(expander.state);
      blame_waiter(expander, failure);
    }
    failure.after_main_returned = run_.goroutines[0].stack.empty();
    failure.counterexample = std::move(run_);
    return failure;
  }

 private:
  struct History {
    std::optional<StepRef> made_at;
    std::optional<StepRef> closed_at;
  };

  void note(const Expander& expander, std::size_t successor) {
    const State& state = expander.state;
    if (expander.dropped != 0) {
      for_each_member(expander.dropped, [&](std::uint32_t goroutine) { leave_stuck(state, goroutine); });
      return;
    }
    const Move move = expander.finder.moves[successor];
    const Node node = state.goroutines[move.goroutine];
    const StepRef at = node.shape->at;
    const GoroutineId mover = goroutines_[move.goroutine];
    if (node.shape->chooses) {
      for (const ChoiceMade& choice : search_.tables.outcomes(*node.shape)[move.way].choices) {
        run_.events.push_back({mover, choice.at, choice.way});
      }
      return;
    }
    const Offer& offer = node.shape->offers[move.way];
    objects_.resize(expander.next.objects.size(), {at, std::nullopt});
    if (move.receiver != nobody) {
      run_.events.push_back({mover, at, move.way, goroutines_[move.receiver]});
      run_.events.push_back(
          {goroutines_[move.receiver], state.goroutines[move.receiver].shape->at, move.variant, mover});
    } else if (expander.next.goroutines.size() > state.goroutines.size()) {
      goroutines_.push_back(run_.goroutines.size());
      run_.goroutines.push_back({.spawned_at = at});
      waits_.emplace_back();
      run_.events.push_back({mover, at, 0, goroutines_.back()});
    } else if (offer.op != Op::Load && offer.op != Op::NewRecord) {
      run_.events.push_back({mover, at, move.way});
    }
    if (offer.op == Op::Close && is_reference(offer.operands[0])) {
      std::optional<StepRef>& closed_at = objects_[index_of(state.bind(node, offer.operands[0]))].closed_at;
      closed_at = closed_at.value_or(at);
    }
  }

  void rename(const Expander& expander) {
    const auto permute = [](auto& items, auto place_of) {
      std::remove_reference_t<decltype(items)> placed;
      for (std::size_t i = 0; i < items.size(); ++i) {
        if (const std::size_t place = place_of(i); place != nowhere) {
          placed.resize(std::max(placed.size(), place + 1));
          placed[place] = items[i];
        }
      }
      items = std::move(placed);
    };
    permute(goroutines_, [&](std::size_t i) { return expander.packer.place_of_goroutine(i); });
    permute(objects_, [&](std::size_t i) { return expander.packer.place_of_object(i); });
  }

  std::vector<StepRef> stack_of(const Shape& shape) const {
    std::vector<StepRef> steps;
    for (const Frame& frame : search_.tables.stack_of(shape).frames) {
      // A frame that ran off its end stands past its last step while its deferred calls run.
      const auto last = static_cast<StepId>(system_.procedures[frame.at.procedure].steps.size() - 1);
      steps.push_back({frame.at.procedure, std::min(frame.at.step, last)});
    }
    std::ranges::reverse(steps);
    return steps;
  }

  void leave(const State& state) {
    for (std::size_t goroutine = 0; goroutine < state.goroutines.size(); ++goroutine) {
      if (const Shape* shape = state.goroutines[goroutine].shape) {
        run_.goroutines[goroutines_[goroutine]].stack = stack_of(*shape);
      }
    }
  }

  void add_origin(Value object, std::vector<StepRef>& origins) const {
    if (is_reference(object)) {
      const std::optional<StepRef>& made_at = objects_[index_of(object)].made_at;
      if (made_at && std::ranges::count(origins, *made_at) == 0) {
        origins.push_back(*made_at);
      }
    }
  }

  void leave_stuck(const State& state, std::uint32_t goroutine) {
    const Node node = state.goroutines[goroutine];
    const GoroutineId id = goroutines_[goroutine];
    run_.goroutines[id].stack = stack_of(*node.shape);
    run_.goroutines[id].stuck = true;
    for (const Offer& offer : node.shape->offers) {
      add_origin(state.bind(node, offer.operands[0]), waits_[id]);
    }
  }

  void blame_move(const State& state, Move move, Failure& failure) {
    const Node node = state.goroutines[move.goroutine];
    const Offer& offer = node.shape->offers[move.way];
    const Value object = state.bind(node, offer.operands[offer.op == Op::CondWait ? 1 : 0]);
    failure.goroutine = goroutines_[move.goroutine];
    failure.way = move.way;
    add_origin(object, failure.made_at);
    if (is_reference(object)) {
      failure.closed_at = objects_[index_of(object)].closed_at;
    }
  }

  void blame_waiter(Expander& expander, Failure& failure) {
    expander.reducer.analyse(expander.state, expander.finder);
    const GoroutineSet subject = witness_.subject == nowhere ? 0 : only(witness_.subject);
    for_each_member(expander.reducer.stuck() | subject,
                    [&](std::uint32_t goroutine) { leave_stuck(expander.state, goroutine); });
    if (subject != 0) {
      failure.goroutine = goroutines_[witness_.subject];
    } else {  // The waiters were all dropped on the way.
      const auto waiter = std::ranges::find_if(run_.goroutines, [&](const Goroutine& goroutine) {
        return goroutine.stuck && !step_at(system_, goroutine.stack[0]).may_rest;
      });
      failure.goroutine = waiter - run_.goroutines.begin();
      failure.step = waiter->stack[0];
    }
    failure.made_at = waits_[failure.goroutine];
  }

  Search& search_;
  const System& system_;
  const Witness& witness_;
  Counterexample run_;
  std::vector<GoroutineId> goroutines_;      // By place in the current state,
  std::vector<History> objects_;             // likewise.
  std::vector<std::vector<StepRef>> waits_;  // For a stuck goroutine, where its objects were made.
};

}  // namespace

Failure explain(Search& search, const Witness& witness) { return Replay(search, witness).failure(); }

bool keeps_growing(Search& search) {
  constexpr int telling_rounds = 4;
  struct Growth {
    std::size_t goroutines = 0;
    int rounds = 0;
  };
  absl::flat_hash_map<const Shape*, Growth> spawners;
  bool grows = false;
  walk_to(search, search.widest, [&](const Expander& expander, std::size_t successor) {
    const std::size_t goroutines = expander.next.goroutines.size();
    if (goroutines > expander.state.goroutines.size()) {
      Growth& growth = spawners[expander.state.goroutines[expander.finder.moves[successor].goroutine].shape];
      if (goroutines > growth.goroutines) {
        growth.goroutines = goroutines;
        grows |= ++growth.rounds == telling_rounds;
      }
    }
  });
  return grows;
}

}  // namespace chanwatch::checker
