#pragma once

#include <chrono>
#include <span>

#include "static/checker/system.hpp"

// Proves a system live and safe for every value of its parameters, as a counter machine (machine.hpp):
//
// 1. Karr's analysis finds, for each control state, all linear equations that the counters always obey, such as
//    "the WaitGroup's count is the number of workers". With "no counter is negative" they are an invariant.
// 2. Safety: under the invariant, no failing move is enabled.
// 3. Liveness: with some ways of free choices and outside events left out, every run is finite, by linear ranking
//    functions; and under the invariant, no goroutine is left where nothing can move. So from each reachable state
//    some run takes every goroutine to its end, or ends the process.
//
// It never refutes: what it cannot prove may still hold.
namespace chanwatch::fragments::counters {

struct Proof {
  bool live_and_safe = false;
  bool empties_buffers = false;
};

// `lowest` has each parameter's least value: 1, 0, or -1 if it has none.
Proof prove(const checker::System& system, std::span<const std::int32_t> lowest,
            std::chrono::steady_clock::time_point deadline);

}  // namespace chanwatch::fragments::counters
