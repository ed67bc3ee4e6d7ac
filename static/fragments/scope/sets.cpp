#include "static/fragments/scope/sets.hpp"

#include <utility>

namespace chanwatch::fragments {
namespace {

constexpr std::ptrdiff_t most_of_a_kind = 12;

}  // namespace

NodeId Sets::add_node(LaneKind kind) {
  nodes_.push_back({kind});
  return nodes_.size() - 1;
}

NodeId Sets::add_nodes(std::span<const Lane> lanes) {
  const NodeId first = nodes_.size();
  for (const Lane& lane : lanes) {
    add_node(lane.kind);
  }
  return first;
}

void Sets::enqueue(NodeId node) {
  if (!nodes_[node].atoms.empty() && !std::exchange(nodes_[node].queued, true)) {
    queue_.push_back(node);
  }
}

void Sets::add(NodeId node, Atom atom) {
  auto& atoms = nodes_[node].atoms;
  if (std::ranges::find(atoms, atom) != atoms.end()) {
    return;
  }
  const Atom summary = atom.kind == Atom::Kind::Known ? Atom{Atom::Kind::Computed} : Atom{atom.kind, any_symbol};
  if ((atom.kind == Atom::Kind::Known || atom.kind == Atom::Kind::Outside) && atom != summary &&
      std::ranges::count(atoms, atom.kind, &Atom::kind) >= most_of_a_kind) {
    add(node, summary);
    return;
  }
  atoms.push_back(atom);
  enqueue(node);
}

void Sets::copy(NodeId to, NodeId from, std::uint32_t width) {
  for (std::uint32_t lane = 0; lane < width; ++lane) {
    nodes_[from + lane].rules.push_back({to + lane, false});
    enqueue(from + lane);
  }
}

void Sets::watch(NodeId node, Watcher watcher) {
  nodes_[node].rules.push_back({static_cast<std::uint32_t>(watchers_.size()), true});
  watchers_.push_back(std::move(watcher));
  enqueue(node);
}

// The result is computed from the operand, whose symbols and large constants may be counts.
void Sets::derive(NodeId to, NodeId from) {
  add(to, {Atom::Kind::Computed});
  copy(to, from);
}

// A flag is always followed. Its other atoms say only what it depends on.
void Sets::compare(NodeId flag, NodeId operand) {
  add(flag, {});
  add(flag, {Atom::Kind::Known, 1});
  watch(operand, [=, this](Atom atom) {
    if (atom.is_unknown() || atom.kind == Atom::Kind::Computed) {
      add(flag, {atom.is_unknown() ? Atom::Kind::Vague : Atom::Kind::Computed});
    }
  });
}

void Sets::solve() {
  for (; !queue_.empty(); queue_.pop_front()) {
    Node& node = nodes_[queue_.front()];
    node.queued = false;
    // Applying a rule may add rules and atoms to this very node.
    for (std::size_t index = 0; index < node.rules.size(); ++index) {
      while (node.rules[index].seen < node.atoms.size()) {
        const Rule rule = node.rules[index];
        ++node.rules[index].seen;
        if (rule.watches) {
          watchers_[rule.target](node.atoms[rule.seen]);
        } else {
          add(rule.target, node.atoms[rule.seen]);
        }
      }
    }
  }
}

}  // namespace chanwatch::fragments
