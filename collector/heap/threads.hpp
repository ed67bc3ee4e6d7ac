#pragma once

#include "collector/heap/copy.hpp"

namespace chanwatch {

// Adds to the roots what stopped threads may hold outside their goroutines' stacks: registers, system stacks and the
// contexts that signals have interrupted.
//
// A thread with neither a processor nor a goroutine, or whose goroutine is in a system call or in C, is at rest. Go's
// collector runs without stopping such a thread, so it can have no address that is not also somewhere else. What it
// does have is stale, often the very channel on which its last goroutine parked, and is left out.
void copy_threads(HeapCopy& copy, Memory& memory, std::span<const StoppedThread> threads);

}  // namespace chanwatch
