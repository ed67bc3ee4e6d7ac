#include "static/fragments/scope/heap.hpp"

#include "static/fragments/facts/patterns.hpp"

namespace chanwatch::fragments {
namespace {

using Kind = Object::Kind;

constexpr std::uint8_t deepest_symbol = 6;

}  // namespace

Heap::Heap(const CallTree& tree, Sets& sets)
    : catalog_(tree.catalog()), shapes_(catalog_.shapes()), tree_(tree), sets_(sets) {
  objects_.push_back({.kind = Kind::Symbol, .reach = Reach::Lost, .many = true});  // Sets::any_symbol.
}

std::optional<NodeId> Heap::find_cell(ObjectId object, std::uint32_t offset) const {
  const auto found = cells_.find(std::pair(object, offset));
  return found == cells_.end() ? std::nullopt : std::optional(found->second);
}

const Object* Heap::inside(Atom atom) const {
  if (atom.kind != Atom::Kind::Inside) {
    return nullptr;
  }
  const Object& object = objects_[atom.id];
  const Reach reach = object.kind == Kind::Canceller ? objects_[object.parent].reach : object.reach;
  return reach == Reach::Inside ? &object : nullptr;
}

ObjectId Heap::add_object(Object object) {
  objects_.push_back(std::move(object));
  return static_cast<ObjectId>(objects_.size()) - 1;
}

ObjectId Heap::add_primitive(Primitive primitive, Spot made, ir::TypeId type) {
  return add_object({.kind = Kind::Primitive,
                     .primitive = primitive,
                     .type = type,
                     .made = made,
                     .reach = tree_.request().only_these ? Reach::Lost : Reach::Inside});
}

ObjectId Heap::add_elements(ir::TypeId element, Spot made) {
  const ObjectId elements = add_object({.kind = Kind::Elements, .made = made});
  const ObjectId each = add_storage(element, made, elements);
  sets_.add(cell(elements, 0, {LaneKind::Reference}), {Atom::Kind::Inside, each});
  return elements;
}

// A variable of the type. Its primitives exist from the start, so that a call that is given it is entered.
ObjectId Heap::add_storage(ir::TypeId type, Spot made, ObjectId parent, FieldKey field) {
  ObjectId id = 0;
  if (const Primitive primitive = shapes_.primitive(type); primitive != Primitive::None) {
    id = add_primitive(primitive, made, type);
  } else if (catalog_.type(type).kind == ir::TypeKind::Array) {
    id = add_elements(catalog_.type(type).elem, made);
    objects_[id].type = type;
    if (catalog_.type(type).length > longest_array) {
      escape({Atom::Kind::Inside, id}, made, Reach::Lost);
    }
  } else {
    id = add_object({.type = type, .made = made});
    const std::span<const Lane> lanes = shapes_.lanes(type);
    for (std::uint32_t offset = 0; offset < lanes.size(); ++offset) {
      if (lanes[offset].kind == LaneKind::Part && shapes_.holds_primitive(lanes[offset].type)) {
        cell(id, offset, lanes[offset]);
      }
    }
  }
  objects_[id].parent = parent;
  objects_[id].field = field;
  return id;
}

ObjectId Heap::global(std::int32_t id) {
  if (const auto known = globals_.find(id); known != globals_.end()) {
    return known->second;
  }
  const ir::Global& variable = catalog_.program().globals[id];
  const bool own =
      tree_.request().whole_program && catalog_.program().packages[variable.package].origin == ir::Origin::Main;
  return globals_[id] = add_object({.kind = own ? Kind::Global : Kind::Symbol,
                                    .type = variable.type,
                                    .field = {ir::none, id},
                                    .reach = own ? Reach::Inside : Reach::Lost,
                                    .steady = true});
}

NodeId Heap::cell(ObjectId id, std::uint32_t offset, Lane lane) {
  if (const auto known = find_cell(id, offset)) {
    return *known;
  }
  const NodeId made = cells_[{id, offset}] = sets_.add_node(lane.kind);
  Object& object = objects_[id];
  object.cells.emplace_back(offset, made);
  if ((object.kind == Kind::Memory || object.kind == Kind::Global) && offset < shapes_.width(object.type)) {
    lane = shapes_.lanes(object.type)[offset];
    const FieldKey field = lane.field || object.kind == Kind::Memory ? lane.field : object.field;
    if (lane.kind == LaneKind::Part) {
      sets_.add(made, {Atom::Kind::Inside, add_storage(lane.type, object.made, id, field)});
    } else if (!object.initialised) {
      sets_.add(made, {});
    }
  } else if (object.kind == Kind::Primitive || object.kind == Kind::Map) {
    sets_.add(made, {object.kind == Kind::Map && offset == 0 ? Atom::Kind::Computed : Atom::Kind::Known});
  }
  if (object.reach != Reach::Inside) {
    lose_lane(made, object.escape, object.reach);
    if (lane.kind != LaneKind::Part && !object.fixed) {
      sets_.add(made, symbol_in(id, offset, lane, object.made));
    }
  }
  return made;
}

Atom Heap::symbol(Spot at, LaneKind lane, Reach reach) {
  const bool many = tree_.repeats(at);
  return {Atom::Kind::Outside,
          add_object({.kind = Kind::Symbol, .made = at, .reach = reach, .lane = lane, .many = many, .steady = !many})};
}

Atom Heap::sentinel(std::int32_t global, Spot at) {
  const auto [known, added] = sentinels_.try_emplace(global);
  if (added) {
    known->second = symbol(at, LaneKind::Payload);
    objects_[known->second.id].sentinel = true;
    objects_[known->second.id].field = {ir::none, global};
  }
  return known->second;
}

Atom Heap::symbol_in(ObjectId id, std::uint32_t offset, Lane lane, Spot at) {
  const Object& holder = objects_[id];
  if (id == Sets::any_symbol || holder.depth >= deepest_symbol) {
    return {Atom::Kind::Outside, Sets::any_symbol};
  }
  const auto [known, added] = symbols_.try_emplace({id, offset}, objects_.size());
  if (added) {
    FieldKey field = lane.field;
    bool fixed = lane.kind == LaneKind::Part;
    if (at.instance != ir::none && tree_.value(at).op == ir::Op::Load) {
      const Site address = tree_.site({at.instance, loaded_from(tree_.value(at))});
      field = field ? field : catalog_.field_of(catalog_.function(address.function), at.value);
      fixed = fixed || catalog_.is_constant(field) || catalog_.is_assigned_once(address);
    }
    objects_.push_back({.kind = Kind::Symbol,
                        .made = at,
                        .parent = id,
                        .field = field,
                        .reach = holder.reach,
                        .lane = lane.kind,
                        .depth = static_cast<std::uint8_t>(holder.depth + 1),
                        .many = holder.many,
                        .steady = holder.steady && fixed,
                        .offset = offset});
  }
  objects_[known->second].reread |= objects_[known->second].made != at;
  return {Atom::Kind::Outside, known->second};
}

void Heap::add_symbols(Operand value, Spot at, Reach reach) {
  for (std::uint32_t lane = 0; lane < shapes_.width(value.type); ++lane) {
    sets_.add(value.node + lane, symbol(at, sets_.kind(value.node + lane), reach));
  }
}

void Heap::load(NodeId to, NodeId pointer, std::uint32_t offset, std::span<const Lane> lanes, Spot at) {
  sets_.watch(pointer, [=, this](Atom atom) {
    for (std::uint32_t lane = 0; lane < lanes.size(); ++lane) {
      if (atom.kind == Atom::Kind::Inside) {
        sets_.copy(to + lane, cell(atom.id, atom.offset + offset + lane, lanes[lane]));
      } else if (atom.kind == Atom::Kind::Outside) {
        sets_.add(to + lane, symbol_in(atom.id, atom.offset + offset + lane, lanes[lane], at));
      }
    }
  });
}

void Heap::store(NodeId pointer, std::uint32_t offset, Operand from, Spot at) {
  sets_.watch(pointer, [=, this](Atom atom) {
    const std::span<const Lane> lanes = shapes_.lanes(from.type);
    for (std::uint32_t lane = 0; lane < lanes.size(); ++lane) {
      if (atom.kind == Atom::Kind::Outside) {
        written_.emplace(atom.id, atom.offset + offset + lane);
        lose_lane(from.node + lane, at, objects_[atom.id].reach);
      } else if (atom.kind == Atom::Kind::Inside &&
                 (lanes[lane].kind != LaneKind::Part || objects_[atom.id].kind == Kind::Primitive ||
                  objects_[atom.id].kind == Kind::Map)) {
        sets_.copy(cell(atom.id, atom.offset + offset + lane, lanes[lane]), from.node + lane);
      }
    }
  });
}

void Heap::unbox(NodeId to, NodeId payload, ir::TypeId type, Spot at) {
  const NodeId boxes = sets_.add_node(LaneKind::Reference);
  sets_.watch(payload, [=, this](Atom atom) {
    if (atom.kind == Atom::Kind::Outside ||
        (atom.kind == Atom::Kind::Inside && objects_[atom.id].kind == Kind::Box && objects_[atom.id].type == type)) {
      sets_.add(boxes, atom);
    }
  });
  load(to, boxes, 0, shapes_.lanes(type), at);
}

void Heap::resize(NodeId map) {
  sets_.watch(map, [this](Atom atom) {
    if (atom.kind == Atom::Kind::Outside || atom.kind == Atom::Kind::Inside) {
      written_.emplace(atom.id, 0);
    }
  });
}

// Pointers to the elements of a slice or array.
NodeId Heap::elements_of(NodeId slice, Spot at) {
  const NodeId elements = sets_.add_node(LaneKind::Reference);
  sets_.watch(slice, [=, this](Atom atom) {
    if (atom.kind == Atom::Kind::Inside) {
      sets_.copy(elements, cell(atom.id, 0, {LaneKind::Reference}));
    } else if (atom.kind == Atom::Kind::Outside) {
      const Atom each = symbol_in(atom.id, 0, {LaneKind::Reference}, at);
      objects_[each.id].many = true;
      sets_.add(elements, each);
    }
  });
  return elements;
}

void Heap::lose(Operand value, Spot at, Reach reach) {
  for (std::uint32_t lane = 0; lane < shapes_.width(value.type); ++lane) {
    lose_lane(value.node + lane, at, reach);
  }
}

void Heap::lose_lane(NodeId node, Spot at, Reach reach) {
  const LaneKind kind = sets_.kind(node);
  if (kind == LaneKind::Reference || kind == LaneKind::Payload || kind == LaneKind::Tag) {
    sets_.watch(node, [=, this](Atom atom) { escape(atom, at, reach); });
  } else if (kind == LaneKind::Part) {
    // A copy of a primitive is another primitive, but what lies in escaped memory has escaped with it.
    sets_.watch(node, [=, this](Atom atom) {
      if (atom.kind == Atom::Kind::Inside) {
        const Object& part = objects_[atom.id];
        if (part.kind != Kind::Primitive || (part.parent != ir::none && objects_[part.parent].reach != Reach::Inside)) {
          escape(atom, at, reach);
        }
      }
    });
  }
}

void Heap::escape(Atom atom, Spot at, Reach reach) {
  if (atom.kind == Atom::Kind::Function) {
    exposure_.lose_function(atom.id);
  } else if (atom.kind == Atom::Kind::Type) {
    exposure_.expose_methods(atom.id);
  }
  if (atom.kind != Atom::Kind::Inside) {
    return;
  }
  Object& object = objects_[atom.id];
  if (object.primitive == Primitive::Context) {
    return;  // Whoever has a context cannot change it.
  }
  Object& affected = object.kind == Kind::Canceller ? objects_[object.parent] : object;
  if (affected.reach >= reach || object.kind == Kind::Symbol) {
    return;
  }
  affected.reach = reach;
  affected.escape = at;
  for (const auto& [offset, content] : std::vector(affected.cells)) {
    lose_lane(content, at, reach);
    if (sets_.kind(content) != LaneKind::Part && !affected.fixed) {
      sets_.add(content, symbol_in(atom.id, offset, {sets_.kind(content)}, affected.made));
    }
  }
}

void Heap::run_late_checks() {
  const auto escaped = [&] {
    return std::ranges::count_if(objects_, [](const Object& object) { return object.reach != Reach::Inside; });
  };
  for (std::ptrdiff_t before = -1; std::exchange(before, escaped()) != escaped();) {
    for (const auto& check : std::vector(late_checks_)) {
      check();
    }
    sets_.solve();
  }
}

}  // namespace chanwatch::fragments
