#pragma once

#include <absl/container/inlined_vector.h>

#include <algorithm>
#include <deque>
#include <functional>
#include <span>

#include "static/fragments/facts/shapes.hpp"

namespace chanwatch::fragments {

using NodeId = std::uint32_t;
using ObjectId = std::int32_t;

// One thing that a lane may hold.
struct Atom {
  enum class Kind : std::uint8_t {
    Known,     // The constant `id`. Nil and false are 0, and each string has a number.
    Computed,  // A result of arithmetic. The atoms of its operands go with it.
    Endless,   // Likewise, in a loop that never ends.
    Vague,     // Data from outside that has no identity.
    Outside,   // The value of symbol `id`. As a pointer, the lane at `offset` in what that points to.
    Inside,    // A reference to the lane at `offset` in object `id`.
    // Tags.
    Function,
    Type,
    Foreign,  // One from outside that is not nil.
    Context,
    Cancel,
  };

  Kind kind = Kind::Known;
  std::int32_t id = 0;
  std::uint32_t offset = 0;

  bool is_unknown() const { return kind == Kind::Vague || kind == Kind::Outside || kind == Kind::Foreign; }
  auto operator<=>(const Atom&) const = default;
};

// Solves inclusion constraints between sets of atoms. Scopes are small, so it does nothing clever.
class Sets {
 public:
  using Watcher = std::function<void(Atom)>;
  static constexpr ObjectId any_symbol = 0;  // Stands for the symbols of a set that has too many.

  NodeId add_node(LaneKind kind);
  NodeId add_nodes(std::span<const Lane> lanes);
  std::size_t size() const { return nodes_.size(); }
  LaneKind kind(NodeId node) const { return nodes_[node].kind; }
  std::span<const Atom> atoms(NodeId node) const { return {nodes_[node].atoms.data(), nodes_[node].atoms.size()}; }
  template <typename Test>
  bool any(NodeId node, Test test) const {
    return std::ranges::any_of(atoms(node), test);
  }
  bool has(NodeId node, Atom::Kind kind) const {
    return any(node, [&](Atom atom) { return atom.kind == kind; });
  }

  void add(NodeId node, Atom atom);
  void copy(NodeId to, NodeId from, std::uint32_t width = 1);
  void watch(NodeId node, Watcher watcher);  // It sees each atom once, from within solve().
  void derive(NodeId to, NodeId from);       // By arithmetic.
  void compare(NodeId flag, NodeId operand);
  void solve();

 private:
  struct Rule {
    std::uint32_t target;  // A node or a watcher.
    bool watches;
    std::uint32_t seen = 0;
  };
  struct Node {
    LaneKind kind;
    bool queued = false;
    absl::InlinedVector<Atom, 2> atoms;
    absl::InlinedVector<Rule, 2> rules;
  };

  void enqueue(NodeId node);

  std::deque<Node> nodes_;
  std::deque<Watcher> watchers_;
  std::deque<NodeId> queue_;
};

}  // namespace chanwatch::fragments
