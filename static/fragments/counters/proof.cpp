#include "static/fragments/counters/proof.hpp"

#include <z3++.h>

#include <algorithm>
#include <numeric>

#include "base/components.hpp"
#include "static/fragments/counters/machine.hpp"

namespace chanwatch::fragments::counters {
namespace {

using Clock = std::chrono::steady_clock;
using Vector = std::map<Counter, std::int64_t>;  // It has no zeros.

constexpr std::size_t most_controls = 1500;
constexpr Counter most_counters = 200;
constexpr std::int64_t largest_factor = 1 << 30;

struct GiveUp {};

std::int64_t at(const Vector& vector, Counter counter) {
  const auto found = vector.find(counter);
  return found == vector.end() ? 0 : found->second;
}

void normalise(Vector& vector) {
  std::erase_if(vector, [](const auto& entry) { return entry.second == 0; });
  std::int64_t divisor = 0;
  for (const auto& [counter, factor] : vector) {
    divisor = std::gcd(divisor, factor);
  }
  for (auto& [counter, factor] : vector) {
    factor /= divisor;
    if (std::abs(factor) > largest_factor) {
      throw GiveUp{};
    }
  }
}

// Subtracts a multiple of `pivot` so that the counter becomes zero.
void eliminate(Vector& vector, const Vector& pivot, Counter counter) {
  const std::int64_t times = at(vector, counter);
  if (times == 0) {
    return;
  }
  for (auto& entry : vector) {
    entry.second *= pivot.at(counter);
  }
  for (const auto& [other, factor] : pivot) {
    vector[other] -= times * factor;
  }
  normalise(vector);
}

// The counters' values in a control state lie in the span of these vectors. Each has its own first counter.
class Span {
 public:
  const std::map<Counter, Vector>& basis() const { return basis_; }

  bool add(Vector vector) {
    for (normalise(vector); !vector.empty();) {
      const auto [known, added] = basis_.try_emplace(vector.begin()->first, vector);
      if (added) {
        return true;
      }
      eliminate(vector, known->second, known->first);
    }
    return false;
  }

  std::set<Counter> occupied() const {
    std::set<Counter> counters;
    for (const auto& [first, vector] : basis_) {
      std::ranges::transform(vector, std::inserter(counters, counters.end()), &Vector::value_type::first);
    }
    return counters;
  }

  std::vector<Vector> after(const Move& move) const {
    std::vector<Vector> vectors;
    std::ranges::transform(basis_, std::back_inserter(vectors), [](const auto& entry) { return entry.second; });
    for (const auto& [counter, range] : move.guard) {
      const auto pivot =
          std::ranges::find_if(vectors, [&, zero = counter](const Vector& each) { return each.contains(zero); });
      if (range.high == 0 && pivot != vectors.end()) {
        const Vector removed = std::move(*pivot);
        vectors.erase(pivot);
        for (Vector& vector : vectors) {
          eliminate(vector, removed, counter);
        }
      }
    }
    for (Vector& vector : vectors) {
      for (const auto& [counter, change] : move.changes) {
        for (Counter fixed = 0; fixed < first_variable; ++fixed) {
          vector[counter] += change.terms[fixed] * at(vector, fixed);
        }
      }
    }
    return vectors;
  }

 private:
  std::map<Counter, Vector> basis_;
};

class Prover {
 public:
  Prover(z3::solver& solver, Machine& machine, const std::set<checker::StepRef>& repeated, Clock::time_point deadline)
      : solver_(solver), context_(solver.ctx()), machine_(machine), repeated_(repeated), deadline_(deadline) {}

  // Nothing if another step turned out to be repeated.
  std::optional<Proof> prove() {
    if (!find_invariant()) {
      return {};
    }
    rank_moves();
    Proof proof{true, true};
    for (const State& state : states_) {
      judge_ends(state, proof);
    }
    return proof;
  }

 private:
  struct Edge {
    Move move;
    std::optional<std::uint32_t> to;  // None ends the process.
    bool cyclic = true;               // It is not yet shown to be taken only finitely often.
    bool left_out = false;
  };
  struct State {
    const Control* control = nullptr;
    Span span;
    std::set<Guard> possible;
    std::vector<Edge> edges;
  };

  // Makes the solver assume a state's invariant, for as long as it lasts.
  class Assumed {
   public:
    Assumed(z3::solver& solver, const Span& span) : solver_(solver) {
      z3::context& context = solver.ctx();
      solver.push();
      for (const auto& [first, vector] : span.basis()) {
        const z3::expr weight = context.constant(context.int_symbol(static_cast<int>(first)), context.real_sort());
        for (const auto& [counter, factor] : vector) {
          const z3::expr term = context.real_val(factor) * weight;
          if (const auto [known, added] = values_.try_emplace(counter, term); !added) {
            known->second = known->second + term;
          }
        }
      }
      for (const auto& [counter, value] : values_) {
        solver.add(value >= 0);
      }
      solver.add(value(0) == 1);
    }
    Assumed(const Assumed&) = delete;
    Assumed& operator=(const Assumed&) = delete;
    ~Assumed() { Z3_solver_pop(solver_.ctx(), solver_, 1); }

    z3::expr value(Counter counter) const {
      const auto found = values_.find(counter);
      return found == values_.end() ? solver_.ctx().real_val(0) : found->second;
    }

    // Counters are whole numbers, so one that is not within a bound misses it by at least 1.
    z3::expr misses(const Guard& guard) const {
      z3::expr missed = solver_.ctx().bool_val(false);
      for (const auto& [counter, range] : guard) {
        missed = missed || value(counter) <= solver_.ctx().real_val(range.low - 1);
        missed = range.high ? missed || value(counter) >= solver_.ctx().real_val(*range.high + 1) : missed;
      }
      return missed;
    }

    z3::expr meets(const Guard& guard) const {
      z3::expr met = solver_.ctx().bool_val(true);
      for (const auto& [counter, range] : guard) {
        met = met && value(counter) >= solver_.ctx().real_val(range.low);
        met = range.high ? met && value(counter) <= solver_.ctx().real_val(*range.high) : met;
      }
      return met;
    }

    bool allows(const z3::expr& condition) {
      solver_.push();
      solver_.add(condition);
      const bool allowed = solver_.check() != z3::unsat;
      solver_.pop();
      return allowed;
    }

   private:
    z3::solver& solver_;
    std::map<Counter, z3::expr> values_;
  };

  std::uint32_t reach(const Span& from, Move& move, std::set<std::uint32_t>& open) {
    const auto [known, added] = ids_.try_emplace(std::move(move.next), states_.size());
    if (added) {
      states_.push_back({&known->first});
    }
    for (Vector& vector : from.after(move)) {
      if (states_[known->second].span.add(std::move(vector))) {
        open.insert(known->second);
      }
    }
    return known->second;
  }

  bool find_invariant() {
    const std::size_t known_repeated = repeated_.size();
    Span parameters;
    for (Counter fixed = 0; fixed < first_variable; ++fixed) {
      parameters.add({{fixed, 1}});
    }
    std::set<std::uint32_t> open;
    Move first = machine_.start();
    if (first.end == Move::End::Fails) {
      throw GiveUp{};
    }
    for (reach(parameters, first, open); !open.empty();) {
      State& state = states_[open.extract(open.begin()).value()];
      const Span span = state.span;
      const std::set<Counter> occupied = span.occupied();
      std::vector<Move> moves = machine_.moves(*state.control, occupied);
      if (repeated_.size() != known_repeated) {
        return false;
      }
      if (states_.size() > most_controls || *occupied.rbegin() > most_counters || Clock::now() > deadline_) {
        throw GiveUp{};
      }
      state.edges.clear();
      std::optional<Assumed> assumed;
      std::set<Guard> impossible;
      for (Move& move : moves) {
        if (!move.guard.empty() && !state.possible.contains(move.guard)) {
          const auto is_empty = [&](const auto& entry) {
            return entry.second.low > 0 && !occupied.contains(entry.first);
          };
          if (impossible.contains(move.guard) || std::ranges::any_of(move.guard, is_empty)) {
            continue;
          }
          if (!assumed) {
            assumed.emplace(solver_, span);
          }
          if (!assumed->allows(assumed->meets(move.guard))) {
            impossible.insert(move.guard);
            continue;
          }
          state.possible.insert(move.guard);
        }
        if (move.end == Move::End::Fails) {
          throw GiveUp{};
        }
        const auto to = move.end == Move::End::Exits ? std::nullopt : std::optional(reach(span, move, open));
        state.edges.push_back({std::move(move), to, to.has_value()});
      }
    }
    return true;
  }

  // An edge between two components is taken at most once. Returns the others.
  std::vector<Edge*> find_cyclic() {
    std::vector<std::vector<std::uint32_t>> next(states_.size());
    for (std::size_t id = 0; id < states_.size(); ++id) {
      for (const Edge& edge : states_[id].edges) {
        if (edge.cyclic && edge.to) {
          next[id].push_back(*edge.to);
        }
      }
    }
    std::vector<Edge*> cyclic;
    for_each_component(
        next.size(), [&](std::uint32_t id) -> const auto& { return next[id]; },
        [&](std::span<const std::uint32_t> component) {
          for (const std::uint32_t id : component) {
            for (Edge& edge : states_[id].edges) {
              edge.cyclic = edge.cyclic && std::ranges::find(component, edge.to) != component.end();
              if (edge.cyclic) {
                cyclic.push_back(&edge);
              }
            }
          }
        });
    return cyclic;
  }

  // Looks for a weighted sum of the counters that no edge raises. Those that lower it are taken finitely often.
  bool rank_by_counters(const std::vector<Edge*>& edges) {
    solver_.push();
    std::map<std::map<Counter, Value>, z3::expr> effects;
    z3::expr total = context_.real_val(0);
    for (const Edge* edge : edges) {
      const auto [known, added] = effects.try_emplace(edge->move.changes, context_.real_val(0));
      if (!added) {
        continue;
      }
      for (const auto& [counter, change] : edge->move.changes) {
        const z3::expr weight = context_.constant(context_.int_symbol(static_cast<int>(counter)), context_.real_sort());
        solver_.add(change == number(change.terms[0]) ? weight >= 0 : weight == 0);
        known->second = known->second + change.terms[0] * weight;
      }
      solver_.add(known->second <= 0);
      total = total + known->second;
    }
    solver_.add(total <= -1);
    const bool found = solver_.check() == z3::sat;
    if (found) {
      const z3::model model = solver_.get_model();
      for (Edge* edge : edges) {
        edge->cyclic = !model.eval(effects.at(edge->move.changes) < 0, true).is_true();
      }
    }
    solver_.pop();
    return found;
  }

  // A free choice can take its way out of a cycle.
  bool leave_out(Move::Cause cause) {
    bool any = false;
    for (State& state : states_) {
      for (Edge& edge : state.edges) {
        const auto is_way_out = [&](const Edge& other) {
          return other.move.actor == edge.move.actor && !other.cyclic && !other.left_out;
        };
        if (edge.cyclic && edge.move.cause == cause &&
            (cause == Move::Cause::Outside || std::ranges::any_of(state.edges, is_way_out))) {
          edge.cyclic = false;
          any = edge.left_out = true;
        }
      }
    }
    return any;
  }

  void rank_moves() {
    for (std::vector<Edge*> cyclic = find_cyclic(); !cyclic.empty(); cyclic = find_cyclic()) {
      if (!rank_by_counters(cyclic) && !leave_out(Move::Cause::Choice) && !leave_out(Move::Cause::Outside)) {
        throw GiveUp{};
      }
    }
  }

  void judge_ends(const State& state, Proof& proof) {
    if (std::ranges::any_of(state.edges, [](const Edge& edge) { return !edge.left_out && edge.move.guard.empty(); })) {
      return;
    }
    Assumed assumed(solver_, state.span);
    for (const Edge& edge : state.edges) {
      if (!edge.left_out) {
        solver_.add(assumed.misses(edge.move.guard));
      }
    }
    z3::expr waits = context_.bool_val(!std::ranges::all_of(
        state.control->goroutines, [&](const Goroutine& each) { return machine_.may_rest(each); }));
    z3::expr unread = context_.bool_val(false);
    for (const Counter counter : state.span.occupied()) {
      waits = machine_.counts_waiters(counter) ? waits || assumed.value(counter) >= 1 : waits;
      unread = machine_.counts_messages(counter) ? unread || assumed.value(counter) >= 1 : unread;
    }
    if (assumed.allows(waits)) {
      throw GiveUp{};
    }
    proof.empties_buffers = proof.empties_buffers && !assumed.allows(unread);
  }

  z3::solver& solver_;
  z3::context& context_;
  Machine& machine_;
  const std::set<checker::StepRef>& repeated_;
  Clock::time_point deadline_;
  std::map<Control, std::uint32_t> ids_;
  std::deque<State> states_;
};

// A parameter is 0, or 1 + n or -1 - n for a natural number n. That decides the usual guards. With `one_apart` it is
// 1 or 2 + n instead of 1 + n, which decides whether there is anything in `items[1:]`.
std::vector<std::vector<Value>> cases_of(std::span<const std::int32_t> lowest, bool one_apart) {
  std::vector<std::vector<Value>> cases{{}};
  for (std::size_t index = 0; index < lowest.size(); ++index) {
    for (const std::vector<Value>& shorter : std::exchange(cases, {})) {
      for (std::int32_t sign = 1; sign >= lowest[index]; --sign) {
        cases.emplace_back(shorter).emplace_back(number(one_apart && sign == 1 ? 2 : sign)).terms[1 + index] = sign;
      }
      if (one_apart) {
        cases.emplace_back(shorter).push_back(number(1));
      }
    }
  }
  return cases;
}

Proof prove_cases(const checker::System& system, const std::vector<std::vector<Value>>& cases,
                  Clock::time_point deadline) {
  const checker::Usage usage(system);
  z3::context context;
  z3::solver solver(context, z3::solver::simple());
  std::set<checker::StepRef> repeated;
  Proof all{true, true};
  try {
    for (const std::vector<Value>& parameters : cases) {
      std::optional<Proof> proof;
      while (!proof) {
        Machine machine(system, usage, parameters, repeated);
        proof = Prover(solver, machine, repeated, deadline).prove();
      }
      all.empties_buffers &= proof->empties_buffers;
    }
  } catch (const GiveUp&) {
    return {};
  }
  return all;
}

}  // namespace

Proof prove(const checker::System& system, std::span<const std::int32_t> lowest, Clock::time_point deadline) {
  if (lowest.size() > most_parameters) {
    return {};
  }
  const Proof proof = prove_cases(system, cases_of(lowest, false), deadline);
  const bool is_cheap = lowest.size() <= most_parameters / 2;
  return proof.live_and_safe || !is_cheap ? proof : prove_cases(system, cases_of(lowest, true), deadline);
}

}  // namespace chanwatch::fragments::counters
