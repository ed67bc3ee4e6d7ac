#include "static/fragments/shapes.hpp"

#include <algorithm>

namespace chanwatch::fragments {

using ir::TypeKind;

Shapes::Shapes(const ir::Program& program) : types_(program.types), primitives_(types_.size()), lanes_(types_.size()) {
  for (const ir::Type& type : types_) {
    if (type.name == "sync.Mutex" || type.name == "sync.RWMutex") {
      primitives_[type.underlying] = Primitive::Mutex;
    } else if (type.name == "sync.WaitGroup") {
      primitives_[type.underlying] = Primitive::WaitGroup;
    } else if (type.name == "sync.Once") {
      primitives_[type.underlying] = Primitive::Once;
    } else if (type.name == "sync.notifyList") {  // A Cond is an ordinary struct around this and its Locker.
      primitives_[type.underlying] = Primitive::Cond;
    }
  }
  for (ir::TypeId id = 0; id < std::ssize(types_); ++id) {
    lanes(id);
  }
}

std::span<const Lane> Shapes::lanes(ir::TypeId type) const {
  if (type == ir::none) {
    return {};
  }
  std::optional<std::vector<Lane>>& known = lanes_[type];
  if (!known) {
    known = lay_out(type);
  }
  return *known;
}

std::vector<Lane> Shapes::lay_out(ir::TypeId id) const {
  if (is_part(id)) {
    return {{LaneKind::Part, id}};
  }
  const ir::Type& type = types_[types_[id].underlying];
  switch (type.kind) {
    case TypeKind::Basic: {
      const auto is = [&](std::string_view word) { return type.name.find(word) != std::string::npos; };
      return {{is("bool")                                                               ? LaneKind::Flag
               : is("string")                                                           ? LaneKind::Text
               : (is("int") && !is("invalid")) || is("byte") || is("rune") || is("nil") ? LaneKind::Number
                                                                                        : LaneKind::Untracked,
               id}};
    }
    case TypeKind::Slice:
      return {{LaneKind::Reference, id}, {LaneKind::Length, id}};
    case TypeKind::Func:
    case TypeKind::Interface:
      return {{LaneKind::Tag, id}, {LaneKind::Payload, id}};
    case TypeKind::Struct:
    case TypeKind::Tuple: {
      std::vector<Lane> all;
      for (std::int32_t index = 0; index < std::ssize(type.fields); ++index) {
        for (Lane lane : lanes(type.fields[index].type)) {
          if (!lane.field && type.kind == TypeKind::Struct) {
            lane.field = {type.underlying, index};
          }
          all.push_back(lane);
        }
      }
      return all;
    }
    default:
      return {{LaneKind::Reference, id}};
  }
}

std::uint32_t Shapes::offset(ir::TypeId type, std::size_t field) const {
  std::uint32_t sum = 0;
  for (const ir::Field& earlier : std::span(types_[type].fields).first(field)) {
    sum += width(earlier.type);
  }
  return sum;
}

std::size_t Shapes::field_named(ir::TypeId type, std::string_view name) const {
  return std::ranges::find(types_[type].fields, name, &ir::Field::name) - types_[type].fields.begin();
}

bool Shapes::is_part(ir::TypeId type) const {
  return primitive(type) != Primitive::None || types_[type].kind == TypeKind::Array;
}

bool Shapes::holds_primitive(ir::TypeId type) const {
  return std::ranges::any_of(lanes(type), [&](const Lane& lane) {
    return lane.kind == LaneKind::Part &&
           (primitive(lane.type) != Primitive::None || holds_primitive(types_[lane.type].elem));
  });
}

bool Shapes::is_plain_pointer(ir::TypeId type) const {
  return types_[type].kind == TypeKind::Pointer && !is_part(types_[type].elem);
}

bool Shapes::has_no_size(ir::TypeId type) const {
  return std::ranges::all_of(lanes(type), [&](const Lane& lane) {
    const ir::Type& part = types_[lane.type];
    return part.kind == TypeKind::Array && (part.length == 0 || has_no_size(part.elem));
  });
}

bool Shapes::is_unsigned(ir::TypeId type) const {
  const std::string& name = types_[types_[type].underlying].name;
  return name.starts_with("uint") || name == "byte";
}

}  // namespace chanwatch::fragments
