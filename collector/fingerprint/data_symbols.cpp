#include "collector/fingerprint/data_symbols.hpp"

#include <elf.h>

#include <map>

#include "collector/fingerprint/identity.hpp"

namespace chanwatch::fingerprint {
namespace {

// Only the reference is read by its sections, and no packager has touched that.
std::vector<DataSymbols::Symbol> read_symbol_table(const ElfImage& image) {
  const bytes::Span file = image.contents();
  const auto header = *bytes::load<Elf64_Ehdr>(file);
  const auto section = [&](std::size_t index) {
    return bytes::load<Elf64_Shdr>(bytes::slice(file, header.e_shoff), index * sizeof(Elf64_Shdr))
        .value_or(Elf64_Shdr{});
  };
  std::size_t index = 0;
  while (index < header.e_shnum && section(index).sh_type != SHT_SYMTAB) ++index;
  if (index == header.e_shnum) return {};

  const Elf64_Shdr table = section(index);
  const Elf64_Shdr strings = section(table.sh_link);
  const bytes::Span entries = bytes::slice(file, table.sh_offset, table.sh_size);
  const bytes::Span names = bytes::slice(file, strings.sh_offset, strings.sh_size);
  std::vector<DataSymbols::Symbol> symbols;
  for (std::size_t at = 0; const auto entry = bytes::load<Elf64_Sym>(entries, at); at += sizeof(Elf64_Sym)) {
    const std::uint64_t end = entry->st_value + entry->st_size;
    if (ELF64_ST_TYPE(entry->st_info) != STT_OBJECT || entry->st_shndx == SHN_UNDEF || end < entry->st_value) continue;
    symbols.push_back({bytes::c_string(names, entry->st_name), {entry->st_value, end}});
  }
  return symbols;
}

// An itab is its interface, its type, a hash and a word for each of the interface's methods.
std::vector<DataSymbols::Symbol> unnamed_itabs(const GoBinary& binary) {
  constexpr std::uint64_t kHeadSize = 24;
  constexpr std::uint64_t kMethodCountOffset = 64;
  const LinkedRange all = binary.module().itabs;
  std::vector<DataSymbols::Symbol> itabs;
  for (std::uint64_t at = all.begin; at < all.end; at = itabs.back().range.end) {
    const ElfImage& image = binary.image();
    const std::uint64_t methods = image.value_at<std::uint32_t>(image.value_at(at) + kMethodCountOffset);
    const bool implements = image.value_at(at + kHeadSize) != 0;
    itabs.push_back({"go:itab.", {at, at + kHeadSize + 8 * (implements ? methods : 1)}});
  }
  return itabs;
}

// The linker gathers the many small objects of one kind under one symbol.
bool is_group(std::string_view name) {
  return name == "type:*" || name == "typerel.*" || name.starts_with("go:funcdesc") ||
         (name.ends_with(".*") && (name.starts_with("go:") || name.starts_with("runtime.gcbits")));
}

}  // namespace

DataSymbols::DataSymbols(const GoBinary& binary) : module_(binary.module()), types_(binary.module().types) {
  symbols_ = unnamed_itabs(binary);
  if (!symbols_.empty()) types_.end = module_.itabs.begin;
  std::map<std::string_view, std::uint64_t> marks;
  for (const Symbol& symbol : read_symbol_table(binary.image())) {
    const std::uint64_t address = symbol.range.begin;
    if (is_group(symbol.name)) {
      if (!symbol.name.starts_with("type") && address > types_.begin) types_.end = std::min(types_.end, address);
      continue;
    }
    const bool of_runtime = is_in_package(symbol.name, "runtime");
    if (of_runtime) marks[symbol.name] = address;
    if (symbol.range.size() != 0) {
      symbols_.push_back(symbol);
    } else if (!of_runtime) {
      empty_variables_.push_back(address);
    }
  }
  if (!marks.contains("runtime.gcdata") || !marks.contains("runtime.egcbss") || !marks.contains("runtime.erodata")) {
    throw Error(binary.name() + " has no symbol table, which the model's own build needs",
                "remove -s from -ldflags, in GOFLAGS too");
  }
  std::ranges::sort(symbols_, {}, [](const Symbol& symbol) { return symbol.range.begin; });
  std::ranges::sort(empty_variables_);

  // Read-only data is types, strings, the collector's tables, then the rest. A PIE keeps what has pointers apart.
  constants_.push_back({marks["runtime.egcbss"], marks["runtime.erodata"]});
  if (!binary.module().types.contains(marks["runtime.egcbss"])) {
    constants_.push_back({types_.end, binary.module().types.end});
  }
  for (const LinkedRange& range : constants_) {
    if (binary.bytes_at(range.begin, range.size()).size() != range.size()) {
      throw binary.image().damaged("its symbols lie outside the file");
    }
  }
  read_pointer_mask(binary.image().bytes_at(marks["runtime.gcdata"]));
}

// Runs a GC program, whose instructions either list bits or repeat the last ones. See runtime/mbitmap.go.
void DataSymbols::read_pointer_mask(bytes::Span program) {
  const std::size_t words = module_.data.size() / 8;
  while (!program.empty() && program.front() != 0 && pointer_mask_.size() < words) {
    const bool repeats = (program.front() & 0x80) != 0;
    std::uint64_t bits = program.front() & 0x7f;
    program = program.subspan(1);
    if (!repeats) {
      for (std::size_t i = 0; i < bits; ++i) {
        pointer_mask_.push_back((bytes::load<std::uint8_t>(program, i / 8).value_or(0) >> i % 8 & 1) != 0);
      }
      program = bytes::slice(program, (bits + 7) / 8);
      continue;
    }
    if (bits == 0) bits = bytes::take_varint(program).value_or(0);
    const std::uint64_t times = std::min<std::uint64_t>(bytes::take_varint(program).value_or(0), words);
    if (bits > pointer_mask_.size()) return;
    for (std::uint64_t i = 0; i < bits * times && pointer_mask_.size() < words; ++i) {
      pointer_mask_.push_back(pointer_mask_[pointer_mask_.size() - bits]);
    }
  }
}

std::vector<DataSymbols::Symbol>::const_iterator DataSymbols::first_after(std::uint64_t address) const {
  return std::ranges::upper_bound(symbols_, address, {}, [](const Symbol& symbol) { return symbol.range.begin; });
}

std::pair<std::uint64_t, std::uint64_t> DataSymbols::sizes_around(std::uint64_t address) const {
  const auto after = first_after(address);
  std::uint64_t least = 1;
  std::uint64_t greatest = UINT64_MAX;
  for (const LinkedRange& section : {module_.data, module_.bss, module_.noptrdata, module_.noptrbss}) {
    if (!section.contains(address)) continue;
    if (after != symbols_.begin() && section.contains(after[-1].range.begin)) least = after[-1].range.size();
    // A smaller symbol starts another sorted run, such as that of the FIPS module.
    if (after != symbols_.end() && section.contains(after->range.begin) && after->range.size() >= least) {
      greatest = after->range.size();
    }
  }
  return {least, greatest};
}

const DataSymbols::Symbol* DataSymbols::symbol_at(std::uint64_t address) const {
  const auto after = first_after(address);
  return after != symbols_.begin() && std::prev(after)->range.contains(address) ? &*std::prev(after) : nullptr;
}

bool DataSymbols::is_empty_variable(std::uint64_t address) const {
  return std::ranges::binary_search(empty_variables_, address);
}

bool DataSymbols::is_constant(std::uint64_t address) const {
  return std::ranges::any_of(constants_, [&](const LinkedRange& range) { return range.contains(address); });
}

bool DataSymbols::is_traced(std::uint64_t address) const {
  const std::uint64_t word = (address - module_.data.begin) / 8;
  return module_.data.contains(address) && word < pointer_mask_.size() && pointer_mask_[word];
}

}  // namespace chanwatch::fingerprint
