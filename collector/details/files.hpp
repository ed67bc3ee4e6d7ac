#pragma once

#include <sys/types.h>

#include "collector/details/frames.hpp"

namespace chanwatch::details {

// Adds the sockets and files of the `involved` goroutines, and of a few of each group. A core has no `pid`, and so only
// what the net package keeps in memory.
void add_files(const Subject& subject, std::span<const GoroutineId> involved, std::optional<pid_t> pid,
               WaitDetails& details);

}  // namespace chanwatch::details
