#pragma once

#include "report/page.hpp"

namespace chanwatch {

double growth_per_minute(const ShownFinding& shown, std::uint64_t end);

// Worst first: by certainty, then what ends a process, then the memory that each would pin ten minutes after `end`.
// What lingers comes after those, and what is suppressed last.
std::vector<const ShownFinding*> ranked_by_harm(const std::vector<ShownFinding>& findings, std::uint64_t end);

}  // namespace chanwatch
