#include "collector/binary/go_types.hpp"

namespace chanwatch {
namespace {

// abi.StructType of a named type, and the start of the abi.UncommonType that follows it.
struct GoStruct {
  GoType type;
  std::uint64_t field_package, fields, field_count, field_capacity;
  std::uint32_t package;
};

constexpr std::size_t kMaxFields = 4096;
constexpr std::size_t kMaxNameSize = 256;

bool is_core_package(std::string_view path) {
  return path == "runtime" || path == "sync" || path == "time" || path == "net" || path.starts_with("runtime/") ||
         path.starts_with("sync/") || path.starts_with("internal/");
}

}  // namespace

std::string_view read_go_name(const ElfImage& image, std::uint64_t address) {
  bytes::Span after_flags = bytes::slice(image.bytes_at(address), 1);
  return bytes::take_string(after_flags).value_or("");
}

// No table lists every descriptor, so this looks for their shape.
StructDescriptors find_structs(const ElfImage& image, const ModuleData& module,
                               const std::function<bool(std::string_view)>& is_wanted_package) {
  constexpr unsigned kFlags = GoType::kUncommon | GoType::kNamed;
  StructDescriptors found;
  const bytes::Span types = image.bytes_at(module.types.begin, module.types.size());
  for (std::size_t at = -module.types.begin % 8; at + sizeof(GoStruct) <= types.size(); at += 8) {
    if ((types[at + offsetof(GoType, kind_bits)] & 0x1fU) != GoType::kStruct) continue;
    const auto candidate = *bytes::load<GoStruct>(types, at);
    if ((candidate.type.flags & kFlags) != kFlags || candidate.field_count != candidate.field_capacity ||
        !module.types.contains(candidate.fields)) {
      continue;
    }
    // The name has only the last element of the path, and many modules have a package called runtime.
    const std::string_view package = read_go_name(image, module.types.begin + candidate.package);
    if (package.size() > kMaxNameSize || !is_wanted_package(package)) continue;
    const std::string_view name = read_go_name(image, module.types.begin + candidate.type.name);
    if (name.size() > kMaxNameSize) continue;
    if (const std::size_t dot = name.find('.'); dot != std::string_view::npos) {
      found.emplace(std::string(package).append(name.substr(dot)), module.types.begin + at);
    }
  }
  return found;
}

StructDescriptors find_runtime_structs(const ElfImage& image, const ModuleData& module) {
  return find_structs(image, module, is_core_package);
}

std::optional<StructLayout> read_struct_layout(const ElfImage& image, std::uint64_t descriptor) {
  const auto type = image.value_at<GoStruct>(descriptor);
  if (type.field_count > kMaxFields) return std::nullopt;
  StructLayout layout{.size = type.type.size};
  for (std::uint64_t i = 0; i < type.field_count; ++i) {
    const auto field = image.value_at<GoField>(type.fields + i * sizeof(GoField));
    const std::string_view name = read_go_name(image, field.name);
    const std::uint64_t size = image.value_at<GoType>(field.type).size;
    if (name.empty() || name.size() > kMaxNameSize || field.offset > layout.size || size > layout.size - field.offset) {
      return std::nullopt;
    }
    layout.fields.emplace(name, StructLayout::Field{field.offset, size, field.type});
  }
  return layout;
}

}  // namespace chanwatch
