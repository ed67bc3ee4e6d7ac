#pragma once

#include <absl/container/flat_hash_map.h>

#include <array>
#include <string_view>
#include <vector>

#include "static/go/ir.hpp"

namespace chanwatch::alias {

inline constexpr auto primitive_types = std::to_array<std::string_view>(
    {"sync.Mutex", "sync.RWMutex", "sync.WaitGroup", "sync.Cond", "sync.Pool", "sync.Map", "sync/atomic.Value"});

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

  std::uint32_t width(ir::TypeId type) const { return type == ir::none ? 0 : widths_[underlying(type)]; }
  std::uint32_t field_offset(ir::TypeId type, std::size_t field) const;
  std::uint32_t field_width(ir::TypeId type, std::size_t field) const;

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
  ir::FunctionId method(ir::TypeId type, ir::SelectorId selector) const;
  bool implements(ir::TypeId type, ir::TypeId interface) const;
  ir::TypeId underlying(ir::TypeId type) const { return types_[type].underlying; }
  ir::TypeId element(ir::TypeId type) const;  // The underlying type, inside any arrays.

 private:
  void classify(const ir::Program& program);
  std::vector<bool> find_tracked(bool with_unsafe) const;
  std::uint32_t measure(ir::TypeId type, const std::vector<bool>& tracked);
  void collect_parts(ir::TypeId type, std::uint32_t offset, bool repeated, std::vector<Part>& parts) const;

  const std::vector<ir::Type>& types_;
  std::vector<bool> primitive_;
  std::vector<bool> opaque_;
  std::vector<bool> active_;
  std::vector<std::uint32_t> widths_;
  std::vector<std::vector<Part>> parts_;
};

}  // namespace chanwatch::alias
