#include "static/checker/induction.hpp"

#include <absl/container/flat_hash_map.h>

#include <functional>

#include "static/checker/batch.hpp"
#include "static/checker/liveness.hpp"
#include "static/checker/parts.hpp"

namespace chanwatch::checker {
namespace {

constexpr std::size_t most_parts = 50'000;
constexpr std::size_t most_path_states = 200'000;  // For all waiters together.

bool is_channel_operation(Op op) { return op >= Op::Send && op <= Op::Capacity; }

class Prover {
 public:
  Prover(const Plan& plan, bool cut_bridges) : plan_(plan), cut_bridges_(cut_bridges) {}

  void prove(Induction& induction) {
    if (find_parts()) {
      // A path over a stub rests on the liveness of the far side.
      live_ = safe_ || !cut_bridges_;
      for (StateId part = 0; part < parts_.size(); ++part) {
        check(part);
      }
      const bool paths_are_real = live_ || !cut_bridges_;
      const std::array proved{plan_.options.classic ? live_ : main_is_live_ && paths_are_real, live_, safe_,
                              received_ && paths_are_real};
      std::ranges::transform(induction.proved, proved, induction.proved.begin(), std::logical_or());
      induction.loops.insert(tables_.freely_tested_loops().begin(), tables_.freely_tested_loops().end());
    }
    induction.states += parts_.size() + path_states_.size();
  }

 private:
  // One move. On a stub that may be closed, a receive has two outcomes.
  struct Transition {
    std::vector<State> outcomes;
    Effect effect;
    bool is_assured = true;  // A path may count on it.
  };

  struct Opened {
    State state;
    MoveFinder finder;
    GoroutineSet at_stubs = 0;
    bool fits_stubs = true;  // No goroutine does to a stub what the induction does not cover.
  };

  using Query = std::tuple<StateId, bool, ObjectIndex>;  // One of path_states_, and a Subject in it.

  bool is_exhausted(const Graph& graph, std::size_t most) const {
    return graph.size() > most ||
           limit_reached(plan_.options, parts_.size(), parts_.memory() + path_states_.memory() + tables_.bytes(),
                         plan_.out_of_time()) != Limit::None;
  }

  StateId enter(Graph& graph, const State& state) {
    const Bytes bytes = packer_.pack(state);
    return graph.insert(bytes, Graph::hash_of(bytes), no_state);
  }

  Opened open(Bytes bytes) {
    Opened opened{.finder = MoveFinder(tables_, false)};
    State& state = opened.state;
    unpack(bytes, tables_, state);
    opened.finder.find(state);
    for (std::size_t goroutine = 0; goroutine < state.goroutines.size(); ++goroutine) {
      const Node node = state.goroutines[goroutine];
      for (const Offer& offer : node.shape->offers) {
        if (is_channel_operation(offer.op) && Stub::at(state, state.bind(node, offer.operands[0]))) {
          opened.at_stubs |= only(goroutine);
          // No data may cross, as it could link the two sides or decide the path.
          const bool is_plain = offer.op == Op::Send      ? offer.operands[1] <= unknown_value
                                : offer.op == Op::Receive ? !offer.wants_first
                                                          : offer.op == Op::Close;
          opened.fits_stubs &= is_plain && step_at(plan_.system, node.shape->at).op != Op::Select;
        }
      }
    }
    return opened;
  }

  // For the one move, a buffer that gives the outcome takes the stub's place.
  Transition use_stub(const State& state, std::uint8_t goroutine, bool spends) {
    const Node node = state.goroutines[goroutine];
    const Offer& offer = node.shape->offers[0];
    const Value channel = state.bind(node, offer.operands[0]);
    Stub stub = Stub::at(state, channel).value_or(Stub{});
    Transition transition{.is_assured = !stub.spent && !node.shape->may_rest};
    stub.spent = spends;
    const Value outcomes = offer.op == Op::Receive && offer.wants_second && stub.may_close ? 2 : 1;
    for (Value closed = 0; closed < outcomes; ++closed) {
      Values buffer{static_cast<Value>(Kind::Channel), 1, closed, 0, 0};
      if (offer.op == Op::Receive && closed == 0) {
        buffer.push_back(0);
      }
      State& next = transition.outcomes.emplace_back(state);
      next.objects[index_of(channel)] = {&tables_.object(buffer)};
      if (const Effect effect = machine_.apply(next, {goroutine}); effect.cutoff.limit != Limit::None) {
        transition.effect = effect;
      }
      next.objects[index_of(channel)] = stub.node(tables_);
    }
    return transition;
  }

  std::vector<Transition> transitions_of(const Opened& opened, bool spends) {
    std::vector<Transition> transitions;
    for (const Move& move : opened.finder.moves) {
      if ((opened.at_stubs & only(move.goroutine)) == 0) {
        Transition& transition = transitions.emplace_back();
        transition.effect = machine_.apply(transition.outcomes.emplace_back(opened.state), move);
      }
    }
    for_each_member(opened.at_stubs,
                    [&](std::uint32_t goroutine) { transitions.push_back(use_stub(opened.state, goroutine, spends)); });
    return transitions;
  }

  bool add_parts_of(const State& state) {
    State tidied;
    unpack(packer_.pack(state), tables_, tidied);
    for (std::size_t object = 0; is_checked(state) && object < state.objects.size(); ++object) {
      received_ &= packer_.place_of_object(object) != nowhere || !state.objects[object].shape->holds_messages();
    }
    const std::optional<std::vector<State>> parts = splitter_.split(tidied);
    for (std::size_t index = 0; parts && index < parts->size(); ++index) {
      enter(parts_, (*parts)[index]);
    }
    return parts.has_value();
  }

  bool find_parts() {
    State start;
    if (machine_.start(start).cutoff.limit != Limit::None || !add_parts_of(start)) {
      return false;
    }
    for (StateId part = 0; part < parts_.size(); ++part) {
      const Opened opened = open(parts_.bytes(part));
      if (!opened.fits_stubs || is_exhausted(parts_, most_parts)) {
        return false;
      }
      for (const Transition& transition : transitions_of(opened, false)) {
        safe_ &= !transition.effect.fault;
        if (transition.effect.cutoff.limit != Limit::None ||
            !std::ranges::all_of(transition.outcomes, [&](const State& next) { return add_parts_of(next); })) {
          return false;
        }
      }
    }
    return true;
  }

  // An exit excuses the waits of its own part. Parts that count on those waits do not see it, so then it excuses none.
  bool is_checked(const State& state) const { return cut_bridges_ || (state.flags & flag::exiting) == 0; }

  void check(StateId part) {
    const Opened opened = open(parts_.bytes(part));
    const State& state = opened.state;
    if (!is_checked(state)) {
      return;
    }
    for (ObjectIndex goroutine = 0; goroutine < static_cast<ObjectIndex>(state.goroutines.size()); ++goroutine) {
      const Shape& shape = *state.goroutines[goroutine].shape;
      const bool waits = ((opened.finder.enabled | opened.at_stubs) & only(goroutine)) == 0 && !shape.may_rest;
      if (waits && (live_ || (shape.is_main && main_is_live_)) && !can_be_served(state, {true, goroutine})) {
        live_ = false;
        main_is_live_ &= !shape.is_main;
      }
    }
    for (ObjectIndex object = 0; received_ && object < static_cast<ObjectIndex>(state.objects.size()); ++object) {
      received_ = !state.objects[object].shape->holds_messages() || can_be_served(state, {false, object});
    }
  }

  Query query_of(const State& state, Subject subject) {
    const StateId id = enter(path_states_, state);
    return {id, subject.is_goroutine,
            subject.is_goroutine ? packer_.place_of_goroutine(subject.place) : packer_.place_of_object(subject.place)};
  }

  // Breadth first. It recurs only past a stub, which is then spent.
  bool can_be_served(const State& from, Subject subject) {
    const Query root = query_of(from, subject);
    std::vector<Query> queue{root};
    absl::flat_hash_map<Query, Query> parents{{root, root}};
    for (std::size_t next = 0; next < queue.size() && !is_exhausted(path_states_, most_path_states); ++next) {
      const Query query = queue[next];
      if (std::get<2>(query) == nowhere) {
        continue;
      }
      const auto reach = [&](Query successor) {
        if (parents.try_emplace(successor, query).second) {
          queue.push_back(successor);
        }
      };
      const auto known = answers_.find(query);
      if (known != answers_.end() ? known->second : is_served_or_goes_on(query, reach)) {
        for (Query each = query; each != root; each = parents.at(each)) {
          answers_[each] = true;
        }
        return answers_[root] = true;
      }
    }
    return answers_[root] = false;
  }

  bool is_served_or_goes_on(Query query, const std::function<void(Query)>& reach) {
    const Opened opened = open(path_states_.bytes(std::get<0>(query)));
    const Subject subject{std::get<1>(query), std::get<2>(query)};
    if (is_served(opened.state, opened.finder, subject)) {
      return true;
    }
    for (const Transition& transition : opened.fits_stubs ? transitions_of(opened, true) : std::vector<Transition>()) {
      if (!transition.is_assured || transition.effect.cutoff.limit != Limit::None) {
        continue;
      }
      if (transition.outcomes.size() == 1) {
        reach(query_of(transition.outcomes[0], subject));
      } else if (std::ranges::all_of(transition.outcomes,
                                     [&](const State& next) { return can_be_served(next, subject); })) {
        return true;
      }
    }
    return false;
  }

  const Plan& plan_;
  bool cut_bridges_;
  Tables tables_{plan_.system, plan_.usage, {plan_.options.classic, plan_.endless_loop}};
  Machine machine_{plan_.system, tables_, plan_.control, {plan_.options.goroutine_limit}};
  Splitter splitter_{tables_, plan_.system, cut_bridges_};
  Packer packer_{true};
  Graph parts_;
  Graph path_states_;
  absl::flat_hash_map<Query, bool> answers_;
  bool safe_ = true;
  bool live_ = true;
  bool main_is_live_ = true;
  bool received_ = true;
};

}  // namespace

Induction prove_by_parts(const Plan& plan) {
  Induction induction;
  // Cutting comes first, as it ends soon where it does not apply.
  for (const bool cut_bridges : {true, false}) {
    if (!induction.proves_all()) {
      Prover(plan, cut_bridges).prove(induction);
    }
  }
  return induction;
}

}  // namespace chanwatch::checker
