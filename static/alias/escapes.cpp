#include "static/alias/escapes.hpp"

#include <algorithm>

namespace chanwatch::alias {

using ir::TypeId;
using ir::TypeKind;

namespace {

bool differ_only_in_tags(const std::vector<ir::Type>& types, TypeId first, TypeId second) {
  if (first == second || first == ir::none || second == ir::none) {
    return first == second;
  }
  const ir::Type& one = types[first];
  const ir::Type& other = types[second];
  const auto alike = [&](TypeId left, TypeId right) { return differ_only_in_tags(types, left, right); };
  return one.underlying == first && other.underlying == second && one.kind == other.kind && one.name == other.name &&
         one.kind != TypeKind::Interface && one.length == other.length && alike(one.elem, other.elem) &&
         alike(one.key, other.key) && std::ranges::equal(one.results, other.results, alike) &&
         std::ranges::equal(one.fields, other.fields, [&](const ir::Field& left, const ir::Field& right) {
           return left.name == right.name && alike(left.type, right.type);
         });
}

SparseSet set_of(std::vector<Location> locations) {
  std::ranges::sort(locations);
  SparseSet found;
  for (const Location location : locations) {
    found.unite(SparseSet(location));
  }
  return found;
}

}  // namespace

Escapes::Escapes(const ir::Program& program, Layout& layout, ConstraintGraph& graph, Heap& heap)
    : program_(program),
      types_(program.types),
      layout_(layout),
      graph_(graph),
      heap_(heap),
      is_revealed_(types_.size()),
      depths_(types_.size()) {
  graph_.copy(exposed_channels_, retyped_channels_);
  graph_.copy(exposed_primitives_, retyped_primitives_);
  graph_.copy(overwritten_, exposed_channels_);
  graph_.copy(overwritten_, exposed_primitives_);
  graph_.watch(interior_casts_, [this](Location location) {
    const HeapObject& object = heap_.object_at(location);
    for (const Layout::Part& part : layout_.parts(object.type)) {
      graph_.insert(overwritten_, object.first + part.offset);
    }
  });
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

void Escapes::take_escaped(NodeId value, TypeId type) {
  for_each_pool(value, type, [&](NodeId to, NodeId from, std::uint32_t width) { graph_.copy(to, from, width); });
}

void Escapes::point_at_escaped(NodeId pointer, TypeId pointee) {
  if (pointer != no_node) {
    graph_.copy(pointer, places(pointee));
  }
}

void Escapes::escape_object(Location location, bool exposed) {
  const HeapObject& object = heap_.object_at(location);
  if (object.kind == ObjectKind::Opaque || layout_.width(object.type) == 0) {
    return;
  }
  reveal_type(object.type);
  graph_.insert(places(object.type), object.first);
  if (exposed) {
    // Code that takes an interface apart can reach the inside of anything.
    types_[object.type].kind == TypeKind::Interface ? expose_everything() : expose(object.type);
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
    take_escaped(graph_.content(box), id);
    graph_.insert(revealed_, box);
  }
  if (arrays_overwritten_) {
    overwrite_if_array(id);
  }
  reveal_parts(id);
}

void Escapes::reveal_parts(TypeId id) {
  const ir::Type& type = types_[id];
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
    if (field.open || type.kind != TypeKind::Struct || every_part_revealed_) {
      reveal_type(field.type);
    }
  }
  for (const auto& [selector, function] : type.methods) {
    if (every_part_revealed_ && program_.selectors[selector].exported) {
      reveal_type(program_.selectors[selector].signature);
    }
  }
}

void Escapes::reveal_every_part() {
  if (std::exchange(every_part_revealed_, true)) {
    return;
  }
  for (TypeId id = 0; id < std::ssize(types_); ++id) {
    if (is_revealed_[id]) {
      reveal_parts(id);
    }
  }
}

TypeId Escapes::without_tags(TypeId id) {
  id = layout_.underlying(id);
  if (types_[id].kind != TypeKind::Struct || types_[id].fields.empty()) {
    return id;
  }
  std::vector<TypeId>& known = by_first_field_[types_[id].fields[0].name];
  const auto found = std::ranges::find_if(known, [&](TypeId other) { return differ_only_in_tags(types_, id, other); });
  return found != known.end() ? *found : known.emplace_back(id);
}

NodeId Escapes::pool(TypeId id) {
  id = without_tags(id);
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
      if (all_exposed_) {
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
        if (ir::implements(program_, heap_.object_at(box).type, id)) {
          graph_.insert(node, box);
        }
      });
      break;
    default:
      graph_.insert(node, Heap::opaque);
      graph_.copy(node, forged_);
      graph_.watch(node, [this](Location location) { escape_object(location, false); });
  }
}

NodeId Escapes::places(TypeId id) {
  id = without_tags(id);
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
  if (all_overwritten_) {
    overwrite(node, id);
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

void Escapes::open(TypeId id, Depth depth) {
  if (layout_.width(id) == 0 || depths_[layout_.underlying(id)] >= depth) {
    return;
  }
  id = layout_.underlying(id);
  depths_[id] = depth;
  const ir::Type& type = types_[id];
  if (depth == Depth::Exposed) {
    if (type.kind == TypeKind::Chan) {
      graph_.copy(retyped_channels_, pool(id));
    } else if (type.kind == TypeKind::Func) {
      graph_.copy(exposed_closures_, pool(id));
      graph_.insert(pool(id), heap_.stub(Stub::Retyped));
    } else if (layout_.is_primitive(id)) {
      graph_.copy(retyped_primitives_, places(id));
      graph_.load(boxes_, places(id), 0, 1);  // What a container holds.
    }
  }
  open(type.elem, depth);
  open(type.key, depth);
  if (type.kind == TypeKind::Struct) {
    open_fields(id, false);
  }
  if (type.kind == TypeKind::Struct || type.kind == TypeKind::Tuple) {
    for (const ir::Field& field : type.fields) {
      open(field.type, depth);
    }
  }
}

void Escapes::expose_everything() {
  if (std::exchange(all_exposed_, true)) {
    return;
  }
  for (const TypeId type : std::vector(structs_)) {
    open_fields(type, false);
  }
  reveal_every_part();
  graph_.copy(exposed_channels_, channels_);
  graph_.copy(exposed_primitives_, primitives_);
  graph_.copy(exposed_closures_, closures_);
  graph_.load(boxes_, primitives_, 0, 1);
}

void Escapes::retype_everything() {
  expose_interior_casts();
  graph_.copy(retyped_channels_, channels_);
  graph_.copy(retyped_primitives_, primitives_);
  allow_made_functions();
}

void Escapes::expose_interior_casts() {
  if (!std::exchange(interior_casts_exposed_, true)) {
    // The address may also have come from reflection, or from printing a pointer.
    expose_everything();
    graph_.watch(interior_casts_, [this](Location location) { escape_object(location, true); });
  }
}

SparseSet Escapes::with_retyped(SparseSet locations) const {
  bool channel = false;
  bool primitive = false;
  locations.for_each([&](Location location) {
    const HeapObject& object = heap_.object_at(location);
    const bool is_summary = object.maker == no_instance && object.global == ir::none;
    channel = channel || graph_.members(retyped_channels_).contains(location);
    primitive = primitive || (is_summary && graph_.members(retyped_primitives_).contains(location));
  });
  if (channel) {
    locations.unite(graph_.members(exposed_channels_));
  }
  if (primitive) {
    locations.unite(graph_.members(exposed_primitives_));
  }
  return locations;
}

SparseSet Escapes::shared_cells() const {
  std::vector<Location> cells;
  const auto add_contents = [&](NodeId objects) {
    graph_.members(objects).for_each([&](Location first) {
      for (std::uint32_t cell = 0; cell < heap_.cells_of(heap_.object_at(first)); ++cell) {
        cells.push_back(first + cell);
      }
    });
  };
  for (const auto& [type, node] : places_) {
    if (layout_.is_primitive(type) ? is_exposed(type) : types_[type].kind != TypeKind::Struct) {
      graph_.members(node).for_each([&](Location location) { cells.push_back(location); });
    }
  }
  for (const auto& [kind, node] : pools_) {
    if (kind.first || types_[kind.second].kind == TypeKind::Map) {
      add_contents(node);
    }
  }
  return set_of(std::move(cells));
}

SparseSet Escapes::escaped_objects() const {
  std::vector<Location> objects;
  for (const auto& [type, node] : places_) {
    graph_.members(node).for_each([&](Location location) { objects.push_back(heap_.object_at(location).first); });
  }
  return set_of(std::move(objects));
}

void Escapes::overwrite(NodeId pointer, TypeId type) {
  if (layout_.width(type) == 0) {
    return;
  }
  for (const Layout::Part& part : layout_.parts(type)) {
    if (layout_.is_primitive(part.type)) {
      graph_.shift(overwritten_, pointer, part.offset);
    }
  }
}

void Escapes::overwrite_everything() {
  if (std::exchange(all_overwritten_, true)) {
    return;
  }
  for (const auto& [type, node] : places_) {
    overwrite(node, type);
  }
}

void Escapes::overwrite_arrays() {
  if (std::exchange(arrays_overwritten_, true)) {
    return;
  }
  for (TypeId id = 0; id < std::ssize(types_); ++id) {
    if (is_revealed_[id]) {
      overwrite_if_array(id);
    }
  }
}

void Escapes::overwrite_if_array(TypeId id) {
  if (types_[id].kind == TypeKind::Array && layout_.width(id) > 0) {
    overwrite(places(id), types_[id].elem);
  }
}

void Escapes::forge_pointers() { graph_.insert(forged_, Heap::forged); }

void Escapes::give_addresses() {
  graph_.copy(addressed_channels_, channels_);
  graph_.copy(addressed_primitives_, primitives_);
}

void Escapes::hide_contents(Location from) {
  const HeapObject& object = heap_.object_at(from);
  for (Location cell = from; cell < object.first + heap_.cells_of(object); ++cell) {
    graph_.copy(hidden_, graph_.content(cell));
  }
}

void Escapes::hide_everything() {
  for (const NodeId escaped : {channels_, primitives_, closures_}) {
    graph_.copy(hidden_, escaped);
  }
}

void Escapes::expose_messages() {
  if (std::exchange(messages_exposed_, true)) {
    return;
  }
  const auto marks_a_message = [&](const auto& method) {
    const std::string& name = program_.selectors[method.first].name;
    return name == "ProtoReflect" || name == "ProtoMessage";
  };
  for (TypeId id = 0; id < std::ssize(types_); ++id) {
    if (is_of_protobuf(types_[id].name) || std::ranges::any_of(types_[id].methods, marks_a_message)) {
      open(id, Depth::Open);
    }
  }
}

void Escapes::allow_made_functions() { graph_.insert(made_functions_, heap_.stub(Stub::Invokes)); }

}  // namespace chanwatch::alias
