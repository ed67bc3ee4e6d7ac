#pragma once

#include <optional>
#include <string_view>
#include <vector>

#include "static/go/ir.hpp"
#include "static/go/layout.hpp"
#include "static/go/library.hpp"
#include "static/go/types.hpp"
#include "static/ltl/program/word.hpp"

namespace chanwatch::data {

// How Go's types lie in words. A slice is a pointer, a length and a capacity; a struct or an array is its parts in a
// row; anything else is one word. It remembers its answers, so only one thread may use it.
class Types {
 public:
  explicit Types(const ir::Program& program);

  const ir::Type& operator[](ir::TypeId type) const { return program_.types[type]; }

  const std::vector<Cell>& cells(ir::TypeId type) const;  // Throws Unsupported if there are too many.
  std::uint32_t size(ir::TypeId type) const;              // Likewise.
  std::uint32_t offset(ir::TypeId type, std::size_t field) const;

  const ir::Layout& in_words() const { return words_; }

  std::optional<Integer> integer(ir::TypeId type) const;
  bool is_boolean(ir::TypeId type) const { return ir::scalar_of(program_, type).kind == ir::Scalar::Kind::Bool; }
  bool is_string(ir::TypeId type) const { return ir::scalar_of(program_, type).kind == ir::Scalar::Kind::String; }
  std::vector<std::uint32_t> empty_pointers(ir::TypeId type) const;  // The words that point to values of no size.
  stdlib::Type in_library(ir::TypeId type) const { return stdlib::type_of(program_, type); }
  bool is_time(ir::TypeId type) const { return in_library(type) == stdlib::Type::Time; }
  bool is_primitive(ir::TypeId type) const;  // Of sync or sync/atomic.
  // What the one word of a sync/atomic type holds.
  std::optional<ir::TypeId> atomic_content(ir::TypeId type) const;

  std::int64_t bytes(ir::TypeId type) const {
    return static_cast<std::int64_t>(bytes_.size(type));
  }  // On a 64-bit machine.
  std::string name(ir::TypeId type) const { return ir::short_name(program_, type); }

 private:
  Cell cell_of(ir::TypeId type) const;

  const ir::Program& program_;
  const ir::Layout words_;
  const ir::Layout bytes_;
  mutable std::vector<std::optional<std::vector<Cell>>> cells_;
};

// No slice that `append` has to move gets a larger capacity, on the stack or on the heap.
Word largest_capacity(Word length, Word element_bytes);

// A constant as the front end writes it. Nothing if it is not an integer of 64 bits or a boolean.
std::optional<Word> parse_constant(std::string_view text);

}  // namespace chanwatch::data
