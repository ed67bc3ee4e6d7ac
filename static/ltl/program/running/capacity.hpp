#pragma once

#include "static/ltl/program/running/state.hpp"

// An array that `append` made has `count` elements for certain, and may have up to `spare` more. Each Reserve or
// FixCapacity is answered in every way that fits the earlier answers.
namespace chanwatch::data {

// The array under a slice of open capacity.
struct OpenArray {
  OpenArray(const Code& code, const State& state, Word slice)
      : object(state.layout()[object_of(slice)]),
        stride(std::ssize(code.kinds[object.kind].cells)),
        first(offset_of(slice) / stride) {}

  // The bounds of the slice's capacity.
  Word least() const { return object.count - first; }
  Word most() const { return least() + object.spare; }
  bool may_or_may_not_hold(Word length) const { return length > least() && length <= most(); }

  const Layout::Object& object;
  const Word stride;
  const Word first;  // The element at which the slice begins.
};

// Whether the goroutine appends to an array that nothing else refers to. Then nothing can tell whether it moves.
bool appends_alone(const State& state, std::uint32_t slot);

std::int32_t ways_of_capacity(const Code& code, const State& state, std::uint32_t slot);
Word decide_capacity(const Code& code, State& state, std::uint32_t slot, std::int32_t way);  // Returns the reply.

}  // namespace chanwatch::data
