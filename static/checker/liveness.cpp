#include "static/checker/liveness.hpp"

#include <absl/container/flat_hash_set.h>

#include <algorithm>

#include "base/components.hpp"

namespace chanwatch::checker {
namespace {

// What lies ahead of a state, as a set of bits.
namespace ahead {
constexpr std::uint8_t final_component = 1;
constexpr std::uint8_t exit = 2;
constexpr std::uint8_t cutoff = 4;
constexpr std::uint8_t frontier = 8;  // A state that the search did not get to.
}  // namespace ahead

GoroutineSet movers(const Move& move) {
  return only(move.goroutine) | (move.receiver == nobody ? 0 : only(move.receiver));
}

class LivenessCheck {
 public:
  explicit LivenessCheck(Search& search)
      : search_(search), graph_(search.graph), component_(graph_.size(), no_state), ahead_(graph_.size()) {}

  LivenessResult check() {
    for_each_component(
        graph_.size(), [&](StateId state) { return graph_.successors(state); },
        [&](std::span<const StateId> members) { visit(members); });
    for (Search::Drop drop : search_.drops) {
      if (component_[drop.witness.state] == component_[drop.after]) {
        drop.witness.persistence = Persistence::PilesUp;
      }
      if (counts(drop.after)) {
        record(drop.witness);
      }
    }
    // A complete graph shows these again in its final components, where their cost is known.
    for (const auto& [key, witness] : search_.kept_waiters) {
      if (search_.cutoff.limit != Limit::None && counts(witness.state)) {
        worst_.try_emplace(key, witness);
      }
    }
    for (const auto& [key, witness] : worst_) {
      liveness_.witnesses.push_back(witness);
    }
    return std::move(liveness_);
  }

 private:
  // Whether to be stuck in this state is a failure: the process is not bound to end.
  bool counts(StateId state) const {
    return (ahead_[state] & ahead::final_component) != 0 || ahead_[state] == ahead::frontier;
  }

  void record(const Witness& witness) {
    Witness& known = worst_.try_emplace({witness.kind, witness.step, witness.untracked}, witness).first->second;
    if (std::tie(witness.persistence, witness.state) < std::tie(known.persistence, known.state)) {
      known = witness;
    }
  }

  void visit(std::span<const StateId> members) {
    const StateId first = std::ranges::min(members);
    for (const StateId member : members) {
      component_[member] = first;
    }
    const std::uint8_t flags = flags_of(graph_.bytes(first));
    std::uint8_t later =
        ((flags & flag::exiting) != 0 ? ahead::exit : 0) | ((flags & flag::lost) != 0 ? ahead::cutoff : 0);
    const bool ending = later != 0;
    bool is_bottom = true;
    bool is_cycle = false;
    bool has_full_state = false;
    for (const StateId member : members) {
      has_full_state |= graph_.expansion(member) == Graph::Expansion::Full;
      for (const StateId successor : graph_.successors(member)) {
        is_cycle |= component_[successor] == first;
        if (component_[successor] != first) {
          is_bottom = false;
          later |= ahead_[successor];
        }
      }
    }
    if (is_bottom && !has_full_state) {
      later |= ahead::frontier;
    } else if (!ending && (is_bottom || (is_cycle && later == ahead::exit && can_stay(first)))) {
      later |= ahead::final_component;
      find_waiters(first, is_bottom);
    }
    for (const StateId member : members) {
      ahead_[member] = later;
      if (is_cycle && search_.plan.options.find_repeated_choices) {
        note_repeated_choices(member);
      }
    }
  }

  void note_repeated_choices(StateId state) {
    const Expander& expander = search_.reopen(state);
    const auto successors = graph_.successors(state);
    for (std::size_t i = 0; expander.dropped == 0 && i < successors.size(); ++i) {
      const Move& move = expander.finder.moves[i];
      const Shape& shape = *expander.state.goroutines[move.goroutine].shape;
      if (shape.chooses && component_[successors[i]] == component_[state]) {
        for (const ChoiceMade& choice : (*shape.outcomes.load())[move.way].choices) {
          liveness_.repeated_choices.insert(choice.at);
        }
      }
    }
  }

  // Whether a run can stay in a component without starving a goroutine that is always ready to leave it.
  bool can_stay(StateId first) {
    if (search_.reduced) {
      liveness_.needs_full_graph = true;
      return false;
    }
    const auto goroutines = static_cast<ObjectIndex>(search_.reopen(first).state.goroutines.size());
    for (ObjectIndex goroutine = 0; goroutine < goroutines; ++goroutine) {
      const auto rests_or_moves = [&](const Expander& expander, StateId state, Subject subject) {
        const auto successors = graph_.successors(state);
        for (std::size_t i = 0; expander.dropped == 0 && i < successors.size(); ++i) {
          if (component_[successors[i]] == first && (movers(expander.finder.moves[i]) & only(subject.place)) != 0) {
            return true;
          }
        }
        return !is_served(expander.state, expander.finder, subject);
      };
      if (!follow(first, {true, goroutine}, true, rests_or_moves)) {
        return false;
      }
    }
    return true;
  }

  void find_waiters(StateId first, bool is_bottom) {
    Expander& opened = search_.reopen(first);
    const State state = opened.state;
    const MoveFinder finder = opened.finder;
    opened.reducer.analyse(state, finder);
    const GoroutineSet known_stuck = opened.reducer.stuck();
    const auto never_served = [&](Subject subject) {
      return (is_bottom && finder.enabled == 0) ||
             !follow(first, subject, false, [](const Expander& expander, StateId, Subject now) {
               return is_served(expander.state, expander.finder, now);
             });
    };

    GoroutineSet stuck = known_stuck;
    for (ObjectIndex goroutine = 0; goroutine < static_cast<ObjectIndex>(state.goroutines.size()); ++goroutine) {
      if (((finder.enabled | stuck) & only(goroutine)) == 0 && never_served({true, goroutine})) {
        stuck |= only(goroutine);
      }
    }
    std::vector<ObjectIndex> unread;
    for (ObjectIndex object = 0; object < static_cast<ObjectIndex>(state.objects.size()); ++object) {
      if (state.objects[object].shape->holds_messages() && never_served({false, object})) {
        unread.push_back(object);
      }
    }

    Reducer& reducer = opened.reducer;
    reducer.analyse(state, finder);
    const auto report = [&](FailureKind kind, StepRef step, ObjectIndex subject, bool held) {
      record({kind, step, first, Witness::no_successor, subject, held ? Persistence::Lingers : Persistence::Abandoned,
              (state.flags & flag::untracked) != 0});
    };
    for_each_member(stuck, [&](std::uint32_t goroutine) {
      if (const Shape& shape = *state.goroutines[goroutine].shape; !shape.may_rest) {
        report(FailureKind::Stuck, shape.at, goroutine,
               std::ranges::any_of(finder.dependencies, [&](const Dependency& dependency) {
                 return dependency.goroutine == goroutine && reducer.access_by(~stuck, dependency.object) != 0;
               }));
      }
    });
    for (const ObjectIndex channel : unread) {
      report(FailureKind::UnreceivedMessage, state.objects[channel].shape->origin(), channel,
             reducer.access_by(~stuck, channel) != 0);
    }
  }

  // Follows a subject through the renamings on the edges, nearest states first, until `found` is true of it. Running
  // out of time counts as found.
  template <typename Found>
  bool follow(StateId first, Subject subject, bool within_component, Found found) {
    std::vector<std::pair<StateId, ObjectIndex>> queue{{first, subject.place}};
    absl::flat_hash_set<std::pair<StateId, ObjectIndex>> seen{queue[0]};
    for (std::size_t next = 0; next < queue.size(); ++next) {
      const auto [state, place] = queue[next];
      Expander& expander = search_.reopen(state);
      if (found(expander, state, Subject{subject.is_goroutine, place})) {
        return true;
      }
      if (next % 64 == 63 && search_.plan.out_of_time()) {
        liveness_.out_of_time = true;
        return true;
      }
      const auto successors = graph_.successors(state);
      for (std::size_t i = 0; i < successors.size(); ++i) {
        if (within_component && component_[successors[i]] != first) {
          continue;
        }
        expander.go(i);
        const ObjectIndex moved =
            subject.is_goroutine ? expander.packer.place_of_goroutine(place) : expander.packer.place_of_object(place);
        if (moved != nowhere && seen.emplace(successors[i], moved).second) {
          queue.emplace_back(successors[i], moved);
        }
      }
    }
    return false;
  }

  Search& search_;
  const Graph& graph_;
  std::vector<StateId> component_;  // Named by its first state.
  std::vector<std::uint8_t> ahead_;
  std::map<Search::Key, Witness> worst_;
  LivenessResult liveness_;
};

}  // namespace

bool is_served(const State& state, const MoveFinder& finder, Subject subject) {
  if (subject.is_goroutine) {
    return (finder.enabled & only(subject.place)) != 0;
  }
  return std::ranges::any_of(state.goroutines, [&](Node node) {
    return std::ranges::any_of(node.shape->offers, [&](const Offer& offer) {
      return offer.op == Op::Receive && state.bind(node, offer.operands[0]) == reference(subject.place);
    });
  });
}

LivenessResult check_liveness(Search& search) { return LivenessCheck(search).check(); }

}  // namespace chanwatch::checker
