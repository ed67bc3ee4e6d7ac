#include "static/checker/expander.hpp"

namespace chanwatch::checker {

Effect Expander::start() {
  const Effect effect = machine_.start(next);
  packed = packer.pack(next);
  return effect;
}

// Main stays, as deadlock is about it. So does one of each kind that a moving goroutine could still be holding on to:
// how the run ends decides what its wait costs.
GoroutineSet Expander::droppable() const {
  const GoroutineSet abandoned = reducer.abandoned();
  GoroutineSet kept = 0;
  for_each_member(stuck, [&](std::uint32_t goroutine) {
    const Shape& shape = *state.goroutines[goroutine].shape;
    bool first_of_kind = (abandoned & only(goroutine)) == 0;
    for_each_member(kept, [&](std::uint32_t other) { first_of_kind &= state.goroutines[other].shape->at != shape.at; });
    kept |= shape.is_main || first_of_kind ? only(goroutine) : 0;
  });
  return stuck & ~kept;
}

void Expander::open(Bytes bytes, bool in_full) {
  unpack(bytes, tables_, state);
  finder.find(state);
  stuck = dropped = 0;
  reduced = false;
  if (!plan_.options.reductions || finder.enabled == 0) {
    return;
  }
  reducer.analyse(state, finder);
  stuck = reducer.stuck();
  dropped = stuck != 0 ? droppable() : 0;
  reduced = dropped != 0;
  if (reduced || in_full || !plan_.partial_order) {
    return;
  }
  GoroutineSet tallied = 0;
  for (std::uint32_t goroutine = 0; plan_.k != 0 && goroutine < state.goroutines.size(); ++goroutine) {
    tallied |= machine_.is_tallied(*state.goroutines[goroutine].shape) ? only(goroutine) : 0;
  }
  const GoroutineSet movers = reducer.persistent(finder.enabled, finder.looping | tallied);
  reduced = (finder.enabled & ~movers) != 0;
  if (reduced) {
    std::erase_if(finder.moves, [&](const Move& move) { return (movers & only(move.goroutine)) == 0; });
  }
}

Effect Expander::go(std::size_t successor) {
  next = state;
  Effect effect;
  if (dropped == 0) {
    effect = machine_.apply(next, finder.moves[successor]);
  }
  for_each_member(dropped, [&](std::uint32_t goroutine) {
    next.flags |= plan_.options.classic && !state.goroutines[goroutine].shape->may_rest ? flag::abandoned : 0;
    next.goroutines[goroutine] = {};
  });
  packed = packer.pack(next);
  return effect;
}

}  // namespace chanwatch::checker
