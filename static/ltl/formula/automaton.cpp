#include "static/ltl/formula/automaton.hpp"

#include <absl/strings/str_replace.h>
#include <fmt/format.h>

#include <algorithm>
#include <cassert>

#include "static/ltl/formula/graph.hpp"

namespace chanwatch::ltl {
namespace {

std::string label_of(const Edge& edge) {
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

std::vector<std::uint32_t> sets_in(Marks marks) {
  std::vector<std::uint32_t> sets;
  for (std::uint32_t set = 0; set < max_acceptance_sets; ++set) {
    if ((marks >> set & 1) != 0) {
      sets.push_back(set);
    }
  }
  return sets;
}

std::string acceptance_of(const Automaton& automaton) {
  const std::uint32_t sets = automaton.acceptance_sets;
  if (sets == 0) {
    return "acc-name: all\nAcceptance: 0 t";
  }
  return fmt::format("acc-name: {}\nAcceptance: {} Inf({})",
                     sets == 1 ? "Buchi" : fmt::format("generalized-Buchi {}", sets), sets,
                     fmt::join(sets_in(automaton.all_marks()), ")&Inf("));
}

}  // namespace

bool Automaton::accepts_everything(std::uint32_t state) const {
  // Reduction leaves one such loop in place of all the states that it can show to accept everything.
  return std::ranges::find(edges[state], Edge{0, 0, state, all_marks()}) != edges[state].end();
}

std::string write_hoa(const Automaton& automaton) {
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

bool accepts(const Automaton& automaton, std::span<const Letter> prefix, std::span<const Letter> cycle) {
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
