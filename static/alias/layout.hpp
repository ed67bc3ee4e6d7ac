#pragma once

#include <algorithm>
#include <vector>

#include "static/go/layout.hpp"
#include "static/go/library.hpp"
#include "static/go/types.hpp"

namespace chanwatch::alias {

bool is_primitive_type(stdlib::Type type);

// Lays types out as cells. Only what can lead to a channel, a function, an interface, an unsafe pointer or a sync
// primitive has any, so most data costs the analysis nothing. An array has the cells of one element.
class Layout {
 public:
  // A value of some type that lies within a larger one.
  struct Part {
    std::uint32_t offset;
    ir::TypeId type;  // Underlying.
    bool repeated;    // Inside an array.
  };

  explicit Layout(const ir::Program& program);

  std::uint32_t width(ir::TypeId type) const { return cells_.size(type); }
  std::uint32_t field_offset(ir::TypeId type, std::size_t field) const { return cells_.offset(type, field); }
  std::uint32_t field_width(ir::TypeId type, std::size_t field) const { return cells_.field_size(type, field); }

  // A sync primitive has a first cell of its own, which is its identity and holds what was put into it. Its
  // unexported fields have none.
  bool is_primitive(ir::TypeId type) const { return primitive_[underlying(type)]; }
  // Declared by a package whose code the analysis does not read. Such a type has no cells.
  bool is_opaque(ir::TypeId type) const { return opaque_[underlying(type)]; }
  // It can lead to a channel, a primitive or code, and not just to unsafe pointers.
  bool is_active(ir::TypeId type) const { return type != ir::none && active_[underlying(type)]; }
  // It is or points at a reflect.Value, which has no cell but stands for anything that has escaped.
  bool is_reflection(ir::TypeId type) const;

  const std::vector<Part>& parts(ir::TypeId type);  // The whole included.
  bool holds_primitive(ir::TypeId type) {
    return std::ranges::any_of(parts(type), [&](const Part& part) { return is_primitive(part.type); });
  }
  ir::TypeId underlying(ir::TypeId type) const { return program_.types[type].underlying; }

 private:
  std::vector<bool> find_tracked(bool with_unsafe) const;
  ir::Layout lay_out() const;

  const ir::Program& program_;
  std::vector<bool> primitive_;
  std::vector<bool> opaque_;
  std::vector<bool> active_ = find_tracked(false);
  ir::Layout cells_ = lay_out();
  std::vector<std::vector<Part>> parts_;  // Those of no type come first.
};

}  // namespace chanwatch::alias
