#pragma once

#include <absl/container/flat_hash_map.h>

#include <cstdint>
#include <optional>
#include <tuple>
#include <vector>

#include "static/ltl/formula/budget.hpp"
#include "static/ltl/formula/formula.hpp"

namespace chanwatch::ltl {

// A Boolean function of the atoms. Equal functions have equal numbers.
using Guard = std::uint32_t;
inline constexpr Guard no_letter = 0;
inline constexpr Guard any_letter = 1;

// A conjunction of atoms and negated atoms.
struct Cube {
  Letter positive = 0;
  Letter negative = 0;
};

// Guards as reduced ordered binary decision diagrams (Bryant, 1986), with the atoms in their own order.
class Guards {
 public:
  explicit Guards(Budget& budget);

  Guard atom(std::uint32_t index) { return node(index, no_letter, any_letter); }
  Guard opposite(Guard guard) { return choose(guard, no_letter, any_letter); }
  Guard both(Guard one, Guard other) { return choose(one, other, no_letter); }
  Guard either(Guard one, Guard other) { return choose(one, any_letter, other); }
  Guard without(Guard guard, Guard removed) { return choose(removed, no_letter, guard); }
  bool implies(Guard one, Guard other) { return without(one, other) == no_letter; }

  // Cubes that cover `least` and stay within `most`, of which none is needless (Minato and Morreale's algorithm).
  // Gives up once there are more than `limit`.
  std::optional<std::vector<Cube>> cubes(Guard least, Guard most, std::size_t limit);

 private:
  struct Node {
    std::uint32_t atom;
    Guard low;
    Guard high;
  };
  struct Choice {
    Guard condition = no_letter;
    Guard then = no_letter;
    Guard otherwise = no_letter;
    Guard result = no_letter;
  };

  Guard node(std::uint32_t atom, Guard low, Guard high);
  Node split(Guard guard, std::uint32_t atom) const;
  Guard choose(Guard condition, Guard then, Guard otherwise);
  Guard cover(Guard least, Guard most, Cube path, std::vector<Cube>& found, std::size_t limit);

  Budget& budget_;
  std::vector<Node> nodes_;
  absl::flat_hash_map<std::tuple<std::uint32_t, Guard, Guard>, Guard> numbers_;
  std::vector<Choice> recent_;
};

}  // namespace chanwatch::ltl
