#pragma once

#include "report/finding.hpp"

namespace chanwatch {

// Each gives one line, with its newline. `wall_offset` is the Unix time, in nanoseconds, of monotonic zero.
std::string json_line(const Finding& finding, std::int64_t wall_offset);
std::string json_line(const Summary& summary);

}  // namespace chanwatch
