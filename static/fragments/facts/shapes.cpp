#include "static/fragments/facts/shapes.hpp"

#include <algorithm>

#include "static/go/library.hpp"
#include "static/go/types.hpp"

namespace chanwatch::fragments {
namespace {

using ir::TypeKind;

std::vector<Primitive> find_primitives(const ir::Program& program) {
  std::vector<Primitive> primitives(program.types.size());
  for (ir::TypeId id = 0; id < std::ssize(program.types); ++id) {
    const stdlib::Type type = stdlib::type_of(program, id);
    Primitive& primitive = primitives[program.types[id].underlying];
    // A Cond is an ordinary struct around its list of waiters and its Locker.
    primitive = is_mutex(type)                     ? Primitive::Mutex
                : type == stdlib::Type::WaitGroup  ? Primitive::WaitGroup
                : type == stdlib::Type::Once       ? Primitive::Once
                : type == stdlib::Type::NotifyList ? Primitive::Cond
                                                   : primitive;
  }
  return primitives;
}

LaneKind kind_of_scalar(ir::Scalar scalar) {
  using enum ir::Scalar::Kind;
  return scalar.kind == Bool                            ? LaneKind::Flag
         : scalar.kind == String                        ? LaneKind::Text
         : scalar.kind == Integer || scalar.kind == Nil ? LaneKind::Number
                                                        : LaneKind::Untracked;
}

}  // namespace

Shapes::Shapes(const ir::Program& program)
    : program_(program),
      primitives_(find_primitives(program)),
      layout_(program, [this](ir::TypeId type) { return shape_of(type); }),
      lanes_(program.types.size()) {
  for (ir::TypeId id = 0; id < std::ssize(lanes_); ++id) {
    lanes_[id].reserve(width(id));
    layout_.for_each_part(id, [&](const ir::Layout::Part& part) { add_lanes(part, lanes_[id]); });
  }
}

ir::Layout::Shape Shapes::shape_of(ir::TypeId type) const {
  const TypeKind kind = program_.types[type].kind;
  if ((kind == TypeKind::Struct || kind == TypeKind::Tuple) && !is_part(type)) {
    return {};
  }
  const bool is_pair = kind == TypeKind::Slice || kind == TypeKind::Func || kind == TypeKind::Interface;
  return {is_pair ? 2U : 1U, ir::Layout::Inside::Nothing};
}

void Shapes::add_lanes(const ir::Layout::Part& part, std::vector<Lane>& lanes) const {
  const auto add = [&](LaneKind kind) { lanes.push_back({kind, part.type, {part.owner, part.field}}); };
  const TypeKind kind = program_.types[part.type].kind;
  if (is_part(part.type)) {
    add(LaneKind::Part);
  } else if (kind == TypeKind::Basic) {
    add(kind_of_scalar(ir::scalar_of(program_, part.type)));
  } else if (kind == TypeKind::Func || kind == TypeKind::Interface) {
    add(LaneKind::Tag);
    add(LaneKind::Payload);
  } else if (kind != TypeKind::Struct && kind != TypeKind::Tuple) {
    add(LaneKind::Reference);
    if (kind == TypeKind::Slice) {
      add(LaneKind::Length);
    }
  }
}

bool Shapes::is_part(ir::TypeId type) const {
  return primitive(type) != Primitive::None || program_.types[type].kind == TypeKind::Array;
}

bool Shapes::holds_primitive(ir::TypeId type) const {
  return std::ranges::any_of(lanes(type), [&](const Lane& lane) {
    return lane.kind == LaneKind::Part &&
           (primitive(lane.type) != Primitive::None || holds_primitive(program_.types[lane.type].elem));
  });
}

bool Shapes::is_plain_pointer(ir::TypeId type) const {
  return program_.types[type].kind == TypeKind::Pointer && !is_part(program_.types[type].elem);
}

bool Shapes::has_no_size(ir::TypeId type) const {
  return std::ranges::all_of(lanes(type), [&](const Lane& lane) {
    const ir::Type& part = program_.types[lane.type];
    return part.kind == TypeKind::Array && (part.length == 0 || has_no_size(part.elem));
  });
}

}  // namespace chanwatch::fragments
