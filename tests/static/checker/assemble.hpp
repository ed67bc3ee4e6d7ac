#pragma once

#include <string_view>

#include "static/checker/checker.hpp"

namespace chanwatch::checker {

// Builds a System from text. A step ends at a line's end or a semicolon, and the first procedure is the entry:
//
//   def worker jobs; top: job ok = receive jobs; branch ok -> top end
//   select send c 1 -> a | x ok = receive d -> b | outside -> a | default -> end
//
// Operations are spelt as name_of() does. `?` is unknown, `end` labels the procedure's end, and "rest" before a step
// sets may_rest. "loop" before a choice makes it a loop's test, whose last way leaves. A step's note is its label.
System assemble(std::string_view text);

// The four verdicts in the order of Property, each Y, N or ?.
std::string letters(const Result& result);

}  // namespace chanwatch::checker
