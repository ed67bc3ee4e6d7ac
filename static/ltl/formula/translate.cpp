// The tableau of Couvreur (FM 1999). A state is a set of terms that must all hold. It is expanded by laws such as
// `a U b = b | (a & X (a U b))`, and a move that puts off a U or an M makes a promise. Each promise has an acceptance
// set, of the edges that do not make it. The paper keeps a whole expansion in one decision diagram. Here only guards
// are, and a move yields its letters to any that asks for less, as in Gastin and Oddoux (CAV 2001).
#include <absl/container/node_hash_map.h>

#include <algorithm>

#include "static/ltl/formula/automaton.hpp"
#include "static/ltl/formula/graph.hpp"
#include "static/ltl/formula/terms.hpp"

namespace chanwatch::ltl {
namespace {

using Kind = Term::Kind;

// Sorted. With a term it holds those that every move of the term expands too, so `G F a` and `G F a & F a` are one
// state. Leaving out whatever else is implied would lose promises: `G X F a` implies `F a`, but makes none.
using Obligations = std::vector<TermId>;

Obligations united(const Obligations& one, const Obligations& other) {
  Obligations all;
  all.reserve(one.size() + other.size());
  std::ranges::set_union(one, other, std::back_inserter(all));
  return all;
}

struct Move {
  Guard guard = any_letter;
  Obligations next;
  WideMarks promises = 0;
};
using Moves = std::vector<Move>;

class Tableau {
 public:
  Tableau(Terms& terms, Guards& guards, Budget& budget) : terms_(terms), guards_(guards), budget_(budget) {}

  Graph build(TermId formula) {
    Graph graph;
    graph.initial = {state_of(obligations_of(formula))};
    std::size_t arc_count = 0;
    while (graph.arcs.size() < states_.size()) {
      const Moves moves = moves_of_all(*states_[graph.arcs.size()]);
      arc_count += moves.size();
      budget_.limit(arc_count, max_edges, "edges");
      std::vector<Arc>& arcs = graph.arcs.emplace_back();
      for (const Move& move : moves) {
        arcs.push_back({move.guard, state_of(without_looser_bounds(move.next)), ~move.promises});
      }
    }
    graph.sets = promises_.size();
    for (std::vector<Arc>& arcs : graph.arcs) {
      for (Arc& arc : arcs) {
        arc.marks &= graph.all_marks();
      }
    }
    return graph;
  }

 private:
  std::uint32_t state_of(const Obligations& obligations) {
    const auto [entry, is_new] = numbers_.try_emplace(obligations, states_.size());
    if (is_new) {
      states_.push_back(&entry->first);
      budget_.limit(states_.size(), max_states, "states");
    }
    return entry->second;
  }

  // Of the deadlines that `G(a -> F[0:9] b)` has running, only the nearest matters. Bounded terms make no promises, so
  // none is lost.
  Obligations without_looser_bounds(Obligations obligations) {
    for (std::size_t index = obligations.size(); index-- > 0;) {
      const TermId duty = obligations[index];
      if (terms_[duty].bounded && std::ranges::any_of(obligations, [&](TermId other) {
            return other != duty && terms_[other].bounded && terms_.implies(other, duty);
          })) {
        obligations.erase(obligations.begin() + index);
      }
    }
    return obligations;
  }

  WideMarks promise_of(TermId term) {
    const std::size_t index = promises_.try_emplace(term, promises_.size()).first->second;
    budget_.limit(promises_.size(), max_wide_sets, "acceptance sets");
    return WideMarks{1} << index;
  }

  const Obligations& obligations_of(TermId id) {
    if (const auto known = obligations_.find(id); known != obligations_.end()) {
      return known->second;
    }
    const Term& term = terms_[id];
    Obligations obligations;
    if (term.kind == Kind::And) {
      for (const TermId operand : term.operands) {
        obligations = united(obligations, obligations_of(operand));
      }
    } else if (term.kind == Kind::Release || term.kind == Kind::StrongRelease) {
      obligations = united({id}, obligations_of(term.right()));
    } else if (id != true_term) {
      obligations = {id};
    }
    return obligations_[id] = std::move(obligations);
  }

  // Joins the moves that differ only in their guards, and leaves each the letters on which no other asks for less.
  Moves pruned(Moves moves) {
    std::ranges::sort(moves, {}, [](const Move& move) {
      return std::tuple<std::size_t, const Obligations&, WideMarks>(move.next.size(), move.next, move.promises);
    });
    Moves kept;
    std::vector<std::uint64_t> sketches;  // A bit for each duty, so that most pairs are told apart at once.
    for (Move& move : moves) {
      if (!kept.empty() && kept.back().promises == move.promises && kept.back().next == move.next) {
        move.guard = guards_.either(move.guard, kept.back().guard);
        kept.pop_back();
        sketches.pop_back();
      }
      std::uint64_t sketch = 0;
      for (const TermId duty : move.next) {
        sketch |= std::uint64_t{1} << duty % 61;
      }
      budget_.spend(kept.size() / 2);
      for (std::size_t other = 0; other < kept.size() && move.guard != no_letter; ++other) {
        if ((sketches[other] & ~sketch) == 0 && (kept[other].promises & ~move.promises) == 0) {
          budget_.spend(move.next.size());
          if (std::ranges::includes(move.next, kept[other].next)) {
            move.guard = guards_.without(move.guard, kept[other].guard);
          }
        }
      }
      if (move.guard != no_letter) {
        kept.push_back(std::move(move));
        sketches.push_back(sketch);
      }
    }
    return kept;
  }

  Moves either(Moves one, const Moves& other) {
    one.insert(one.end(), other.begin(), other.end());
    for (const Move& move : one) {
      budget_.spend(30 + move.next.size());
    }
    return pruned(std::move(one));
  }

  Moves both(const Moves& one, const Moves& other) {
    Moves pairs;
    for (const Move& first : one) {
      budget_.spend(other.size());
      for (const Move& second : other) {
        if (const Guard guard = guards_.both(first.guard, second.guard); guard != no_letter) {
          budget_.spend(30 + 2 * (first.next.size() + second.next.size()));
          pairs.push_back({guard, united(first.next, second.next), first.promises | second.promises});
        }
      }
      budget_.limit(pairs.size(), max_edges, "edges");
    }
    return pruned(std::move(pairs));
  }

  Moves moves_of_all(const Obligations& obligations) {
    Moves moves{Move{}};
    Obligations expanded;
    // A term is newer than its operands, so it comes first and spares expanding them again.
    for (auto duty = obligations.rbegin(); duty != obligations.rend(); ++duty) {
      if (!std::ranges::binary_search(expanded, *duty)) {
        moves = both(moves, moves_of(*duty));
        expanded = united(expanded, obligations_of(*duty));
        budget_.spend(expanded.size());
      }
    }
    return moves;
  }

  const Moves& moves_of(TermId id) {
    if (const auto known = moves_.find(id); known != moves_.end()) {
      return known->second;
    }
    Moves moves = expansion(id);
    return moves_[id] = std::move(moves);
  }

  Moves expansion(TermId id) {
    const Term& term = terms_[id];
    const auto put_off = [&] {
      const bool must_end = term.kind == Kind::Until || term.kind == Kind::StrongRelease;
      return Moves{{any_letter, obligations_of(id), must_end ? promise_of(id) : 0}};
    };
    Moves moves;
    switch (term.kind) {
      case Kind::Now:
        return term.guard == no_letter ? Moves{} : Moves{{term.guard}};
      case Kind::Next:
        return {{any_letter, obligations_of(term.left())}};
      case Kind::And:
        return moves_of_all(obligations_of(id));
      case Kind::Or:
        for (const TermId operand : term.operands) {
          moves = either(std::move(moves), moves_of(operand));
        }
        break;
      case Kind::Until:
      case Kind::WeakUntil:
        moves = put_off();
        moves = both(moves, moves_of(term.left()));
        return either(std::move(moves), moves_of(term.right()));
      case Kind::Release:
      case Kind::StrongRelease:
        moves = put_off();
        moves = either(std::move(moves), moves_of(term.left()));
        return both(moves, moves_of(term.right()));
    }
    return moves;
  }

  Terms& terms_;
  Guards& guards_;
  Budget& budget_;
  absl::node_hash_map<TermId, Obligations> obligations_;
  absl::node_hash_map<TermId, Moves> moves_;
  absl::flat_hash_map<TermId, std::size_t> promises_;
  absl::node_hash_map<Obligations, std::uint32_t> numbers_;
  std::vector<const Obligations*> states_;
};

}  // namespace

Automaton translate(const Formula& formula) {
  Budget budget("the formula's automaton", "check the formula's parts one at a time, or use smaller bounds");
  Guards guards(budget);
  Terms terms(guards, budget);
  const TermId whole = terms.add(formula);
  Automaton automaton = small_automaton(Tableau(terms, guards, budget).build(whole), guards, budget);
  automaton.atoms = formula.atoms;
  automaton.stutter_invariant = !formula.uses_next();
  return automaton;
}

}  // namespace chanwatch::ltl
