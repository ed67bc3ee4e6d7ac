#pragma once

#include "collector/binary/elf_image.hpp"
#include "collector/binary/go_binary.hpp"

namespace chanwatch {

// What `go version -m` shows. Throws Error unless a supported release of Go built the executable.
BuildInfo read_build_info(const ElfImage& image);
BuildInfo read_any_build_info(const ElfImage& image);  // Of any release.

}  // namespace chanwatch
