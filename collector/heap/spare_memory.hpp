#pragma once

#include <cstdint>
#include <filesystem>

namespace chanwatch {

// How many bytes a copy of the target may take: half of what the host and our control groups have left. The other
// half is for the walk, and for a target that shares those limits. `root` is where /proc and /sys are.
std::uint64_t spare_memory(const std::filesystem::path& root = "/");

std::uint64_t resident_memory();  // Our own, in bytes.

}  // namespace chanwatch
