#pragma once

#include <cstdint>
#include <functional>
#include <map>
#include <optional>
#include <string>

#include "collector/binary/go_binary.hpp"
#include "collector/binary/module_data.hpp"

namespace chanwatch {

// abi.Type, with which every type descriptor starts.
struct GoType {
  enum Kind : std::uint8_t { kArray = 17, kChan, kFunc, kInterface, kMap, kPointer, kSlice, kString, kStruct };
  enum Flag : std::uint8_t { kUncommon = 1, kExtraStar = 2, kNamed = 4 };

  std::uint64_t size, pointer_bytes;
  std::uint32_t hash;
  std::uint8_t flags, alignment, field_alignment, kind_bits;
  std::uint64_t equal, gc_data;
  std::uint32_t name, pointer_to_this;

  unsigned kind() const { return kind_bits & 0x1fU; }
};

// abi.StructField.
struct GoField {
  std::uint64_t name, type, offset;
};

// The text of an abi.Name. Empty if there is none at `address`.
std::string_view read_go_name(const ElfImage& image, std::uint64_t address);

// The descriptors of the named struct types of some packages, by "import/path.Name".
using StructDescriptors = std::map<std::string, std::uint64_t, std::less<>>;
StructDescriptors find_structs(const ElfImage& image, const ModuleData& module,
                               const std::function<bool(std::string_view)>& is_wanted_package);
StructDescriptors find_runtime_structs(const ElfImage& image, const ModuleData& module);  // Of the library's core.

std::optional<StructLayout> read_struct_layout(const ElfImage& image, std::uint64_t descriptor);

}  // namespace chanwatch
