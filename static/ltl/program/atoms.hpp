#pragma once

#include <functional>

#include "static/ltl/formula/formula.hpp"
#include "static/ltl/program/code.hpp"
#include "static/ltl/program/variables.hpp"

namespace chanwatch::data {

class State;
class Store;

// The Go expressions that a formula speaks of.
struct Atoms {
  enum class Kind : std::uint8_t {
    Number,
    Text,   // `number` indexes `texts`.
    Load,   // Of an address.
    Check,  // The left, which must not be nil.
    Index,  // The left, which must be below the right.
    Arithmetic,
    Equal,  // `number`: whether they point to values of no size.
    Less,
    SameText,
    And,
    Or,
    Capacity,  // This and Header are of a channel, and zero for nil.
    Timer,     // The length or the capacity of a channel of times.
    Room,      // The capacity of a slice, from its pointer and its third word.
    Header,    // `number`: which word.
  };
  struct Node {
    Kind kind = Kind::Number;
    std::uint32_t left = 0;
    std::uint32_t right = 0;
    Word number = 0;
    Integer integer;
    Operator op = Operator::Add;
  };
  struct Named {
    const Variable* variable = nullptr;
    Word address = 0;
  };

  // An atom that would panic is false. Throws Unsupported if one needs what the model does not know.
  ltl::Letter letter_of(const State& state, const Store& store) const;

  std::vector<Node> nodes;
  std::vector<std::uint32_t> roots;
  std::vector<std::string> texts;
  std::vector<Named> named;  // The variables, in order of first use.
  bool watches_buffers = false;
  Footprint footprint;  // What they read behind pointers and in channels.
};

// Gives a variable's address.
using Watch = std::function<Word(const Variable&)>;

// Throws Error, with the atom and the place in it.
Atoms parse_atoms(const std::vector<std::string>& texts, const Variables& variables, const Types& types,
                  const Watch& watch);

}  // namespace chanwatch::data
