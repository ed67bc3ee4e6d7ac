#pragma once

#include "static/inference/tables.hpp"
#include "static/slicing/places.hpp"

namespace chanwatch::slicing {

slice::Run add_run(slice::Slice& code, std::span<const std::uint32_t> numbers);

// A program has a value with more leaves than an instruction can name.
struct TooWide {};

// Fills a slice's types and cells.
class TypeTable {
 public:
  using Cells = std::vector<slice::Cell>;

  TypeTable(slice::Slice& code, alias::Analysis& analysis, Places& places, inference::Tables& tables);

  static slice::TypeId id(ir::TypeId type) { return type + 1; }
  slice::Kind kind(ir::TypeId type) const { return code_.types[id(type)].kind; }
  const ir::Layout& bytes() const { return bytes_; }

  // What takes a register in a value of the type. A scalar does only on its own, or in a tuple.
  const Cells& leaves(ir::TypeId type);
  std::size_t first_leaf(ir::TypeId whole, std::size_t field);  // Among those of a struct or a tuple.
  std::size_t leaf_count(ir::TypeId whole, std::size_t field);

  // The leaves of a value in memory. `place` counts if the value is a leaf itself.
  Cells leaves_at(ir::TypeId type, PlaceKey place, std::uint32_t offset = 0, std::uint32_t stride = 0);
  slice::Cell cell_at(ir::TypeId type, PlaceKey place, std::uint32_t offset = 0, std::uint32_t stride = 0);
  slice::CellId add(const slice::Cell& cell);
  slice::Run add(const Cells& cells);

  ir::TypeId field_type(ir::TypeId whole, std::size_t field) const;  // An atomic.Pointer's is what it points at.

 private:
  slice::Kind kind_of(ir::TypeId type) const;
  void describe(ir::TypeId id);
  Cells find_leaves(ir::TypeId type);
  std::uint32_t key_number(PlaceKey place);

  slice::Slice& code_;
  alias::Analysis& analysis_;
  const ir::Program& program_;
  Places& places_;
  inference::Tables& tables_;
  ir::Layout bytes_;
  std::vector<stdlib::Type> known_;  // By underlying type.
  std::vector<std::optional<Cells>> leaves_;
  absl::flat_hash_map<PlaceKey, std::uint32_t> keys_;
  absl::flat_hash_map<std::uint64_t, slice::TypeId> shapes_;
  absl::flat_hash_map<std::array<std::uint32_t, 7>, slice::CellId> cells_;
};

}  // namespace chanwatch::slicing
