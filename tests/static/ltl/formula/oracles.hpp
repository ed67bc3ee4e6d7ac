#pragma once

#include <absl/strings/str_replace.h>
#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <cassert>
#include <span>

#include "static/ltl/formula/graph.hpp"

// What the tests judge the translator by: the meaning of a formula and of an automaton, and HOA for Spot to read.
namespace chanwatch::ltl {

// A subformula's truth at each position of a lasso.
using Truth = std::vector<bool>;

// The operator's one-step law: its truth here, from its operands' here and its own at the next position.
inline bool one_step(Operator op, bool left, bool right, bool later) {
  switch (op) {
    case Operator::Not:
      return !left;
    case Operator::Eventually:
      return left || later;
    case Operator::Always:
      return left && later;
    case Operator::And:
      return left && right;
    case Operator::Or:
      return left || right;
    case Operator::Implies:
      return !left || right;
    case Operator::Equivalent:
      return left == right;
    case Operator::Xor:
      return left != right;
    case Operator::Until:
    case Operator::WeakUntil:
      return right || (left && later);
    case Operator::Release:
    case Operator::StrongRelease:
      return right && (left || later);
    default:
      return op == Operator::True;
  }
}

inline bool may_wait_for_ever(Operator op) {
  return op == Operator::Always || op == Operator::WeakUntil || op == Operator::Release;
}

// Whether the run `prefix cycle cycle ...` satisfies the formula, by the operators' definitions and with no automaton.
// The cycle is not empty.
inline bool satisfies(const Formula& formula, std::span<const Letter> prefix, std::span<const Letter> cycle) {
  assert(!cycle.empty());
  const std::size_t length = prefix.size() + cycle.size();
  std::vector<Truth> truths(formula.nodes.size(), Truth(length));
  for (std::size_t index = 0; index < truths.size(); ++index) {
    const auto [op, left, right] = formula.nodes[index];
    Truth& truth = truths[index];
    // The first pass starts from a guess, and settles the cycle's first position. The second starts from that.
    truth[prefix.size()] = may_wait_for_ever(op);
    for (int pass = 0; pass < 2; ++pass) {
      for (std::size_t at = length; at-- > 0;) {
        const std::size_t next = at + 1 < length ? at + 1 : prefix.size();
        if (op == Operator::Atom) {
          truth[at] = ((at < prefix.size() ? prefix[at] : cycle[at - prefix.size()]) >> left & 1) != 0;
        } else if (op == Operator::Next) {
          truth[at] = truths[left][next];
        } else {
          truth[at] = one_step(op, truths[left][at], truths[right][at], truth[next]);
        }
      }
    }
  }
  return truths.back()[0];
}

inline std::string label_of(const Edge& edge) {
  std::vector<std::string> literals;
  for (std::size_t atom = 0; atom < max_atoms; ++atom) {
    if ((edge.positive >> atom & 1) != 0) {
      literals.push_back(fmt::format("{}", atom));
    }
    if ((edge.negative >> atom & 1) != 0) {
      literals.push_back(fmt::format("!{}", atom));
    }
  }
  return literals.empty() ? "t" : fmt::to_string(fmt::join(literals, "&"));
}

inline std::vector<std::uint32_t> sets_in(Marks marks) {
  std::vector<std::uint32_t> sets;
  for (std::uint32_t set = 0; set < max_acceptance_sets; ++set) {
    if ((marks >> set & 1) != 0) {
      sets.push_back(set);
    }
  }
  return sets;
}

inline std::string acceptance_of(const Automaton& automaton) {
  const std::uint32_t sets = automaton.acceptance_sets;
  if (sets == 0) {
    return "acc-name: all\nAcceptance: 0 t";
  }
  return fmt::format("acc-name: {}\nAcceptance: {} Inf({})",
                     sets == 1 ? "Buchi" : fmt::format("generalized-Buchi {}", sets), sets,
                     fmt::join(sets_in(automaton.all_marks()), ")&Inf("));
}

inline std::string write_hoa(const Automaton& automaton) {
  std::string text = fmt::format("HOA: v1\ntool: \"chanwatch\"\nStates: {}\n", automaton.edges.size());
  const auto out = std::back_inserter(text);
  for (const std::uint32_t state : automaton.initial) {
    fmt::format_to(out, "Start: {}\n", state);
  }
  fmt::format_to(out, "AP: {}", automaton.atoms.size());
  for (const std::string& atom : automaton.atoms) {
    fmt::format_to(out, " \"{}\"", absl::StrReplaceAll(atom, {{"\\", "\\\\"}, {"\"", "\\\""}}));
  }
  fmt::format_to(out, "\n{}\nproperties: trans-labels explicit-labels trans-acc{}\n--BODY--\n",
                 acceptance_of(automaton), automaton.stutter_invariant ? " stutter-invariant" : "");
  for (std::size_t state = 0; state < automaton.edges.size(); ++state) {
    fmt::format_to(out, "State: {}\n", state);
    for (const Edge& edge : automaton.edges[state]) {
      fmt::format_to(out, "[{}] {}{}\n", label_of(edge), edge.target,
                     edge.marks == 0 ? "" : fmt::format(" {{{}}}", fmt::join(sets_in(edge.marks), " ")));
    }
  }
  return text + "--END--\n";
}

// Whether the run `prefix cycle cycle ...` is accepted. The cycle is not empty.
inline bool accepts(const Automaton& automaton, std::span<const Letter> prefix, std::span<const Letter> cycle) {
  assert(!cycle.empty());
  // The reachable part of the product of the automaton and the lasso.
  using Pair = std::pair<std::uint32_t, std::size_t>;
  std::vector<Pair> pairs;
  absl::flat_hash_map<Pair, std::uint32_t> numbers;
  const auto number = [&](const Pair& pair) {
    const auto [entry, is_new] = numbers.try_emplace(pair, pairs.size());
    if (is_new) {
      pairs.push_back(pair);
    }
    return entry->second;
  };
  for (const std::uint32_t state : automaton.initial) {
    number({state, 0});
  }
  Graph product;
  while (product.arcs.size() < pairs.size()) {
    const auto [state, at] = pairs[product.arcs.size()];
    const Letter letter = at < prefix.size() ? prefix[at] : cycle[at - prefix.size()];
    const std::size_t next = at + 1 < prefix.size() + cycle.size() ? at + 1 : prefix.size();
    std::vector<Arc>& arcs = product.arcs.emplace_back();
    for (const Edge& edge : automaton.edges[state]) {
      if (edge.allows(letter)) {
        arcs.push_back({any_letter, number({edge.target, next}), edge.marks});
      }
    }
  }
  const Components components(product);
  return std::ranges::any_of(components.all, [&](const auto& each) { return each.can_repeat(automaton.all_marks()); });
}

}  // namespace chanwatch::ltl
