#pragma once

#include "collector/details/frames.hpp"

namespace chanwatch::details {

// Adds the locks that goroutines wait for, with their names and holders. docs/internals/holders.md has the rules.
void add_locks(const Subject& subject, WaitDetails& details);

void add_holdings(const Subject& subject, WaitDetails& details);  // Throws OutOfWork.

}  // namespace chanwatch::details
