#include "static/fragments/facts/patterns.hpp"
#include "static/fragments/translate/instructions.hpp"

namespace chanwatch::fragments {
namespace {

using checker::Op;
using Kind = Object::Kind;

// An array is a record of references, one to each element.
Value element(Emitter& out, const ir::IndexAccess& access) {
  const std::vector<NodeId> cells = out.scope.cells_at(out.node(access.base), 0);
  out.demand.want_all(cells);
  return cells.empty() ? Value::unknown()
                       : out.compute(Op::Load, {out.use(out.node(access.base)), out.use(out.node(access.index))});
}

void write_store(Emitter& out, const ir::Store& store) {
  const Operand pointer = out.operand(store.address);
  // A captured channel or pointer that never changes needs no record: its address is translated as what it holds.
  if (out.catalog.is_fixed_reference(out.scope.site({out.instance, store.address}))) {
    if (out.wants_cell(pointer.node, 0)) {
      out.copy(pointer.node, out.node(store.value));
    }
    return;
  }
  const std::span<const Lane> lanes = out.shapes.lanes(out.type(pointer.type).elem);
  for (std::uint32_t lane = 0; lane < lanes.size(); ++lane) {
    if (const std::vector<NodeId> cells = out.scope.cells_at(pointer.node, lane);
        lanes[lane].kind != LaneKind::Part && out.demand.any_wanted(cells)) {
      const Value slot = out.slot_of(cells);
      out.add(Op::Store, {out.use(pointer.node), slot, out.use(out.node(store.value) + lane)});
    }
  }
}

void write_dereference(Emitter& out, Operand result, ir::ValueId address) {
  const NodeId pointer = out.node(address);
  const Site variable = out.scope.site({out.instance, address});
  if (out.catalog.is_fixed_reference(variable)) {
    if (const std::vector<NodeId> cells = out.scope.cells_at(pointer, 0); cells.empty()) {
      out.from_outside(result.node);
    } else {
      out.demand.want_all(cells);
      out.copy(result.node, pointer);
    }
  } else if (out.type(result.type).kind == ir::TypeKind::Interface && out.value(address).op == ir::Op::Alloc &&
             out.catalog.is_assigned_once(variable) && is_assigned_at_once(out.function, address)) {
    // An error that a closure captures then needs a record only if the closure's use of it matters.
    out.copy(result.node, out.node(stored_in(out.function, address).front()), out.width(result.type));
  } else if (out.shapes.is_part(result.type)) {
    out.copy(result.node, pointer);
  } else {
    for (std::uint32_t lane = 0; lane < out.width(result.type); ++lane) {
      write_load(out, result.node + lane, pointer, lane);
    }
  }
}

}  // namespace

Value make_object(Emitter& out, ObjectId id, const std::function<std::optional<Value>(std::uint32_t)>& field) {
  const Object* object = out.scope.inside({Atom::Kind::Inside, id});
  if (object == nullptr) {
    return Value::unknown();
  }
  if (object->kind == Kind::Primitive) {
    return out.compute(object->primitive == Primitive::Mutex       ? Op::NewMutex
                       : object->primitive == Primitive::WaitGroup ? Op::NewWaitGroup
                       : object->primitive == Primitive::Cond      ? Op::NewCond
                                                                   : Op::NewOnce);
  }
  std::vector<Value> fields{number(1)};
  for (const auto& [offset, cell] : object->cells) {
    if (!out.wants(cell)) {
      continue;
    }
    if (object->kind == Kind::Elements) {
      for (std::int64_t index = 0; index < out.type(object->type).length; ++index) {
        fields.push_back(make_object(out, out.sets.atoms(cell).front().id));
      }
      fields.push_back(Value::nil());  // For write_append to look at.
      continue;
    }
    const auto slot = static_cast<std::size_t>(out.slot_of({cell}).number) + 1;
    fields.resize(std::max(fields.size(), slot + 1));
    if (const auto given = field ? field(offset) : std::nullopt) {
      fields[slot] = *given;
    } else if (out.sets.kind(cell) == LaneKind::Part) {
      fields[slot] = make_object(out, out.sets.atoms(cell).front().id);
    }
  }
  fields[0] = number(std::max<std::int64_t>(std::ssize(fields) - 1, 1));
  return out.compute(Op::NewRecord, std::move(fields));
}

void write_load(Emitter& out, NodeId to, NodeId pointer, std::uint32_t offset, const Scope::Filter& filter) {
  if (!out.wants(to)) {
    return;
  }
  const std::vector<NodeId> cells = out.scope.cells_at(pointer, offset, filter);
  if (cells.empty()) {
    out.from_outside(to);
  } else if (out.is_erased(to, false)) {
    out.assign(to, Value::unknown());
  } else {
    const Value slot = out.slot_of(cells);
    out.add(Op::Load, {out.use(pointer), slot}, {out.local_of(to)});
    if (out.sets.any(pointer,
                     [&](Atom atom) { return atom.kind != Atom::Kind::Known && out.scope.inside(atom) == nullptr; })) {
      out.make_definite(to);
    }
  }
}

void unbox(Emitter& out, NodeId to, NodeId payload, ir::TypeId type) {
  const Scope::Filter of_type = [type](const Object& box) { return box.kind == Kind::Box && box.type == type; };
  if (!out.shapes.is_plain_pointer(type)) {
    for (std::uint32_t lane = 0; lane < out.width(type); ++lane) {
      write_load(out, to + lane, payload, lane, of_type);
    }
  } else if (out.wants(to)) {
    out.demand.want_all(out.scope.cells_at(payload, 0, of_type));
    out.copy(to, payload);
  }
}

Value pack(Emitter& out, NodeId holder, std::uint32_t offset, NodeId from, std::uint32_t width) {
  std::vector<Value> fields{Value::nil()};
  for (std::uint32_t lane = 0; lane < width; ++lane) {
    if (out.wants_cell(holder, offset + lane)) {
      fields.resize(lane + 2);
      fields.back() = out.use(from + lane);
    }
  }
  if (width == 1 || fields.size() == 1) {
    return fields.back();
  }
  fields[0] = number(std::ssize(fields) - 1);
  return out.compute(Op::NewRecord, std::move(fields));
}

void unpack(Emitter& out, NodeId to, std::uint32_t width, NodeId holder, std::uint32_t offset, Value packed,
            Value present) {
  const std::vector<NodeId> lanes = out.demand.wanted_among(to, width);
  if (lanes.empty()) {
    return;
  }
  const auto take = [&] {
    for (const NodeId lane : lanes) {
      const std::vector<NodeId> cells = out.scope.cells_at(holder, offset + lane - to);
      if (cells.empty()) {
        out.from_outside(lane);
      } else if (out.is_erased(lane, true)) {
        out.assign(lane, Value::unknown());
      } else {
        out.demand.want_all(cells);
        out.assign(lane, width == 1 ? packed : out.compute(Op::Load, {packed, number(lane - to)}));
        out.make_definite(lane);
      }
    }
  };
  out.when(present, take, [&] { std::ranges::for_each(lanes, [&](NodeId lane) { out.assign(lane, Value::nil()); }); });
}

bool has_open_equality(const Emitter& out, NodeId node) {
  return out.sets.any(node, [&](Atom atom) {
    if (atom.kind != Atom::Kind::Inside) {
      return false;
    }
    const Object& object = out.scope.objects()[atom.id];
    const bool is_variable = object.kind == Object::Kind::Memory || object.kind == Object::Kind::Elements;
    return atom.offset != 0 || object.kind == Object::Kind::Global ||
           (is_variable && object.type != ir::none && out.shapes.has_no_size(object.type));
  });
}

void write_memory(Emitter& out, Spot at) {
  const ir::Value& value = out.value(at.value);
  const NodeId result = out.node(at.value);
  const std::uint32_t width = out.width(value.type);
  const auto made = [&](NodeId node) { return out.sets.atoms(node).front().id; };
  if (value.op == ir::Op::Store) {
    write_store(out, as<ir::Store>(value));
  }
  if (!out.wants(result, width)) {
    return;
  }
  switch (value.op) {
    case ir::Op::Global: {
      const Value slot = out.slot_of({*out.scope.heap().find_cell(out.scope.objects()[made(result)].parent, 0)});
      out.add(Op::Load, {Value::shared(), slot}, {out.local_of(result)});
      return;
    }
    case ir::Op::Alloc:
      return out.assign(result, out.catalog.is_fixed_reference(out.scope.site(at)) ? Value::unknown()
                                                                                   : make_object(out, made(result)));
    case ir::Op::MakeInterface: {
      const Operand held = out.operand(as<ir::Conversion>(value).x);
      if (out.shapes.is_plain_pointer(held.type)) {
        return out.assign(result + 1, out.wants_cell(result + 1, 0) ? out.use(held.node) : Value::nil());
      }
      return out.assign(result + 1, make_object(out, made(result + 1),
                                                [&](std::uint32_t lane) { return out.use(held.node + lane); }));
    }
    case ir::Op::MakeClosure:
      return out.assign(result + 1, make_object(out, made(result + 1), [&](std::uint32_t lane) {
                          auto binding = as<ir::MakeClosure>(value).bindings.begin();
                          for (; lane >= out.width(out.operand(*binding).type); ++binding) {
                            lane -= out.width(out.operand(*binding).type);
                          }
                          return out.use(out.node(*binding) + lane);
                        }));
    case ir::Op::FieldAddr: {
      const auto access = as<ir::FieldAccess>(value);
      const ir::TypeId whole = out.type(out.operand(access.base).type).elem;
      return out.shapes.is_part(whole) ? out.from_outside(result)
             : out.shapes.is_part(out.type(value.type).elem)
                 ? write_load(out, result, out.node(access.base), out.shapes.offset(whole, access.field))
                 : out.copy(result, out.node(access.base));
    }
    case ir::Op::IndexAddr:
      return out.assign(result, element(out, as<ir::IndexAccess>(value)));
    case ir::Op::Index: {
      const std::vector<NodeId> arrays = out.scope.cells_at(out.node(as<ir::IndexAccess>(value).base), 0);
      if (arrays.size() != 1) {
        arrays.empty() ? out.from_outside(result, width) : out.give_up("a copy of one of several arrays is indexed");
        return;
      }
      const Value each = element(out, as<ir::IndexAccess>(value));
      for (const NodeId lane : out.demand.wanted_among(result, width)) {
        const std::vector<NodeId> cells = out.scope.cells_at(arrays[0], lane - result);
        out.assign(lane, out.shapes.is_part(value.type) ? each
                         : cells.empty()                ? Value::unknown()
                                                        : out.compute(Op::Load, {each, out.slot_of(cells)}));
      }
      return;
    }
    case ir::Op::Load:
      return write_dereference(out, out.operand(at.value), loaded_from(value));
    default:
      return out.from_outside(result, width);
  }
}

}  // namespace chanwatch::fragments
