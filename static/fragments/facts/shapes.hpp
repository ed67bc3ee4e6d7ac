#pragma once

#include <span>

#include "static/go/layout.hpp"

namespace chanwatch::fragments {

enum class Primitive : std::uint8_t { None, Channel, Mutex, WaitGroup, Cond, Once, Context, Timer };

// A Go value is a row of lanes, each of which fits in one variable of the model.
enum class LaneKind : std::uint8_t {
  Flag,
  Number,
  Text,
  Untracked,  // Floats and complex numbers.
  Reference,  // A pointer, a channel, a map, or a slice's elements.
  Length,     // Of a slice. It follows the elements.
  Tag,        // Which function or dynamic type, or 0 for nil.
  Payload,    // What a closure captured or an interface holds. It follows the tag.
  Part,       // A sync primitive or an array inside a struct. A pointer to it is the reference that the lane holds.
};

// A field of a struct type, or with no owner a package-level variable.
struct FieldKey {
  ir::TypeId owner = ir::none;  // Underlying.
  std::int32_t index = ir::none;

  explicit operator bool() const { return index != ir::none; }
  auto operator<=>(const FieldKey&) const = default;
};

struct Lane {
  LaneKind kind = LaneKind::Untracked;
  ir::TypeId type = ir::none;
  FieldKey field;  // The innermost that holds it.
};

class Shapes {
 public:
  explicit Shapes(const ir::Program& program);

  std::span<const Lane> lanes(ir::TypeId type) const {
    return type == ir::none ? std::span<const Lane>() : lanes_[type];
  }
  std::uint32_t width(ir::TypeId type) const { return layout_.size(type); }
  std::uint32_t offset(ir::TypeId type, std::size_t field) const { return layout_.offset(type, field); }

  Primitive primitive(ir::TypeId type) const { return primitives_[program_.types[type].underlying]; }
  bool is_part(ir::TypeId type) const;
  bool holds_primitive(ir::TypeId type) const;  // By value.
  // An interface holds such a value as its payload, with no box around it.
  bool is_plain_pointer(ir::TypeId type) const;
  bool has_no_size(ir::TypeId type) const;  // Go leaves open whether two such variables have one address.

 private:
  ir::Layout::Shape shape_of(ir::TypeId type) const;
  void add_lanes(const ir::Layout::Part& part, std::vector<Lane>& lanes) const;

  const ir::Program& program_;
  std::vector<Primitive> primitives_;  // By underlying type.
  ir::Layout layout_;
  std::vector<std::vector<Lane>> lanes_;
};

}  // namespace chanwatch::fragments
