#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <string_view>
#include <vector>

#include "collector/fingerprint/fingerprint.hpp"

namespace chanwatch::fingerprint {

// An address in static data, told without the address.
struct Reference {
  std::uint32_t object = 0;  // Object 0 is opaque.
  std::uint64_t offset = 0;
};

// Something that code or other data names by its address.
struct Object {
  enum class Kind : std::uint8_t {
    kOpaque,           // Not compared: the text of a string, C data, a variable of no size.
    kCode,             // The same as an instruction of the same function.
    kFuncValue,        // The same as a static closure of the same function.
    kType,             // The same as a descriptor of the same type.
    kConstant,         // The same as any data with the same contents.
    kVariable,         // Has the same contents, and corresponds to exactly one variable.
    kStringVariable,   // Likewise, but the linker may have set it to any string.
    kRuntimeVariable,  // Likewise, but the linker may have set it to anything.
  };

  struct Pointer {
    std::uint64_t offset = 0;
    Reference target;
  };

  bool is_variable() const { return kind >= Kind::kVariable; }

  Kind kind = Kind::kOpaque;
  std::uint64_t digest = 0;
  std::uint64_t size = 0;
  std::uint64_t slack = 0;  // Zeroes after `size` that are either the object's or padding.
  std::vector<Pointer> pointers;
  std::string_view name;  // The linker's, of a variable that has one. Its size is then exact.
};

struct Function {
  std::string_view name;
  bool wrapper = false;
  bool exempt = false;  // Not compared within one Go release.
  std::uint64_t digest = 0;
  std::vector<std::uint32_t> files;  // In the order in which its code first comes from each.
  std::vector<Reference> operands;
};

// A binary that has been compared already.
struct KnownBinary {
  std::uint64_t digest = 0;  // Of all that it loads.
  CodeMatch match;
};

// Its strings are views of the binary or the message that it came from.
struct Fingerprint {
  std::string_view go_version;
  std::vector<std::string_view> files;
  std::vector<Object> objects;
  std::vector<Function> functions;
  std::optional<KnownBinary> known;
};

std::vector<std::uint8_t> encode(const Fingerprint& fingerprint);

// Throws Error if the message is damaged or of a later version. Every index in the result is in range.
Fingerprint decode(std::span<const std::uint8_t> message);

}  // namespace chanwatch::fingerprint
