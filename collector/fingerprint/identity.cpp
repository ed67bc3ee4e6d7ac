#include "collector/fingerprint/identity.hpp"

#include "collector/binary/go_types.hpp"
#include "collector/binary/pclntab.hpp"

namespace chanwatch::fingerprint {
namespace {

struct GoSlice {
  std::uint64_t address, length;
};

struct GoUncommon {
  std::uint32_t package;
  std::uint16_t methods, exported;
  std::uint32_t methods_offset;
};

constexpr std::uint64_t kMaxMembers = 1 << 16;
constexpr std::uint64_t kMembersOffset = 56;  // Of a struct's fields and an interface's methods.
constexpr std::uint64_t kMethodSize = 16;

// Enough to tell types apart: the compiler's hash covers full import paths, which the name does not have.
void add_type_name(Hasher& hasher, const GoBinary& binary, std::uint64_t descriptor) {
  const auto type = binary.image().value_at<GoType>(descriptor);
  hasher.add(type.hash);
  hasher.add(type.size);
  hasher.add(type.kind());
  hasher.add(read_go_name(binary.image(), binary.module().types.begin + type.name));
}

bool has_swiss_maps(const BuildInfo& build) {
  return build.go_minor >= 24 && build.go_version.find("noswissmap") == std::string::npos;
}

std::uint64_t descriptor_size(const GoBinary& binary, unsigned kind) {
  switch (kind) {
    case GoType::kFunc:
    case GoType::kPointer:
    case GoType::kSlice:
      return 56;
    case GoType::kChan:
      return 64;
    case GoType::kArray:
      return 72;
    case GoType::kInterface:
    case GoType::kStruct:
      return 80;
    case GoType::kMap:
      return binary.build().go_minor >= 27 ? 136 : has_swiss_maps(binary.build()) ? 112 : 88;
    default:
      return sizeof(GoType);
  }
}

void add_members(Hasher& hasher, const GoBinary& binary, std::uint64_t descriptor, unsigned kind) {
  const ElfImage& image = binary.image();
  const std::uint64_t types = binary.module().types.begin;
  const auto members = image.value_at<GoSlice>(descriptor + kMembersOffset);
  const std::uint64_t count = std::min(members.length, kMaxMembers);
  switch (kind) {
    case GoType::kStruct:
      for (std::uint64_t i = 0; i < count; ++i) {
        const auto field = image.value_at<GoField>(members.address + i * sizeof(GoField));
        hasher.add(read_go_name(image, field.name));
        hasher.add(field.offset);
        add_type_name(hasher, binary, field.type);
      }
      break;
    case GoType::kInterface:
      for (std::uint64_t i = 0; i < count; ++i) {
        hasher.add(read_go_name(image, types + image.value_at<std::uint32_t>(members.address + 8 * i)));
        add_type_name(hasher, binary, types + image.value_at<std::uint32_t>(members.address + 8 * i + 4));
      }
      break;
    case GoType::kMap:
      add_type_name(hasher, binary, image.value_at(descriptor + sizeof(GoType) + 8));
      [[fallthrough]];
    case GoType::kArray:
    case GoType::kChan:
    case GoType::kPointer:
    case GoType::kSlice:
      add_type_name(hasher, binary, image.value_at(descriptor + sizeof(GoType)));
      break;
    default:
      break;
  }
}

// A method that nothing calls leaves no code, but it still decides type assertions.
void add_methods(Hasher& hasher, const GoBinary& binary, std::uint64_t uncommon) {
  const ElfImage& image = binary.image();
  const auto header = image.value_at<GoUncommon>(uncommon);
  for (std::uint64_t i = 0; i < header.methods; ++i) {
    const auto name = image.value_at<std::uint32_t>(uncommon + header.methods_offset + i * kMethodSize);
    hasher.add(read_go_name(image, binary.module().types.begin + name));
  }
}

Digest type_digest(const GoBinary& binary, std::uint64_t descriptor) {
  if (!is_type(binary, descriptor)) return 0;
  const auto type = binary.image().value_at<GoType>(descriptor);
  Hasher hasher;
  add_type_name(hasher, binary, descriptor);
  add_members(hasher, binary, descriptor, type.kind());
  if ((type.flags & GoType::kUncommon) != 0) {
    add_methods(hasher, binary, descriptor + descriptor_size(binary, type.kind()));
  }
  return hasher.digest();
}

Digest contents_digest(const GoBinary& binary, std::uint64_t address, const Object& object) {
  std::string contents(bytes::text(binary.bytes_at(address, object.size)));
  for (const Object::Pointer& pointer : object.pointers) {
    if (pointer.offset >= contents.size()) continue;
    std::fill_n(&contents[pointer.offset], std::min<std::size_t>(8, contents.size() - pointer.offset), '\0');
  }
  // Without its last zeroes, an object is the same in the bss as in the file.
  contents.erase(contents.find_last_not_of('\0') + 1);
  return digest_of(contents);
}

}  // namespace

bool is_in_package(std::string_view symbol, std::string_view package) {
  if (!symbol.starts_with(package)) return false;
  symbol = symbol.substr(package.size(), symbol.find('[') - package.size());
  return symbol.starts_with('.') && symbol.find('/') == std::string_view::npos;
}

bool is_go_function(const GoBinary& binary, const CompiledFunction& function) {
  return binary.pclntab().runs(function, Pclntab::Table::kLine).next();
}

bool is_function_entry(const GoBinary& binary, std::uint64_t address) {
  const CompiledFunction* function = binary.function_at(Pc(address));
  return function != nullptr && function->entry == Pc(address);
}

bool is_type(const GoBinary& binary, std::uint64_t address) {
  const LinkedRange& types = binary.module().types;
  if (address % 8 != 0 || !types.contains(address)) return false;
  const auto type = binary.image().value_at<GoType>(address);
  return type.kind() >= 1 && type.kind() <= GoType::kStruct + 1 && type.pointer_bytes <= type.size &&
         type.alignment >= 1 && type.alignment <= 8 && type.alignment == type.field_alignment &&
         (type.equal == 0 || is_function_entry(binary, binary.image().value_at(type.equal))) && type.name != 0 &&
         type.name < types.size() && !read_go_name(binary.image(), types.begin + type.name).empty();
}

bool is_variable(const GoBinary& binary, std::uint64_t address) {
  const ModuleData& module = binary.module();
  return module.data.contains(address) || module.bss.contains(address) || module.noptrdata.contains(address) ||
         module.noptrbss.contains(address);
}

bool is_static_address(const GoBinary& binary, std::uint64_t address) {
  return address >= binary.module().text.begin && (is_variable(binary, address) || binary.file_offset(address));
}

bool may_start_string(const GoBinary& binary, std::uint64_t value) {
  if (value == 0) return true;
  const std::uint64_t first_word = binary.image().value_at(value);
  return binary.file_offset(value) && !is_variable(binary, value) && !is_type(binary, value) &&
         !is_function_entry(binary, first_word) && !is_type(binary, first_word);
}

Digest code_digest(const GoBinary& binary, Pc pc) {
  const CompiledFunction* function = binary.function_at(pc);
  if (function == nullptr || !is_go_function(binary, *function)) return 0;
  return XXH3_64bits_withSeed(function->name.data(), function->name.size(), pc - function->entry);
}

Digest object_digest(const GoBinary& binary, std::uint64_t address, const Object& object) {
  switch (object.kind) {
    case Object::Kind::kOpaque:
    case Object::Kind::kRuntimeVariable:
      return 0;
    case Object::Kind::kCode:
      return code_digest(binary, Pc(address));
    case Object::Kind::kFuncValue:
      return code_digest(binary, Pc(binary.image().value_at(address)));
    case Object::Kind::kType:
      return type_digest(binary, address);
    default:
      return contents_digest(binary, address, object);
  }
}

}  // namespace chanwatch::fingerprint
