#include "collector/objects/functions.hpp"

#include <elf.h>

#include <algorithm>

#include "collector/binary/pclntab.hpp"

namespace chanwatch::objects {
namespace {

// Code, variables, and the runtime's tables of functions are not constants.
std::vector<LinkedRange> all_but_constants(const GoBinary& binary) {
  const ModuleData& module = binary.module();
  std::vector<LinkedRange> ranges{
      module.text, module.data, module.noptrdata, {module.address, module.address + ModuleData::bytes_read}};
  for (const bytes::Span table : {module.function_names, module.units, module.file_names, module.pc_values,
                                  module.function_records, module.function_table}) {
    for (const ElfImage::Segment& segment : binary.image().segments()) {
      if (table.empty()) break;
      const std::uint64_t offset = table.data() - segment.data.data();
      if (offset < segment.data.size())
        ranges.push_back({segment.address + offset, segment.address + offset + table.size()});
    }
  }
  std::ranges::sort(ranges, {}, &LinkedRange::begin);
  return ranges;
}

template <typename Visit>
void for_each_constant(const GoBinary& binary, Visit visit) {
  const std::vector<LinkedRange> skipped = all_but_constants(binary);
  // A PIE has its addresses where the loader can write. The rest has the relocations, which point at every one.
  const bool relocated = bytes::load<Elf64_Ehdr>(binary.image().contents())->e_type == ET_DYN;
  for (const ElfImage::Segment& segment : binary.image().segments()) {
    if (relocated && !segment.writable) continue;
    const std::uint64_t end = segment.address + segment.data.size();
    std::uint64_t from = segment.address;
    const auto visit_until = [&](std::uint64_t limit) {
      if (limit <= from) return;
      for (std::uint64_t at = from - segment.address + -from % 8; at + 8 <= limit - segment.address; at += 8) {
        visit(segment.address + at, *bytes::load<std::uint64_t>(segment.data, at));
      }
    };
    for (const LinkedRange range : skipped) {
      visit_until(std::min(range.begin, end));
      from = std::max(from, range.end);
    }
    visit_until(end);
  }
}

}  // namespace

void Functions::Index::add(std::uint64_t address, std::uint32_t function) {
  least_ = std::min(least_, address);
  greatest_ = std::max(greatest_, address);
  functions_[address] = function;  // Of functions with one entry, only the last has any code.
}

Functions::Functions(const Target& target)
    : binary_(target.binary()), bias_(target.load_bias()), in_constants_(binary_.functions().size()) {
  for (std::uint32_t index = 0; const CompiledFunction& function : binary_.functions()) {
    entries_.add(function.entry.value(), index++);
  }
  for_each_constant(binary_, [&](std::uint64_t address, std::uint64_t value) {
    if (const std::uint32_t* function = entries_.find(value)) values_.add(address, *function);
  });
  for_each_constant(binary_, [&](std::uint64_t /*address*/, std::uint64_t value) {
    if (const std::uint32_t* function = values_.find(value)) in_constants_[*function] = true;
  });
}

Pc Functions::entry(std::uint64_t word) const { return entries_.find(word - bias_) ? Pc(word - bias_) : Pc(); }

std::vector<Pc> Functions::noted() const {
  std::vector<Pc> entries;
  for (std::size_t index = 0; index < noted_.size(); ++index) {
    if (noted_[index]) entries.push_back(binary_.functions()[index].entry);
  }
  return entries;
}

const std::vector<std::uint32_t>& Functions::inlined_at(StackFrame frame) {
  const CompiledFunction* function = binary_.function_at(frame.interrupted ? frame.pc : frame.pc - 1);
  const auto [known, added] = inlined_.try_emplace(function != nullptr ? function->entry : Pc());
  std::vector<std::uint32_t>& lines = known->second;
  if (!added || function == nullptr) return lines;

  // The tree has no length, but a call comes after the one that it is inlined in, and each has an instruction.
  const std::uint64_t size = function->end - function->entry;
  std::int64_t last = -1;
  for (PcRuns runs = binary_.pclntab().runs(*function, Pclntab::Table::kInlinedCall);
       runs.end() < size && runs.next();) {
    last = std::max<std::int64_t>(last, runs.value());
  }
  for (std::int64_t index = 0; index <= std::min<std::int64_t>(last, size); ++index) {
    const auto call = binary_.pclntab().inlined_call(*function, static_cast<std::int32_t>(index));
    if (!call) break;
    lines.push_back(call->function_line);
  }
  std::ranges::sort(lines);
  lines.erase(std::ranges::unique(lines).begin(), lines.end());
  return lines;
}

}  // namespace chanwatch::objects
