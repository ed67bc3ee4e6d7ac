#pragma once

#include "static/fragments/translate/emitter.hpp"

// Counts, and the loops that they bound.
namespace chanwatch::fragments {

void note_count(Emitter& out, NodeId node);  // It bounds a loop, a buffer or a WaitGroup.

// True the first `rounds` times after the countdown was nil. It is a buffer that nothing empties.
Value count_down(Emitter& out, checker::Local countdown, const std::function<Value()>& rounds);
void reset_countdown(Emitter& out, BlockId from, BlockId header);

bool write_counted_test(Emitter& out, Spot at);  // Returns whether it did.
void write_guard(Emitter& out, BlockId block);

}  // namespace chanwatch::fragments
