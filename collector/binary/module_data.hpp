#pragma once

#include <cstdint>

#include "collector/binary/elf_image.hpp"

namespace chanwatch {

struct AddressRange {
  std::uint64_t begin = 0;
  std::uint64_t end = 0;

  bool contains(std::uint64_t address) const { return address >= begin && address < end; }
  std::uint64_t size() const { return end - begin; }
};

// runtime.firstmoduledata: where the linker put the program's tables and variables.
struct ModuleData {
  static constexpr std::uint64_t bytes_read = 352;  // From `address`. Every release's structure is longer.

  std::uint64_t address = 0;
  bytes::Span function_names, units, file_names, pc_values, function_records, function_table;
  AddressRange text, noptrdata, data, bss, noptrbss, types;
  AddressRange itabs;  // From Go 1.27, where they end the types and have no symbols.
  std::uint64_t funcdata = 0;
  std::uint64_t pointer_mask = 0;  // runtime.gcdata, for `data`.
};

// Throws Error if there is none, or if it points outside the file.
ModuleData find_module_data(const ElfImage& image, int go_minor);

}  // namespace chanwatch
