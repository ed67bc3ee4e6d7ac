#include "static/alias/heap.hpp"

#include <algorithm>

namespace chanwatch::alias {
namespace {

bool is_addressable(const HeapObject& object) {
  return object.kind == ObjectKind::Memory || object.kind == ObjectKind::Box;
}

}  // namespace

Heap::Heap(const ir::Program& program, Layout& layout, ConstraintGraph& graph)
    : program_(program), layout_(layout), graph_(graph) {
  add({.kind = ObjectKind::Opaque});
  add({.kind = ObjectKind::Opaque});
}

std::uint32_t Heap::cells_of(const HeapObject& object) const {
  switch (object.kind) {
    case ObjectKind::Memory:
    case ObjectKind::Box:
      return layout_.width(object.type);
    case ObjectKind::Map:
      return layout_.width(program_.types[object.type].key) + layout_.width(program_.types[object.type].elem);
    case ObjectKind::Channel:
      return channel_element + layout_.width(program_.types[object.type].elem);
    default:
      return 0;
  }
}

Location Heap::add(HeapObject object) {
  const std::uint32_t cells = std::max(cells_of(object), 1U);
  object.first = graph_.add_locations(cells);
  owners_.insert(owners_.end(), cells, static_cast<std::uint32_t>(objects_.size()));
  objects_.push_back(object);
  publish(object, ir::none);
  return object.first;
}

Location Heap::stub(Stub kind) {
  if (!stubs_.contains(kind)) {
    stubs_[kind] = add({.kind = ObjectKind::Closure, .stub = kind});
  }
  return stubs_[kind];
}

void Heap::publish(const HeapObject& object, ir::TypeId only) {
  if (!is_addressable(object)) {
    return;
  }
  for (const Layout::Part& part : layout_.parts(object.type)) {
    if (only != ir::none && part.type != only) {
      continue;
    }
    if (const auto wanted = by_type_.find(part.type); wanted != by_type_.end()) {
      graph_.insert(wanted->second, object.first + part.offset);
    }
  }
}

bool Heap::holds(Location location, ir::TypeId type) {
  const HeapObject& object = object_at(location);
  return is_addressable(object) && std::ranges::any_of(layout_.parts(object.type), [&](const Layout::Part& part) {
           return object.first + part.offset == location && part.type == ir::innermost_element(program_, type);
         });
}

bool Heap::holds_array(Location location, ir::TypeId type) {
  const HeapObject& object = object_at(location);
  return is_addressable(object) && std::ranges::any_of(layout_.parts(object.type), [&](const Layout::Part& part) {
           return object.first + part.offset == location &&
                  ir::innermost_element(program_, part.type) == ir::innermost_element(program_, type) &&
                  (program_.types[part.type].kind == ir::TypeKind::Array ||
                   part.type == layout_.underlying(object.type));
         });
}

NodeId Heap::every_value_of(ir::TypeId type) {
  type = ir::innermost_element(program_, type);
  if (by_type_.try_emplace(type, no_node).second) {
    by_type_[type] = graph_.add_nodes(1);
    for (const HeapObject& object : objects_) {
      publish(object, type);
    }
  }
  return by_type_[type];
}

}  // namespace chanwatch::alias
