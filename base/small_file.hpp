#pragma once

#include <string>

namespace chanwatch {

// The bytes of a file that a person writes. Throws Error, with `remedy`, if it cannot be read or is over 1 MiB long.
std::string read_small_file(const std::string& path, const std::string& remedy);

}  // namespace chanwatch
