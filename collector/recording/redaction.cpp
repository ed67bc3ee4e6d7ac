#include "collector/recording/redaction.hpp"

#include <utility>

#include "collector/fingerprint/identity.hpp"

namespace chanwatch::record {
namespace {

using fingerprint::FunctionCode;

constexpr std::uint64_t largest_descriptor = 136;
constexpr std::uint64_t longest_shared_constant = 8;  // The linker keeps one copy of these, whatever their types.

// Adds `range` without `hole`.
void add_around(std::vector<LinkedRange>& ranges, LinkedRange range, LinkedRange hole) {
  ranges.push_back({range.begin, std::clamp(hole.begin, range.begin, range.end)});
  ranges.push_back({std::clamp(hole.end, range.begin, range.end), range.end});
}

bool is_type_or_itab(const GoBinary& binary, std::uint64_t address) {
  return fingerprint::is_type(binary, address) || fingerprint::is_type(binary, binary.image().value_at(address));
}

// Read-only data is the types, the literals with the shortest first, the functions' data before Go 1.26, the func
// values, and the collector's tables. So the literals start with the first address that code names after a type's.
LinkedRange literals(const GoBinary& binary, std::span<const FunctionCode> functions) {
  const ModuleData& module = binary.module();
  LinkedRange range{0, module.pointer_mask};
  for (const ElfImage::Segment& segment : binary.image().segments()) {
    if (range.end - segment.address < segment.data.size()) range.begin = segment.address;
  }
  if (range.contains(module.funcdata)) range.end = module.funcdata;
  for (const LinkedRange before : {module.text, module.itabs}) {
    if (range.contains(before.end)) range.begin = before.end;
  }
  std::vector<std::uint64_t> named;
  for (const FunctionCode& code : functions) {
    for (const fingerprint::DataOperand& operand : code.operands) {
      if (operand.takes_address && range.contains(operand.address)) named.push_back(operand.address);
    }
  }
  std::ranges::sort(named, std::greater());
  const auto last_type = std::ranges::find_if(named, [&](std::uint64_t at) { return is_type_or_itab(binary, at); });
  const std::uint64_t floor = last_type == named.end() ? 0 : *last_type + largest_descriptor;
  range.begin = range.end;
  for (auto address = named.begin(); address != named.end() && *address >= floor; ++address) range.begin = *address;
  // Every runtime has this short one.
  if (bytes::text(binary.bytes_at(range.begin, range.size())).find("panic: ") != std::string_view::npos) return range;
  throw Error(binary.name() + " cannot be recorded, as its strings cannot be told from its other data",
              "this is a bug in chanwatch; please report it");
}

void add_literals(std::vector<LinkedRange>& ranges, const GoBinary& binary, LinkedRange range) {
  for (std::uint64_t word = (range.begin + 7) / 8 * 8; word + 8 <= range.end; word += 8) {
    if (fingerprint::is_function_entry(binary, binary.image().value_at(word))) {
      ranges.push_back({std::exchange(range.begin, word + 8), word});
    }
  }
  ranges.push_back(range);
}

// What -X sets lies among the constants. It is known by the variable: a pointer and a length.
void add_stamps(std::vector<LinkedRange>& ranges, const GoBinary& binary) {
  const ElfImage& image = binary.image();
  const LinkedRange data = binary.module().data;
  for (std::uint64_t word = (data.begin + 7) / 8 * 8; word + 16 <= data.end; word += 8) {
    const std::uint64_t start = image.value_at(word);
    const std::uint64_t length = image.value_at(word + 8);
    if (length <= longest_shared_constant || length >= UINT32_MAX || binary.module().text.contains(start)) continue;
    // The linker ends it with a zero, and there is none inside. What follows a type is an interface's data.
    if (bytes::text(image.bytes_at(start, length + 1)).find('\0') == length &&
        fingerprint::may_start_string(binary, start) && !is_type_or_itab(binary, image.value_at(word - 8))) {
      ranges.push_back({start, start + length});
    }
  }
}

void add_linker_flags(std::vector<LinkedRange>& ranges, const GoBinary& binary) {
  constexpr std::string_view setting = "\nbuild\t-ldflags=";
  for (const ElfImage::Segment& segment : binary.image().segments()) {
    const std::string_view text = bytes::text(segment.data);
    for (std::size_t at = 0; (at = text.find(setting, at)) != std::string_view::npos;) {
      const std::size_t start = at + setting.size();
      at = std::min(text.find('\n', start), text.size());
      ranges.push_back({segment.address + start, segment.address + at});
    }
  }
}

}  // namespace

std::vector<LinkedRange> private_ranges(const GoBinary& binary, std::span<const FunctionCode> functions) {
  const ModuleData& module = binary.module();
  std::vector<LinkedRange> ranges{module.text};
  add_around(ranges, module.noptrdata, {module.address, module.address + ModuleData::bytes_read});
  add_literals(ranges, binary, literals(binary, functions));
  add_stamps(ranges, binary);
  add_linker_flags(ranges, binary);
  std::ranges::sort(ranges, {}, &LinkedRange::begin);
  return ranges;
}

}  // namespace chanwatch::record
