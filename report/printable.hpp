#pragma once

#include <cstdint>
#include <string>
#include <string_view>

namespace chanwatch {

// Text that is safe on a terminal: control characters, invisible ones and bytes that are not UTF-8 are escaped.
std::string printable(std::string_view text);

// Likewise, but it keeps line breaks, and indents the lines after them.
std::string printable_lines(std::string_view text);

// "1 goroutine", "2 goroutines".
std::string counted(std::uint64_t count, std::string_view noun);

}  // namespace chanwatch
