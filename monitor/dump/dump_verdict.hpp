#pragma once

#include "collector/postmortem/dump.hpp"
#include "monitor/code_map.hpp"

namespace chanwatch {

struct DumpVerdict {
  std::vector<Finding> findings;  // Those with no counterpart, then the largest groups.
  Summary summary;
};

// Groups a dump's waits. Nothing in a log shows that a model is of its program, so every finding is only suspected.
DumpVerdict judge_dump(const Dump& dump, const Subject& subject);

}  // namespace chanwatch
