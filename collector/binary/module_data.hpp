#pragma once

#include <cstdint>

#include "base/strong_types.hpp"
#include "collector/binary/elf_image.hpp"

namespace chanwatch {

// Of link-time addresses, which stay plain numbers unless they are of code.
using LinkedRange = BasicRange<std::uint64_t>;

// runtime.firstmoduledata: where the linker put the program's tables and variables.
struct ModuleData {
  static constexpr std::uint64_t bytes_read = 352;  // From `address`. Every release's structure is longer.

  std::uint64_t address = 0;
  bytes::Span function_names, units, file_names, pc_values, function_records, function_table;
  LinkedRange text, noptrdata, data, bss, noptrbss, types;
  LinkedRange itabs;  // From Go 1.27, where they end the types and have no symbols.
  std::uint64_t funcdata = 0;
  std::uint64_t pointer_mask = 0;  // runtime.gcdata, for `data`.
};

// Throws Error if there is none, or if it points outside the file.
ModuleData find_module_data(const ElfImage& image, int go_minor);

}  // namespace chanwatch
