#include "collector/fingerprint/data_graph.hpp"

#include "collector/fingerprint/identity.hpp"

namespace chanwatch::fingerprint {
namespace {

using Kind = Object::Kind;

constexpr std::uint64_t kMaxPadding = 31;
constexpr std::uint64_t kMaxOffsetInType = 112;
constexpr std::uint64_t kMaxOffsetInVariable = 1 << 16;

std::uint64_t word_below(std::uint64_t address) { return address & ~std::uint64_t{7}; }
std::uint64_t word_above(std::uint64_t address) { return word_below(address + 7); }

bool is_table_of_code(std::string_view name) {
  return name.starts_with("go:itab.") || name.find("..dict.") != std::string_view::npos;
}

// C data, the linker's records of the build, and the directory of an embed.FS.
bool is_foreign(std::string_view name, bool writable) {
  if (is_table_of_code(name)) return false;
  return name.find('.') == std::string_view::npos || name.find("(.") != std::string_view::npos ||
         name.starts_with("go:") || (!writable && name.ends_with(".files"));
}

}  // namespace

DataGraph::DataGraph(const GoBinary& binary, std::span<const FunctionCode> functions)
    : binary_(binary), symbols_(binary), places_(1) {
  find_starts(functions);
}

// The linker gives no symbols to the compiler's temporaries, such as what `var p = &T{...}` points at. But it keeps
// none that nothing names, so each reaches from an address that is named to the next.
void DataGraph::find_starts(std::span<const FunctionCode> functions) {
  const ModuleData& module = binary_.module();
  std::vector<LinkedRange> ranges{module.data, module.bss, module.noptrdata, module.noptrbss};
  ranges.insert(ranges.end(), symbols_.constants().begin(), symbols_.constants().end());
  for (const DataSymbols::Symbol& symbol : symbols_.all()) ranges.push_back(symbol.range);
  for (const LinkedRange& range : ranges) starts_.insert({range.begin, range.end});

  std::vector<DataOperand> in_temporaries;
  for (const FunctionCode& code : functions) {
    for (const std::uint64_t table : code.jump_tables) add_start(table);
    for (const DataOperand& operand : code.operands) {
      if (symbols_.is_constant(operand.address)) {
        add_start(operand.address);
      } else if (is_variable(binary_, operand.address) && symbols_.symbol_at(operand.address) == nullptr) {
        in_temporaries.push_back(operand);
      }
    }
  }
  std::set<std::uint64_t> pointed_at;
  for (std::uint64_t word = word_above(module.data.begin); word < module.data.end; word += 8) {
    if (is_variable_pointer(word)) add_start(*pointed_at.insert(binary_.image().value_at(word)).first);
  }
  for (const LinkedRange& range : symbols_.constants()) {
    for (std::uint64_t word = word_above(range.begin); word < range.end; word += 8) {
      if (const std::uint64_t value = binary_.image().value_at(word); symbols_.is_constant(value)) add_start(value);
    }
  }

  std::ranges::sort(in_temporaries, {}, [](const DataOperand& o) { return std::pair(o.address, !o.takes_address); });
  for (const DataOperand& operand : in_temporaries) {
    const LinkedRange range = unnamed_range(operand.address);
    const std::uint64_t start = pointed_at.contains(range.begin) ? start_of(operand, range) : operand.address;
    add_start(*pointed_at.insert(start).first);
  }
}

// An operand within the range of a temporary names either a field, which must stay a part of it, or another temporary
// that only code names. It is a field unless the sizes of its neighbours rule that out.
std::uint64_t DataGraph::start_of(const DataOperand& operand, const LinkedRange& range) const {
  const auto [smallest, largest] = symbols_.sizes_around(operand.address);
  const std::uint64_t offset = operand.address - range.begin;
  if (smallest != largest || offset < smallest || range.size() < 2 * smallest) return range.begin;
  return operand.takes_address ? operand.address : range.begin + std::min(offset, largest);
}

void DataGraph::add_start(std::uint64_t address) {
  if (!is_variable(binary_, address) && !symbols_.is_constant(address)) return;
  const std::uint64_t word = word_below(address);
  const bool splits_pointer = symbols_.is_constant(word) && is_static_address(binary_, binary_.image().value_at(word));
  starts_.insert(splits_pointer ? word : address);
}

LinkedRange DataGraph::unnamed_range(std::uint64_t address) const {
  const auto after = starts_.upper_bound(address);
  return {*std::prev(after), *after};
}

DataGraph::Place DataGraph::named_place(const DataSymbols::Symbol& symbol) const {
  const std::uint64_t address = symbol.range.begin;
  const bool writable = is_variable(binary_, address);
  if (is_foreign(symbol.name, writable)) return {};
  if (!writable) return symbols_.is_constant(address) ? Place{Kind::kConstant, symbol.range, true} : Place{};
  if (is_in_package(symbol.name, "runtime")) return {Kind::kRuntimeVariable, symbol.range, true, symbol.name};
  const bool may_be_string = symbol.range.size() == 16 && may_start_string(binary_, binary_.image().value_at(address));
  return {may_be_string ? Kind::kStringVariable : Kind::kVariable, symbol.range, true, symbol.name};
}

DataGraph::Place DataGraph::place_of(std::uint64_t address) const {
  if (binary_.module().text.contains(address)) return {Kind::kCode, {address, address}};
  if (is_variable(binary_, address) && symbols_.is_empty_variable(address)) return {};
  if (symbols_.is_among_types(address)) {
    for (std::uint64_t type = word_below(address); address - type < kMaxOffsetInType; type -= 8) {
      if (is_type(binary_, type)) return {Kind::kType, {type, type}};
    }
    return {};
  }
  if (!is_variable(binary_, address) && is_function_entry(binary_, binary_.image().value_at(address))) {
    const DataSymbols::Symbol* symbol = symbols_.symbol_at(address);
    if (symbol == nullptr || symbol->name.ends_with("·f")) return {Kind::kFuncValue, {address, address}};
  }
  if (const DataSymbols::Symbol* symbol = symbols_.symbol_at(address)) return named_place(*symbol);
  if (is_variable(binary_, address)) return {Kind::kVariable, unnamed_range(address)};
  if (symbols_.is_constant(address)) return {Kind::kConstant, unnamed_range(address)};
  return {};
}

Reference DataGraph::reference_to(std::uint64_t address) {
  const Place place = place_of(address);
  if (place.kind == Kind::kOpaque) return {};
  const auto [index, added] = indices_.try_emplace({place.kind, place.range.begin}, places_.size());
  if (added) places_.push_back(place);
  return {index->second, address - place.range.begin};
}

bool DataGraph::is_type_or_itab(std::uint64_t address) const {
  const DataSymbols::Symbol* symbol = symbols_.symbol_at(address);
  if (symbol == nullptr) return is_type(binary_, address);
  return symbol->range.begin == address && symbol->name.starts_with("go:itab.");
}

// The collector skips the first word of an interface, and the list of cases in the descriptor of a type switch.
bool DataGraph::is_variable_pointer(std::uint64_t word) const {
  const std::uint64_t value = binary_.image().value_at(word);
  if (value == 0) return false;
  if (symbols_.is_traced(word)) return true;
  if (!is_type_or_itab(value)) return false;
  const DataSymbols::Symbol* owner = symbols_.symbol_at(word);
  return symbols_.is_traced(word + 8) ||
         (owner != nullptr && owner->name.find("..interfaceSwitch.") != std::string_view::npos);
}

// Nothing says which words of a constant are pointers, and a number such as five million looks like one. Itabs and
// dictionaries hold no such numbers, and other constants point only at strings and at the two halves of an interface.
bool DataGraph::is_certain_constant_pointer(std::uint64_t word, const Place& place) const {
  const DataSymbols::Symbol* owner = symbols_.symbol_at(word);
  if (owner != nullptr && is_table_of_code(owner->name)) {
    constexpr std::uint64_t kItabHashOffset = 16;
    return !owner->name.starts_with("go:itab.") || word != place.range.begin + kItabHashOffset;
  }
  const auto starts_interface = [&](std::uint64_t at) {
    const std::uint64_t data = binary_.image().value_at(at + 8);
    // A buffer of many megabytes, as crypto/rand has, takes in the round numbers that programs use as limits.
    const DataSymbols::Symbol* variable = symbols_.symbol_at(data);
    const bool is_number = variable != nullptr && data - variable->range.begin > kMaxOffsetInVariable;
    return is_type_or_itab(binary_.image().value_at(at)) && !is_number &&
           (symbols_.is_constant(data) || is_variable(binary_, data));
  };
  return starts_interface(word) || starts_interface(word - 8);
}

Object DataGraph::describe(const Place& place) {
  const std::uint64_t address = place.range.begin;
  Object object{.kind = place.kind, .size = place.range.size()};
  if (place.named && object.is_variable()) object.name = place.name;
  if (place.kind < Kind::kConstant || place.kind == Kind::kRuntimeVariable) {
    object.digest = object_digest(binary_, address, object);
    return object;
  }

  const bytes::Span contents = binary_.bytes_at(address, object.size);
  if (!place.named) {
    // Its last zeroes may be padding, where another build has the next object.
    std::uint64_t size = bytes::text(contents).find_last_not_of('\0') + 1;
    size = std::max(size, object.size - std::min(object.size - 1, kMaxPadding));
    if (object.is_variable()) object.slack = object.size - size;
    object.size = size;
  }
  const std::uint64_t end = address + std::min<std::uint64_t>(object.size, contents.size());
  for (std::uint64_t word = word_above(address); word < end; word += 8) {
    const std::uint64_t value = binary_.image().value_at(word);
    if (object.is_variable() ? !is_variable_pointer(word) : !is_static_address(binary_, value)) continue;
    const bool certain = object.is_variable() || is_certain_constant_pointer(word, place);
    object.pointers.push_back({word - address, certain ? reference_to(value) : Reference{}});
    // The high bytes of a pointer are no padding.
    if (const std::uint64_t size = word + 8 - address; size > object.size) {
      object.slack -= std::min(object.slack, size - object.size);
      object.size = size;
    }
  }
  object.digest = object_digest(binary_, address, object);
  return object;
}

std::vector<Object> DataGraph::objects() && {
  std::vector<Object> described;
  while (described.size() < places_.size()) {
    const Place place = places_[described.size()];  // A copy, since describing it adds places.
    described.push_back(describe(place));
  }
  return described;
}

}  // namespace chanwatch::fingerprint
