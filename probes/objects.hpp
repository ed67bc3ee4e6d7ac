#pragma once

#include <span>

namespace chanwatch {

// The compiled BPF programs, as ELF objects.
std::span<const char> channels_object();
std::span<const char> bare_object();
std::span<const char> exit_object();

}  // namespace chanwatch
