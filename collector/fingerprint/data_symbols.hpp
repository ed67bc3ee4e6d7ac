#pragma once

#include <cstdint>
#include <string_view>
#include <utility>
#include <vector>

#include "collector/binary/go_binary.hpp"
#include "collector/binary/module_data.hpp"

namespace chanwatch::fingerprint {

// What the symbol table of an unstripped build says about its data.
class DataSymbols {
 public:
  struct Symbol {
    std::string_view name;
    LinkedRange range;
  };

  // Throws Error if the binary is stripped.
  explicit DataSymbols(const GoBinary& binary);

  const std::vector<Symbol>& all() const { return symbols_; }  // By address. Each has a size.
  const Symbol* symbol_at(std::uint64_t address) const;

  // The least and the greatest size of an object without a symbol at `address`, since the linker sorts by size.
  std::pair<std::uint64_t, std::uint64_t> sizes_around(std::uint64_t address) const;

  bool is_empty_variable(std::uint64_t address) const;
  bool is_among_types(std::uint64_t address) const { return types_.contains(address); }

  // Read-only data, but for types and strings.
  const std::vector<LinkedRange>& constants() const { return constants_; }
  bool is_constant(std::uint64_t address) const;

  // Whether the garbage collector takes this word of the data section for a pointer.
  bool is_traced(std::uint64_t address) const;

 private:
  std::vector<Symbol>::const_iterator first_after(std::uint64_t address) const;
  void read_pointer_mask(bytes::Span program);

  const ModuleData& module_;
  LinkedRange types_;
  std::vector<LinkedRange> constants_;
  std::vector<Symbol> symbols_;
  std::vector<std::uint64_t> empty_variables_;
  std::vector<bool> pointer_mask_;
};

}  // namespace chanwatch::fingerprint
