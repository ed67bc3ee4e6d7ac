#pragma once

#include <functional>
#include <vector>

#include "static/go/ir.hpp"

namespace chanwatch::ir {

// Where the parts of each type lie, in whatever unit an analysis counts: bytes, words or cells of its own. Threads may
// share it.
class Layout {
 public:
  enum class Inside : std::uint8_t {
    Everything,  // Each field of a struct or tuple, and each element of an array.
    OneElement,  // An array's elements share one place.
    OpenFields,  // Only the exported and embedded fields.
    Nothing,
  };
  // A type takes `own` units, and what is inside it follows.
  struct Shape {
    std::uint32_t own = 0;
    Inside inside = Inside::Everything;
    std::uint32_t alignment = 1;
  };
  // A value that lies within a larger one, or is all of it.
  struct Part {
    std::uint64_t offset = 0;
    TypeId type = none;
    TypeId owner = none;  // The innermost struct that holds it, underlying, and in which field.
    std::int32_t field = none;
    bool repeated = false;  // Inside an array.
  };

  static constexpr std::uint64_t largest = std::uint64_t{1} << 62;  // A greater size is given as this.

  Layout(const Program& program, const std::function<Shape(TypeId)>& shape_of) : Layout(program, shape_of, false) {}
  static Layout in_bytes(const Program& program);  // As Go's compiler has them on a 64-bit machine.

  std::uint64_t size(TypeId type) const { return type == none ? 0 : entries_[type].size; }
  std::uint64_t offset(TypeId type, std::size_t field) const { return offsets_[entries_[type].first_offset + field]; }
  std::uint64_t field_size(TypeId type, std::size_t field) const;  // 0 if the shape leaves it out.

  // The whole, then the parts of each part, in order. It leaves out those that have no size.
  void for_each_part(TypeId type, const std::function<void(const Part&)>& visit) const { walk({.type = type}, visit); }

 private:
  struct Entry {
    std::uint64_t size = 0;
    std::uint32_t first_offset = 0;
    Shape shape;
    bool measured = false;
  };

  Layout(const Program& program, const std::function<Shape(TypeId)>& shape_of, bool pads_end);
  const Entry& measure(TypeId id, bool pads_end);
  bool shows(TypeId type, std::size_t field) const;
  void walk(const Part& whole, const std::function<void(const Part&)>& visit) const;

  const std::vector<Type>& types_;
  std::vector<Entry> entries_;
  std::vector<std::uint64_t> offsets_;
};

}  // namespace chanwatch::ir
