#pragma once

#include "monitor/code_map.hpp"

namespace chanwatch {

// Where a goroutine is in the model, as far as its stack tells. Its remaining behaviour is all that follows from these.
struct Placement {
  std::vector<PointId> starts;  // Where its frames go on.
  std::vector<PointId> defers;  // What they may have deferred.
  std::vector<PointId> owed;  // The paired unlocks, and Defers of them, whose locks its frames may have taken already.
  std::vector<RoutineId> anywhere;  // Routines in which it may be at any point, and in any of their callees.
  std::string unknown;              // Why it may do anything at all, if it may.

  std::vector<PointId> current;  // What its innermost statement does.
  std::string_view built_in;     // The built-in function that this statement is in, such as runtime.chansend1.

  // For resuming its automaton, which takes an exact placement.
  bool exact = false;
  std::vector<PointId> innermost;  // The part of `starts` that belongs to the innermost frame with a routine.
  std::vector<PointId> calls;      // The calls in progress, and its go statement.

  std::size_t bytes() const {
    return sizeof(PointId) * (starts.capacity() + defers.capacity() + owed.capacity() + anywhere.capacity() +
                              current.capacity() + innermost.capacity() + calls.capacity());
  }
};

// `created_at` is 0 for the main goroutine. Needs a model.
Placement place(const CodeMap& code, const Stack& stack, Pc created_at);

}  // namespace chanwatch
