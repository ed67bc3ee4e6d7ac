#pragma once

#include "collector/postmortem/dump.hpp"
#include "monitor/code_map.hpp"

namespace chanwatch {

// The dump's snapshot, with what its text allows of the details. A lock may be held by whoever is inside a method of
// the object whose method waits for it.
Snapshot with_details(const Dump& dump, const CodeMap& code);

}  // namespace chanwatch
