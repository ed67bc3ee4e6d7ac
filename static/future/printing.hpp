#pragma once

#include <string_view>

#include "static/ir.hpp"

// `fmt` and `log` only read what they print, but they call its methods Error, Format, GoString and String.
namespace chanwatch::future {

bool only_prints(std::string_view function);

// Whether each such method of the program is known to end, and to change nothing.
bool prints_quietly(const ir::Program& program);

}  // namespace chanwatch::future
