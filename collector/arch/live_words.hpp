#pragma once

#include <cstdint>
#include <vector>

#include "collector/binary/go_binary.hpp"

namespace chanwatch {

// The words of a frame that its code may still read once the call before `pc` returns, counted from the stack pointer.
// Unlike the compiler's maps, this includes integers, which may be addresses. The arguments begin at `first_argument`.
std::vector<std::int64_t> live_words(const GoBinary& binary, const CompiledFunction& function, Pc pc,
                                     std::int64_t first_argument);

}  // namespace chanwatch
