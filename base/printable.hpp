#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

namespace chanwatch {

// Text that is safe on a terminal: control characters, invisible ones and bytes that are not UTF-8 are escaped.
std::string printable(std::string_view text);

// Likewise, but it keeps line breaks, and indents the lines after them.
std::string printable_lines(std::string_view text);

// "1 goroutine", "2 goroutines".
std::string counted(std::uint64_t count, std::string_view noun);

// From one time in nanoseconds to another. Never negative.
inline double microseconds_between(std::uint64_t from, std::uint64_t to) {
  return to < from ? 0 : static_cast<double>(to - from) / 1e3;
}
inline double seconds_between(std::uint64_t from, std::uint64_t to) { return microseconds_between(from, to) / 1e6; }

}  // namespace chanwatch
