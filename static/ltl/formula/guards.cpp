#include "static/ltl/formula/guards.hpp"

#include <algorithm>

namespace chanwatch::ltl {
namespace {

constexpr std::size_t most_nodes = 1'000'000;
constexpr int recent_bits = 15;

}  // namespace

Guards::Guards(Budget& budget)
    : budget_(budget),
      nodes_{{max_atoms, no_letter, no_letter}, {max_atoms, any_letter, any_letter}},
      recent_(std::size_t{1} << recent_bits) {}

Guard Guards::node(std::uint32_t atom, Guard low, Guard high) {
  if (low == high) {
    return low;
  }
  const auto [entry, is_new] = numbers_.try_emplace({atom, low, high}, nodes_.size());
  if (is_new) {
    budget_.limit(nodes_.size(), most_nodes, "decisions on atoms");
    nodes_.push_back({atom, low, high});
  }
  return entry->second;
}

Guards::Node Guards::split(Guard guard, std::uint32_t atom) const {
  return nodes_[guard].atom == atom ? nodes_[guard] : Node{atom, guard, guard};
}

Guard Guards::choose(Guard condition, Guard then, Guard otherwise) {
  if (condition == any_letter || then == otherwise) {
    return then;
  }
  if (condition == no_letter) {
    return otherwise;
  }
  if (then == any_letter && otherwise == no_letter) {
    return condition;
  }
  // A fixed hash, since what is remembered decides what is spent.
  constexpr std::uint64_t odd = 0x9e3779b97f4a7c15;
  Choice& slot = recent_[((condition * odd + then) * odd + otherwise) * odd >> (64 - recent_bits)];
  budget_.spend(2);
  if (slot.condition == condition && slot.then == then && slot.otherwise == otherwise) {
    return slot.result;
  }
  budget_.spend(12);
  const std::uint32_t first = std::min({nodes_[condition].atom, nodes_[then].atom, nodes_[otherwise].atom});
  const Node conditions = split(condition, first);
  const Node thens = split(then, first);
  const Node others = split(otherwise, first);
  const Guard low = choose(conditions.low, thens.low, others.low);
  const Guard high = choose(conditions.high, thens.high, others.high);
  slot = {condition, then, otherwise, node(first, low, high)};
  return slot.result;
}

// Returns the function of the cubes that it adds, without the path to them.
Guard Guards::cover(Guard least, Guard most, Cube path, std::vector<Cube>& found, std::size_t limit) {
  if (least == no_letter || found.size() > limit) {
    return least;
  }
  if (most == any_letter) {
    found.push_back(path);
    return any_letter;
  }
  const std::uint32_t first = std::min(nodes_[least].atom, nodes_[most].atom);
  const Letter bit = Letter{1} << first;
  const Node needed = split(least, first);
  const Node allowed = split(most, first);
  const Guard low =
      cover(without(needed.low, allowed.high), allowed.low, {path.positive, path.negative | bit}, found, limit);
  const Guard high =
      cover(without(needed.high, allowed.low), allowed.high, {path.positive | bit, path.negative}, found, limit);
  const Guard left_low = without(needed.low, low);
  const Guard left_over = either(left_low, without(needed.high, high));
  const Guard common = cover(left_over, both(allowed.low, allowed.high), path, found, limit);
  return either(node(first, low, high), common);
}

std::optional<std::vector<Cube>> Guards::cubes(Guard least, Guard most, std::size_t limit) {
  std::vector<Cube> found;
  cover(least, most, {}, found, limit);
  return found.size() > limit ? std::nullopt : std::optional(std::move(found));
}

}  // namespace chanwatch::ltl
