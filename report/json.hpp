#pragma once

#include "report/check_report.hpp"

namespace chanwatch {

// Each gives one line, with its newline. `wall_offset` is the Unix time, in nanoseconds, of monotonic zero.
std::string json_line(const Finding& finding, std::int64_t wall_offset, const std::optional<Origin>& origin = {});
std::string json_line(const TraceStep& step, std::int64_t wall_offset);
std::string json_line(const GoroutineState& goroutine, std::int64_t wall_offset);
std::string json_line(const Tracing& tracing, std::uint64_t time, std::int64_t wall_offset,
                      const std::optional<Origin>& origin);
std::string json_line(const ProcessNews& news, std::uint64_t time, std::int64_t wall_offset, const Origin& origin);
std::string json_line(const Summary& summary);
std::string json_line(const CheckSummary& summary);

}  // namespace chanwatch
