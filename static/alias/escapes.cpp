#include "static/alias/escapes.hpp"

#include <algorithm>

namespace chanwatch::alias {

using ir::TypeId;
using ir::TypeKind;

Escapes::Escapes(const ir::Program& program, Layout& layout, ConstraintGraph& graph, Heap& heap)
    : types_(program.types),
      selectors_(program.selectors),
      layout_(layout),
      graph_(graph),
      heap_(heap),
      channels_(graph.add_nodes(1)),
      primitives_(graph.add_nodes(1)),
      closures_(graph.add_nodes(1)),
      revealed_(graph.add_nodes(1)),
      punned_(graph.add_nodes(1)),
      boxes_(graph.add_nodes(1)),
      made_functions_(graph.add_nodes(1)),
      is_revealed_(types_.size()),
      is_pried_(types_.size()) {
  graph_.watch(boxes_, [this](Location box) {
    if (box != Heap::opaque) {
      escape(graph_.content(box), heap_.object_at(box).type);
    }
  });
}

template <typename Flow>
void Escapes::for_each_pool(NodeId value, TypeId type, Flow flow) {
  if (type == ir::none) {
    return;
  }
  if (types_[type].kind == TypeKind::Tuple) {
    for (std::size_t index = 0; index < types_[type].fields.size(); ++index) {
      for_each_pool(value == no_node ? no_node : value + layout_.field_offset(type, index),
                    types_[type].fields[index].type, flow);
    }
    return;
  }
  reveal_type(type);
  if (value != no_node && layout_.width(type) > 0) {
    flow(value, pool(type), layout_.width(type));
  }
}

void Escapes::escape(NodeId value, TypeId type) {
  for_each_pool(value, type, [&](NodeId from, NodeId to, std::uint32_t width) { graph_.copy(to, from, width); });
}

void Escapes::conjure(NodeId value, TypeId type) {
  for_each_pool(value, type, [&](NodeId to, NodeId from, std::uint32_t width) { graph_.copy(to, from, width); });
}

void Escapes::escape_object(Location location, bool pried) {
  const HeapObject& object = heap_.object_at(location);
  if (object.kind == ObjectKind::Opaque || layout_.width(object.type) == 0) {
    return;
  }
  reveal_type(object.type);
  graph_.insert(places(object.type), object.first);
  if (pried) {
    // Code that takes an interface apart can reach the inside of anything.
    types_[object.type].kind == TypeKind::Interface ? pry_everything() : pry(object.type);
  }
}

void Escapes::reveal_type(TypeId id) {
  if (id == ir::none || is_revealed_[id]) {
    return;
  }
  is_revealed_[id] = true;
  const ir::Type& type = types_[id];
  if (type.kind != TypeKind::Interface && !type.methods.empty()) {
    const Location box = heap_.add({.kind = ObjectKind::Box, .type = id});
    conjure(graph_.content(box), id);
    graph_.insert(revealed_, box);
  }
  if (layout_.is_opaque(id)) {
    return;
  }
  for (const TypeId part : {type.elem, type.key, type.pointer}) {
    reveal_type(part);
  }
  for (const TypeId result : type.results) {
    reveal_type(result);
  }
  for (const ir::Field& field : type.fields) {
    if (field.open || type.kind != TypeKind::Struct) {
      reveal_type(field.type);
    }
  }
}

NodeId Escapes::pool(TypeId id) {
  id = layout_.underlying(id);
  const ir::Type& type = types_[id];
  if (type.kind == TypeKind::Pointer || type.kind == TypeKind::Slice) {
    return places(type.elem);
  }
  if (type.kind == TypeKind::Array) {
    return pool(type.elem);
  }
  // Channels of one element type convert to each other.
  const bool channel = type.kind == TypeKind::Chan;
  const auto [known, added] = pools_.try_emplace({channel, channel ? type.elem : id});
  if (!added) {
    return known->second;
  }
  const NodeId node = known->second = graph_.add_nodes(layout_.width(id));
  fill_pool(id, node);
  return node;
}

void Escapes::fill_pool(TypeId id, NodeId node) {
  const ir::Type& type = types_[id];
  switch (type.kind) {
    case TypeKind::Struct:
      structs_.push_back(id);
      open_fields(id, true);
      if (all_pried_) {
        open_fields(id, false);
      }
      break;
    case TypeKind::Map:
      graph_.insert(node, heap_.add({.kind = ObjectKind::Map, .type = id}));
      share(node, 0, type.key);
      share(node, layout_.width(type.key), type.elem);
      break;
    case TypeKind::Chan:
      graph_.insert(node, heap_.add({.kind = ObjectKind::Channel, .type = id}));
      graph_.copy(channels_, node);
      share(node, Heap::channel_element, type.elem);
      break;
    case TypeKind::Func:
      graph_.copy(closures_, node);
      graph_.copy(node, made_functions_);
      break;
    case TypeKind::Interface:
      graph_.insert(node, Heap::opaque);
      graph_.copy(boxes_, node);
      graph_.watch(revealed_, [this, id, node](Location box) {
        if (layout_.implements(heap_.object_at(box).type, id)) {
          graph_.insert(node, box);
        }
      });
      break;
    default:
      graph_.insert(node, Heap::opaque);
      graph_.watch(node, [this](Location location) { escape_object(location, false); });
  }
}

NodeId Escapes::places(TypeId id) {
  id = layout_.underlying(id);
  if (types_[id].kind == TypeKind::Array) {
    return places(types_[id].elem);
  }
  const auto [known, added] = places_.try_emplace(id);
  if (!added) {
    return known->second;
  }
  const NodeId node = known->second = graph_.add_nodes(1);
  graph_.insert(node, heap_.add({.type = id}));
  share(node, 0, id);
  if (layout_.is_primitive(id)) {
    graph_.copy(primitives_, node);
  }
  return node;
}

void Escapes::share(NodeId pointer, std::uint32_t offset, TypeId type) {
  if (const std::uint32_t width = layout_.width(type); width > 0) {
    const NodeId shared = pool(type);
    graph_.load(shared, pointer, offset, width);
    graph_.store(pointer, offset, shared, width);
  }
}

void Escapes::open_fields(TypeId type, bool exported) {
  for (std::size_t index = 0; index < types_[type].fields.size(); ++index) {
    const ir::Field& field = types_[type].fields[index];
    if (field.open != exported) {
      continue;
    }
    reveal_type(field.type);
    if (layout_.field_width(type, index) > 0) {
      const NodeId whole = places(type);
      graph_.shift(places(field.type), whole, layout_.field_offset(type, index));
    }
  }
}

void Escapes::pry(TypeId id) {
  if (layout_.width(id) == 0 || is_pried_[layout_.underlying(id)]) {
    return;
  }
  id = layout_.underlying(id);
  is_pried_[id] = true;
  const ir::Type& type = types_[id];
  if (type.kind == TypeKind::Chan) {
    graph_.copy(punned_, pool(id));
  }
  pry(type.elem);
  pry(type.key);
  if (type.kind == TypeKind::Struct) {
    open_fields(id, false);
    for (const ir::Field& field : type.fields) {
      pry(field.type);
    }
  }
}

void Escapes::pry_everything() {
  if (!std::exchange(all_pried_, true)) {
    for (const TypeId type : std::vector(structs_)) {
      open_fields(type, false);
    }
  }
}

void Escapes::pry_messages() {
  if (std::exchange(messages_pried_, true)) {
    return;
  }
  const auto marks_a_message = [&](const auto& method) {
    const std::string& name = selectors_[method.first].name;
    return name == "ProtoReflect" || name == "ProtoMessage";
  };
  for (TypeId id = 0; id < std::ssize(types_); ++id) {
    if (is_of_protobuf(types_[id].name) || std::ranges::any_of(types_[id].methods, marks_a_message)) {
      pry(id);
    }
  }
}

void Escapes::allow_made_functions() { graph_.insert(made_functions_, heap_.add({.kind = ObjectKind::Closure})); }

}  // namespace chanwatch::alias
