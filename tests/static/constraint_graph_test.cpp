#include "static/alias/constraint_graph.hpp"

#include <gtest/gtest.h>

#include <map>
#include <random>
#include <set>

namespace chanwatch::alias {
namespace {

using Members = std::set<std::uint32_t>;

Members listed(const SparseSet& set) {
  Members members;
  set.for_each([&](std::uint32_t member) { members.insert(member); });
  return members;
}

TEST(SparseSet, AgreesWithAPlainSet) {
  std::mt19937 random(1);
  const auto some = [&](std::uint32_t range) {
    std::pair<SparseSet, Members> both;
    for (auto count = random() % 60; count > 0; --count) {
      const std::uint32_t member = random() % range;
      both.first.unite(SparseSet(member));
      both.second.insert(member);
    }
    return both;
  };
  for (int round = 0; round < 500; ++round) {
    const std::uint32_t range = 64U << (round % 8);
    auto [left, plain_left] = some(range);
    const auto [right, plain_right] = some(range);
    Members rest = plain_left;
    std::erase_if(rest, [&](std::uint32_t member) { return right.contains(member); });
    ASSERT_EQ(listed(right), plain_right);
    ASSERT_EQ(listed(left.without(right)), rest);
    left.unite(right);
    plain_left.insert(plain_right.begin(), plain_right.end());
    ASSERT_EQ(listed(left), plain_left);
  }
}

struct Constraint {
  enum Kind : std::uint8_t { Insert, Copy, Load, Store } kind;
  NodeId node;
  std::uint32_t other;
};

// Applies every constraint until nothing changes.
std::map<NodeId, Members> solve_naively(const ConstraintGraph& graph, const std::vector<Constraint>& constraints) {
  std::map<NodeId, Members> sets;
  for (bool changed = true; std::exchange(changed, false);) {
    const auto add = [&](NodeId to, const Members& from) {
      for (const std::uint32_t member : Members(from)) {
        changed = sets[to].insert(member).second || changed;
      }
    };
    for (const auto [kind, node, other] : constraints) {
      if (kind == Constraint::Insert || kind == Constraint::Copy) {
        add(node, kind == Constraint::Insert ? Members{other} : sets[other]);
        continue;
      }
      for (const Location location : Members(sets[other])) {
        kind == Constraint::Load ? add(node, sets[graph.content(location)]) : add(graph.content(location), sets[node]);
      }
    }
  }
  return sets;
}

TEST(ConstraintGraph, FindsTheLeastSolutionWheneverConstraintsArrive) {
  constexpr std::uint32_t count = 40;
  for (unsigned seed = 0; seed < 200; ++seed) {
    std::mt19937 random(seed);
    const auto below = [&](std::uint32_t limit) { return static_cast<std::uint32_t>(random() % limit); };
    ConstraintGraph graph;
    const NodeId nodes = graph.add_nodes(count);
    const Location locations = graph.add_locations(count);
    Members watched;
    graph.watch(nodes, [&](Location location) { watched.insert(location); });
    std::vector<Constraint> constraints;
    while (constraints.size() < 20 + seed) {
      const auto kind = static_cast<Constraint::Kind>(below(4));
      const auto [unused, node, other] = constraints.emplace_back(
          Constraint{kind, nodes + below(count), (kind == Constraint::Insert ? locations : nodes) + below(count)});
      kind == Constraint::Insert ? graph.insert(node, other)
      : kind == Constraint::Copy ? graph.copy(node, other)
      : kind == Constraint::Load ? graph.load(node, other, 0, 1)
                                 : graph.store(other, 0, node, 1);
      if (below(10) == 0) {
        graph.solve();
      }
    }
    graph.solve();
    std::map<NodeId, Members> expected = solve_naively(graph, constraints);
    for (NodeId node = nodes; node < nodes + count; ++node) {
      ASSERT_EQ(listed(graph.members(node)), expected[node]) << "seed " << seed;
    }
    ASSERT_EQ(watched, expected[nodes]) << "seed " << seed;
  }
}

}  // namespace
}  // namespace chanwatch::alias
