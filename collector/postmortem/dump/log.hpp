#pragma once

#include <functional>
#include <iosfwd>
#include <string>

#include "collector/postmortem/dump/lines.hpp"

namespace chanwatch::dump {

// `source` is what the logger says of who wrote the line, such as a pod's name. `number` counts the lines of the file.
using TakeLine = std::function<void(const Line& line, const std::string& source, std::size_t number)>;

// Gives the lines that Go printed, without what loggers have done to them: prefixes, colours, quoting and splitting.
// Throws Error if the file is not text, or a line is too long.
void for_each_line(std::istream& text, const std::string& name, const TakeLine& take);

}  // namespace chanwatch::dump
