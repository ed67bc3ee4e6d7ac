#include "static/checker/search.hpp"

#include <algorithm>
#include <numeric>

#include "static/checker/batch.hpp"

namespace chanwatch::checker {
namespace {

constexpr std::size_t slots_in_a_batch = 1 << 19;    // Bounds the memory of a batch of large states.
constexpr std::size_t states_after_a_loss = 30'000;  // Only failures are left to find, so the search winds down.
constexpr std::size_t judging_bytes_per_state = 28;

// A waiter that makes a state without moves a global deadlock, or `nowhere`.
ObjectIndex deadlocked_goroutine(const State& state, bool classic) {
  const auto waiter = std::ranges::find_if(
      state.goroutines, [&](Node node) { return !node.shape->may_rest && (classic || node.shape->is_main); });
  return waiter == state.goroutines.end() ? nowhere : waiter - state.goroutines.begin();
}

}  // namespace

// What a thread made of some states.
struct Search::Share {
  struct Expanded {
    StateId state;
    Graph::Expansion expansion;
    std::uint32_t successors;
    std::uint32_t sightings_end;
    std::uint32_t goroutines;
    std::uint32_t slots;
    Cutoff cutoff;
  };

  std::vector<Expanded> expanded;
  Successors successors;
  std::vector<Witness> witnesses;
};

Search::Search(const Plan& given)
    : plan(given), tables(plan.system, plan.usage, {plan.options.classic, plan.endless_loop}) {
  Expander& expander = *expanders_.emplace_back(std::make_unique<Expander>(plan, tables));
  cut_off(expander.start().cutoff);
  graph.insert(expander.packed, Graph::hash_of(expander.packed), no_state);
}

Expander& Search::open(StateId state, bool in_full) {
  expanders_[0]->open(graph.bytes(state), in_full);
  return *expanders_[0];
}

std::size_t Search::memory() const {
  return graph.memory() + graph.size() * judging_bytes_per_state + tables.bytes() + drops.capacity() * sizeof(Drop);
}

bool Search::run(std::size_t pause_at) {
  std::vector<StateId> batch;
  while (check_limits()) {
    if (graph.size() >= pause_at) {
      return false;
    }
    const std::size_t room = std::clamp<std::size_t>(slots_in_a_batch / (most_slots_ + 1), 1, largest_batch);
    if (!to_expand_in_full_.empty()) {
      const auto end = to_expand_in_full_.begin() + std::min(room, to_expand_in_full_.size());
      batch.assign(to_expand_in_full_.begin(), end);
      to_expand_in_full_.erase(to_expand_in_full_.begin(), end);
      expand_batch(batch, true);
    } else if (next_ < graph.size()) {
      batch.resize(std::min(room, graph.size() - next_));
      std::iota(batch.begin(), batch.end(), next_);
      next_ += batch.size();
      expand_batch(batch, false);
    } else if (reduced && cycles_broken_below_ < graph.size()) {
      find_ignoring_cycles();
    } else {
      break;
    }
  }
  return true;
}

bool Search::check_limits() {
  const Limit limit = limit_reached(plan.options, graph.size(), memory(), plan.out_of_time());
  cut_off({limit});
  stopped_ |= limit != Limit::None || graph.size() > last_state_;
  return !stopped_;
}

void Search::cut_off(Cutoff new_cutoff) {
  if (cutoff.limit == Limit::None && new_cutoff.limit != Limit::None) {
    cutoff = new_cutoff;
    last_state_ = graph.size() + states_after_a_loss;
  }
}

void Search::expand_batch(std::span<const StateId> batch, bool in_full) {
  std::vector<Share> shares(shares_in(batch.size()));
  const std::size_t threads = threads_for(batch.size(), plan.options);
  while (expanders_.size() < threads) {
    expanders_.push_back(std::make_unique<Expander>(plan, tables));
  }
  share_out(shares.size(), threads, [&](std::size_t thread, std::size_t index) {
    const std::size_t end = std::min(batch.size(), (index + 1) * share_size);
    for (std::size_t i = index * share_size; i < end && (i % 8 != 7 || !plan.out_of_time()); ++i) {
      expand(*expanders_[thread], batch[i], in_full, shares[index]);
    }
  });
  for (Share& share : shares) {
    if (check_limits()) {
      merge(share);
    }
  }
}

void Search::expand(Expander& expander, StateId id, bool in_full, Share& share) const {
  expander.open(graph.bytes(id), in_full);
  const State& state = expander.state;
  const bool untracked = (state.flags & flag::untracked) != 0;
  const bool judged = (state.flags & (flag::exiting | flag::lost)) == 0;
  const auto sight = [&](FailureKind kind, StepRef step, std::uint32_t successor, std::size_t subject) -> Witness& {
    return share.witnesses.emplace_back(Witness{kind, step, id, successor, static_cast<ObjectIndex>(subject),
                                                Persistence::Abandoned, untracked, in_full});
  };

  if (judged && expander.finder.enabled == 0) {
    const ObjectIndex waiter = deadlocked_goroutine(state, plan.options.classic);
    if (waiter != nowhere || (state.flags & flag::abandoned) != 0) {
      sight(FailureKind::GlobalDeadlock, waiter == nowhere ? StepRef{} : state.goroutines[waiter].shape->at,
            Witness::no_successor, waiter);
    }
  }
  for_each_member(judged ? expander.stuck : 0, [&](std::uint32_t goroutine) {
    const Shape& shape = *state.goroutines[goroutine].shape;
    if (!shape.may_rest) {
      const bool is_dropped = (expander.dropped & only(goroutine)) != 0;
      sight(FailureKind::Stuck, shape.at, is_dropped ? 0 : Witness::no_successor, goroutine).persistence =
          (expander.reducer.abandoned() & only(goroutine)) != 0 ? Persistence::Abandoned : Persistence::Lingers;
    }
  });

  const auto count = static_cast<std::uint32_t>(expander.successors());
  Cutoff first_loss;
  for (std::uint32_t successor = 0; successor < count; ++successor) {
    const Effect effect = expander.go(successor);
    if (effect.fault) {
      const std::uint8_t goroutine = expander.finder.moves[successor].goroutine;
      sight(*effect.fault, state.goroutines[goroutine].shape->at, successor, goroutine);
    }
    if (first_loss.limit == Limit::None) {
      first_loss = effect.cutoff;
    }
    const State& next = expander.next;
    for (std::size_t object = 0; judged && expander.packer.left_garbage(next) && object < next.objects.size();
         ++object) {
      if (expander.packer.place_of_object(object) == nowhere && next.objects[object].shape->holds_messages()) {
        sight(FailureKind::UnreceivedMessage, next.objects[object].shape->origin(), successor, object);
      }
    }
    share.successors.add(expander.packed);
  }
  share.successors.look_up(graph);

  const auto expansion = expander.dropped != 0 ? Graph::Expansion::Drop
                         : expander.reduced    ? Graph::Expansion::Reduced
                                               : Graph::Expansion::Full;
  share.expanded.push_back({id, expansion, count, static_cast<std::uint32_t>(share.witnesses.size()),
                            static_cast<std::uint32_t>(state.goroutines.size()),
                            static_cast<std::uint32_t>(state.slots.size() + state.objects.size()), first_loss});
}

void Search::merge(Share& share) {
  std::size_t witness = 0;
  for (const Share::Expanded& expanded : share.expanded) {
    const std::span<const StateId> successors = share.successors.enter(graph, expanded.state, expanded.successors);
    graph.set_successors(expanded.state, successors, expanded.expansion);
    for (; witness < expanded.sightings_end; ++witness) {
      record(share.witnesses[witness], successors);
    }
    cut_off(expanded.cutoff);
    reduced |= expanded.expansion == Graph::Expansion::Reduced;
    most_slots_ = std::max<std::size_t>(most_slots_, expanded.slots);
    if (expanded.goroutines > most_goroutines_) {
      most_goroutines_ = expanded.goroutines;
      widest = expanded.state;
    }
  }
}

void Search::record(const Witness& witness, std::span<const StateId> successors) {
  const Key key{witness.kind, witness.step, witness.untracked};
  if (witness.kind != FailureKind::Stuck && witness.kind != FailureKind::UnreceivedMessage) {
    faults.try_emplace(key, witness);
  } else if (witness.successor == Witness::no_successor) {
    kept_waiters.try_emplace(key, witness);
  } else {
    drops.push_back({witness, successors[witness.successor]});
  }
}

// A cycle of reduced states could put off a move for ever, so one state of each is expanded in full. An older reduced
// state has no edge to a newer one, so each state is looked at once.
void Search::find_ignoring_cycles() {
  enum Mark : std::uint8_t { Unseen, OnPath, Finished, Chosen };
  const StateId first = std::exchange(cycles_broken_below_, graph.size());
  std::vector<Mark> marks(graph.size() - first, Unseen);
  std::vector<std::pair<StateId, std::uint32_t>> path;
  const auto visit = [&](StateId state) {
    if (state < first || graph.expansion(state) == Graph::Expansion::Full) {
      return;
    }
    if (marks[state - first] == Unseen) {
      marks[state - first] = OnPath;
      path.emplace_back(state, 0);
    } else if (marks[state - first] == OnPath) {
      while (graph.expansion(state) == Graph::Expansion::Drop) {
        state = graph.successors(state)[0];
      }
      if (std::exchange(marks[state - first], Chosen) != Chosen) {
        to_expand_in_full_.push_back(state);
      }
    }
  };
  for (StateId root = first; root < graph.size(); ++root) {
    visit(root);
    while (!path.empty()) {
      const StateId state = path.back().first;
      if (path.back().second < graph.successors(state).size()) {
        visit(graph.successors(state)[path.back().second++]);
      } else {
        marks[state - first] = std::max(marks[state - first], Finished);
        path.pop_back();
      }
    }
  }
}

}  // namespace chanwatch::checker
