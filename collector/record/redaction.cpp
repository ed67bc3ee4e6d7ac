#include "collector/record/redaction.hpp"

#include <utility>

#include "collector/fingerprint/identity.hpp"

namespace chanwatch::record {
namespace {

using fingerprint::FunctionCode;

constexpr std::uint64_t module_data_size = 1024;  // With room to spare.

// Adds `range` without `hole`.
void add_around(std::vector<AddressRange>& ranges, AddressRange range, AddressRange hole) {
  ranges.push_back({range.begin, std::clamp(hole.begin, range.begin, range.end)});
  ranges.push_back({std::clamp(hole.end, range.begin, range.end), range.end});
}

// The linker puts the literals together, shortest first, and the runtime's "\n" is among those of one byte. Then come
// the functions' data before Go 1.26, the func values, and the collector's tables.
AddressRange literals(const GoBinary& binary, std::span<const FunctionCode> functions) {
  const ModuleData& module = binary.module();
  for (const FunctionCode& code : functions) {
    if (code.function->name != "runtime.printnl") continue;
    for (const fingerprint::DataOperand& operand : code.operands) {
      if (bytes::text(binary.bytes_at(operand.address, 1)) != "\n") continue;
      AddressRange range{operand.address, module.pointer_mask};
      if (range.contains(module.funcdata)) range.end = module.funcdata;
      if (range.begin < range.end && binary.bytes_at(range.begin, range.size()).size() == range.size()) return range;
    }
  }
  throw Error(binary.name() + " cannot be recorded, as its strings cannot be told from its other data",
              "this is a bug in chanwatch; please report it");
}

void add_literals(std::vector<AddressRange>& ranges, const GoBinary& binary, AddressRange range) {
  for (std::uint64_t word = (range.begin + 7) / 8 * 8; word + 8 <= range.end; word += 8) {
    if (fingerprint::is_function_entry(binary, binary.image().value_at(word))) {
      ranges.push_back({std::exchange(range.begin, word + 8), word});
    }
  }
  ranges.push_back(range);
}

// The word before it is a type, or an itab.
bool ends_interface(const GoBinary& binary, std::uint64_t word) {
  const std::uint64_t before = binary.image().value_at(word - 8);
  return fingerprint::is_type(binary, before) || fingerprint::is_type(binary, binary.image().value_at(before));
}

// What -X sets lies among the constants. It is known by the variable: a pointer and a length.
void add_stamps(std::vector<AddressRange>& ranges, const GoBinary& binary) {
  const ElfImage& image = binary.image();
  const AddressRange data = binary.module().data;
  for (std::uint64_t word = (data.begin + 7) / 8 * 8; word + 16 <= data.end; word += 8) {
    const std::uint64_t start = image.value_at(word);
    const std::uint64_t length = image.value_at(word + 8);
    if (start == 0 || length == 0 || length >= UINT32_MAX || binary.module().text.contains(start)) continue;
    // The linker ends it with a zero, and there is none inside.
    if (bytes::text(image.bytes_at(start, length + 1)).find('\0') == length &&
        fingerprint::may_start_string(binary, start) && !ends_interface(binary, word)) {
      ranges.push_back({start, start + length});
    }
  }
}

void add_linker_flags(std::vector<AddressRange>& ranges, const GoBinary& binary) {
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

std::vector<AddressRange> private_ranges(const GoBinary& binary, std::span<const FunctionCode> functions) {
  const ModuleData& module = binary.module();
  std::vector<AddressRange> ranges{module.text};
  add_around(ranges, module.noptrdata, {module.address, module.address + module_data_size});
  add_literals(ranges, binary, literals(binary, functions));
  add_stamps(ranges, binary);
  add_linker_flags(ranges, binary);
  std::ranges::sort(ranges, {}, &AddressRange::begin);
  return ranges;
}

}  // namespace chanwatch::record
