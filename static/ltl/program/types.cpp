#include "static/ltl/program/types.hpp"

#include <absl/strings/escaping.h>
#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <charconv>

namespace chanwatch::data {

using ir::TypeKind;

std::string_view Types::basic_name(ir::TypeId type) const {
  constexpr std::string_view untyped = "untyped ";
  if (types_[type].kind != TypeKind::Basic) {
    return {};
  }
  const std::string_view name = types_[types_[type].underlying].name;
  return name.starts_with(untyped) ? name.substr(untyped.size()) : name;
}

std::optional<Integer> Types::integer(ir::TypeId type) const {
  std::string_view name = basic_name(type);
  name = name == "byte" ? "uint8" : name == "rune" ? "int32" : name == "uintptr" ? "uint" : name;
  const bool is_signed = name.starts_with("int");
  if (!is_signed && !name.starts_with("uint")) {
    return std::nullopt;
  }
  return Integer{static_cast<std::uint8_t>(parse_constant(name.substr(is_signed ? 3 : 4)).value_or(64)), is_signed};
}

const std::vector<Cell>& Types::cells(ir::TypeId type) const {
  if (cells_[type]) {
    return *cells_[type];
  }
  std::vector<Cell> row;
  const auto add = [&](ir::TypeId part, Word times) {
    const std::vector<Cell>& more = cells(part);
    if (!more.empty() && (times > most_cells || std::ssize(row) + times * std::ssize(more) > most_cells)) {
      throw Unsupported{fmt::format("a {} has more than {} words", name(type), most_cells)};
    }
    for (Word i = 0; i < times && !more.empty(); ++i) {
      row.insert(row.end(), more.begin(), more.end());
    }
  };
  switch (const ir::Type& described = types_[type]; described.kind) {
    case TypeKind::Basic:
      row = {is_boolean(type)                              ? Cell::Boolean
             : is_string(type)                             ? Cell::String
             : integer(type).value_or(Integer{}).bits < 64 ? Cell::Narrow
                                                           : Cell::Wide};
      break;
    case TypeKind::Slice:
      row = {Cell::Pointer, Cell::Length, Cell::Length};
      break;
    case TypeKind::Array:
      add(described.elem, described.length);
      break;
    case TypeKind::Struct:
    case TypeKind::Tuple:
      for (const ir::Field& field : described.fields) {
        add(field.type, 1);
      }
      break;
    case TypeKind::Chan:
      row = {Cell::Channel};
      break;
    case TypeKind::Func:
    case TypeKind::Interface:
      row = {Cell::Boxed};
      break;
    default:
      row = {Cell::Pointer};
  }
  return cells_[type].emplace(std::move(row));
}

std::uint32_t Types::offset(ir::TypeId type, std::size_t field) const {
  std::uint32_t words = 0;
  for (std::size_t i = 0; i < field; ++i) {
    words += size(types_[type].fields[i].type);
  }
  return words;
}

bool Types::is_comparable(ir::TypeId type) const {
  const ir::Type& described = types_[type];
  return described.kind == TypeKind::Array ? is_comparable(described.elem)
         : described.kind == TypeKind::Struct
             ? std::ranges::all_of(described.fields, [&](const ir::Field& field) { return is_comparable(field.type); })
             : described.kind != TypeKind::Slice && described.kind != TypeKind::Map && described.kind != TypeKind::Func;
}

bool Types::contains(ir::TypeId type, std::string_view name) const {
  const ir::Type& described = types_[type];
  return described.name == name || (described.kind == TypeKind::Array && contains(described.elem, name)) ||
         (described.kind == TypeKind::Struct &&
          std::ranges::any_of(described.fields, [&](const ir::Field& field) { return contains(field.type, name); }));
}

std::vector<std::uint32_t> Types::empty_pointers(ir::TypeId type) const {
  const ir::Type& described = types_[type];
  std::vector<std::uint32_t> words;
  if (described.kind == TypeKind::Pointer && bytes(described.elem) == 0) {
    words.push_back(0);
  } else if (described.kind == TypeKind::Array) {
    for (const std::uint32_t word : empty_pointers(described.elem)) {
      for (std::uint32_t i = 0; i < described.length; ++i) {
        words.push_back(i * size(described.elem) + word);
      }
    }
  }
  for (std::size_t i = 0; described.kind == TypeKind::Struct && i < described.fields.size(); ++i) {
    for (const std::uint32_t word : empty_pointers(described.fields[i].type)) {
      words.push_back(offset(type, i) + word);
    }
  }
  return words;
}

bool Types::is_primitive(ir::TypeId type) const {
  const std::string& name = types_[type].name;
  return types_[type].kind == TypeKind::Struct && (name.starts_with("sync.") || name.starts_with("sync/atomic."));
}

std::optional<ir::TypeId> Types::atomic_content(ir::TypeId type) const {
  const ir::Type& described = types_[type];
  if (!described.name.starts_with("sync/atomic.") || described.fields.empty()) {
    return std::nullopt;
  }
  if (described.name.ends_with(".Pointer")) {
    return types_[described.fields.front().type].elem;  // It begins with a [0]*T.
  }
  for (ir::TypeId other = 0; described.name.ends_with(".Bool") && other < std::ssize(types_); ++other) {
    if (types_[other].name == "bool") {
      return other;
    }
  }
  return described.fields.back().type;
}

std::pair<std::int64_t, std::int64_t> Types::measure(ir::TypeId type) const {
  const auto aligned = [](std::int64_t size, std::int64_t to) { return (size + to - 1) / to * to; };
  switch (const ir::Type& described = types_[type]; described.kind) {
    case TypeKind::Basic: {
      const std::string_view basic = basic_name(type);
      if (basic == "string" || basic.starts_with("complex")) {
        return basic == "complex64" ? std::pair{8, 4} : std::pair{16, 8};
      }
      const int size = basic == "bool" ? 1 : basic == "float32" ? 4 : integer(type).value_or(Integer{}).bits / 8;
      return {size, size};
    }
    case TypeKind::Array: {
      const auto [size, alignment] = measure(described.elem);
      return {size * described.length, alignment};
    }
    case TypeKind::Struct: {
      std::int64_t total = 0;
      std::int64_t strictest = 1;
      bool ends_empty = false;
      for (const ir::Field& field : described.fields) {
        const auto [size, alignment] = measure(field.type);
        total = aligned(total, alignment) + size;
        strictest = std::max(strictest, alignment);
        ends_empty = size == 0 && total > 0;
      }
      return {aligned(total + (ends_empty ? 1 : 0), strictest), strictest};
    }
    default:
      return {described.kind == TypeKind::Slice ? 24 : described.kind == TypeKind::Interface ? 16 : 8, 8};
  }
}

std::string Types::name(ir::TypeId type) const {
  const ir::Type& described = types_[type];
  if (!described.name.empty()) {
    return described.kind == TypeKind::Chan ? described.name : described.name.substr(described.name.rfind('/') + 1);
  }
  switch (described.kind) {
    case TypeKind::Pointer:
      return "*" + name(described.elem);
    case TypeKind::Slice:
      return "[]" + name(described.elem);
    case TypeKind::Array:
      return fmt::format("[{}]{}", described.length, name(described.elem));
    case TypeKind::Map:
      return fmt::format("map[{}]{}", name(described.key), name(described.elem));
    case TypeKind::Func:
      return "func";
    case TypeKind::Interface:
      return "interface";
    default:
      return "struct";
  }
}

Word largest_capacity(Word length, Word element_bytes) {
  static constexpr std::array size_classes{
      8,    16,   24,    32,    48,    64,    80,    96,    112,   128,   144,   160,   176,   192,   208,   224,  240,
      256,  288,  320,   352,   384,   416,   448,   480,   512,   576,   640,   704,   768,   896,   1024,  1152, 1280,
      1408, 1536, 1792,  2048,  2304,  2688,  3072,  3200,  3456,  4096,  4864,  5376,  6144,  6528,  6784,  6912, 8192,
      9472, 9728, 10240, 10880, 12288, 13568, 14336, 16384, 18432, 19072, 20480, 21760, 24576, 27264, 28672, 32768};
  constexpr Word page = 8192;
  constexpr Word stack_buffer = 32;
  constexpr Word header_above = 512;
  if (element_bytes == 0) {
    return length;
  }
  // The old capacity is below the length, and is at most doubled. A large object that holds pointers has a header.
  const Word size = std::max(std::max(length, 2 * (length - 1)) * element_bytes, stack_buffer);
  const Word whole = size + (size > header_above ? 8 : 0);
  return (whole > size_classes.back() - 8 ? (whole + page - 1) / page * page
                                          : *std::ranges::lower_bound(size_classes, whole)) /
         element_bytes;
}

std::optional<Word> parse_constant(std::string_view text) {
  if (text == "true" || text == "false") {
    return text == "true" ? 1 : 0;
  }
  const auto parse = [&](auto value) -> std::optional<Word> {
    const auto [end, error] = std::from_chars(text.begin(), text.end(), value);
    return error == std::errc() && end == text.end() ? std::optional(static_cast<Word>(value)) : std::nullopt;
  };
  return text.starts_with('-') ? parse(Word{}) : parse(std::uint64_t{});
}

std::string parse_string_constant(std::string_view text) { return absl::HexStringToBytes({text.data(), text.size()}); }

}  // namespace chanwatch::data
