#pragma once

#include <absl/container/flat_hash_map.h>

#include <set>
#include <span>
#include <vector>

#include "collector/fingerprint/data_symbols.hpp"
#include "collector/fingerprint/format.hpp"
#include "collector/fingerprint/function_code.hpp"

namespace chanwatch::fingerprint {

// Cuts the static data of an unstripped build into objects that point at each other.
class DataGraph {
 public:
  // Throws Error if the binary is stripped.
  DataGraph(const GoBinary& binary, std::span<const FunctionCode> functions);

  Reference reference_to(std::uint64_t address);

  // Those that have been referred to, and all that they lead to.
  std::vector<Object> objects() &&;

 private:
  struct Place {
    Object::Kind kind = Object::Kind::kOpaque;
    LinkedRange range;
    bool named = false;
    std::string_view name;  // Of a variable.
  };

  void find_starts(std::span<const FunctionCode> functions);
  std::uint64_t start_of(const DataOperand& operand, const LinkedRange& range) const;
  void add_start(std::uint64_t address);
  Place place_of(std::uint64_t address) const;
  Place named_place(const DataSymbols::Symbol& symbol) const;
  LinkedRange unnamed_range(std::uint64_t address) const;
  bool is_type_or_itab(std::uint64_t address) const;
  bool is_variable_pointer(std::uint64_t word) const;
  bool is_certain_constant_pointer(std::uint64_t word, const Place& place) const;
  Object describe(const Place& place);

  const GoBinary& binary_;
  DataSymbols symbols_;
  std::set<std::uint64_t> starts_;  // Every address at which an object starts or ends.
  std::vector<Place> places_;
  absl::flat_hash_map<std::pair<Object::Kind, std::uint64_t>, std::uint32_t> indices_;
};

}  // namespace chanwatch::fingerprint
