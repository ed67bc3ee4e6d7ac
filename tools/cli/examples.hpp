#pragma once

#include <string_view>

namespace chanwatch {

std::string_view examples_of(
    std::string_view command);  // For --help and the man page. Any other name gives a few of all.

}  // namespace chanwatch
