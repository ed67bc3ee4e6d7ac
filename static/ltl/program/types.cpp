#include "static/ltl/program/types.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <charconv>

namespace chanwatch::data {

using ir::TypeKind;

namespace {

ir::Layout::Shape shape_in_words(TypeKind kind) {
  const bool has_parts = kind == TypeKind::Array || kind == TypeKind::Struct || kind == TypeKind::Tuple;
  return {has_parts ? 0U : kind == TypeKind::Slice ? 3U : 1U};
}

}  // namespace

Types::Types(const ir::Program& program)
    : program_(program),
      words_(program, [&](ir::TypeId type) { return shape_in_words(program.types[type].kind); }),
      bytes_(ir::Layout::in_bytes(program)),
      cells_(program.types.size()) {}

std::optional<Integer> Types::integer(ir::TypeId type) const {
  const ir::Scalar scalar = ir::scalar_of(program_, type);
  return scalar.is_integer() ? std::optional(Integer{static_cast<std::uint8_t>(scalar.bits), scalar.is_signed})
                             : std::nullopt;
}

// Of its first word.
Cell Types::cell_of(ir::TypeId type) const {
  switch (program_.types[type].kind) {
    case TypeKind::Basic:
      return is_boolean(type)                              ? Cell::Boolean
             : is_string(type)                             ? Cell::String
             : integer(type).value_or(Integer{}).bits < 64 ? Cell::Narrow
                                                           : Cell::Wide;
    case TypeKind::Chan:
      return Cell::Channel;
    case TypeKind::Func:
    case TypeKind::Interface:
      return Cell::Boxed;
    default:
      return Cell::Pointer;
  }
}

const std::vector<Cell>& Types::cells(ir::TypeId type) const {
  if (!cells_[type]) {
    std::vector<Cell> row(size(type), Cell::Length);
    words_.for_each_part(type, [&](const ir::Layout::Part& part) { row[part.offset] = cell_of(part.type); });
    cells_[type] = std::move(row);
  }
  return *cells_[type];
}

std::uint32_t Types::size(ir::TypeId type) const {
  if (words_.size(type) <= most_cells) {
    return words_.size(type);
  }
  // The innermost part that is too large is the one to name.
  size(program_.types[type].elem);
  for (const ir::Field& field : program_.types[type].fields) {
    size(field.type);
  }
  throw Unsupported{fmt::format("a {} has more than {} words", name(type), most_cells)};
}

std::uint32_t Types::offset(ir::TypeId type, std::size_t field) const {
  return words_.offset(type, field) <= most_cells ? words_.offset(type, field) : size(type);  // Which then throws.
}

std::vector<std::uint32_t> Types::empty_pointers(ir::TypeId type) const {
  std::vector<std::uint32_t> words;
  if (size(type) != 0) {
    words_.for_each_part(type, [&](const ir::Layout::Part& part) {
      if (const ir::Type& each = program_.types[part.type]; each.kind == TypeKind::Pointer && bytes(each.elem) == 0) {
        words.push_back(part.offset);
      }
    });
  }
  return words;
}

bool Types::is_primitive(ir::TypeId type) const {
  return program_.types[type].kind == TypeKind::Struct && stdlib::synchronises(stdlib::package_of(program_, type));
}

std::optional<ir::TypeId> Types::atomic_content(ir::TypeId type) const {
  const ir::Type& described = program_.types[type];
  const stdlib::Type known = in_library(type);
  if (!stdlib::is_atomic(known) || described.fields.empty()) {
    return std::nullopt;
  }
  if (known == stdlib::Type::AtomicPointer) {
    return program_.types[described.fields.front().type].elem;  // It begins with a [0]*T.
  }
  for (ir::TypeId other = 0; known == stdlib::Type::AtomicBool && other < std::ssize(program_.types); ++other) {
    if (program_.types[other].name == "bool") {
      return other;
    }
  }
  return described.fields.back().type;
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

}  // namespace chanwatch::data
