#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

namespace chanwatch::ltl {

// The atoms that are true in one state of a run: bit i stands for atoms[i].
using Letter = std::uint64_t;
inline constexpr std::size_t max_atoms = 64;

enum class Operator : std::uint8_t {
  False,
  True,
  Atom,
  Not,
  Next,
  Eventually,
  Always,
  And,
  Or,
  Implies,
  Equivalent,
  Xor,
  Until,
  Release,
  WeakUntil,
  StrongRelease,
};

// A formula of linear temporal logic, as it was written. Only bounded operators, such as F[1:3], are spelled out.
struct Formula {
  struct Node {
    Operator op = Operator::False;
    std::uint32_t left = 0;  // The first or only operand, or an Atom's place in `atoms`.
    std::uint32_t right = 0;
  };

  std::vector<std::string> atoms;  // Their texts without quotes, in order of first use.
  std::vector<Node> nodes;         // Operands come before their users, and the whole formula is last.

  // Without X, repeating a state of a run cannot change the formula's truth.
  bool uses_next() const {
    return std::ranges::any_of(nodes, [](const Node& node) { return node.op == Operator::Next; });
  }
};

// Reads Spot's LTL syntax. Throws Error with the column and a caret.
Formula parse_formula(std::string_view text);

// It has the same atoms, in the same order.
inline Formula negation(const Formula& formula) {
  Formula negated = formula;
  negated.nodes.push_back({Operator::Not, static_cast<std::uint32_t>(formula.nodes.size() - 1)});
  return negated;
}

}  // namespace chanwatch::ltl
