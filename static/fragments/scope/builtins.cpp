#include "static/fragments/facts/patterns.hpp"
#include "static/fragments/scope/calls.hpp"

namespace chanwatch::fragments {
namespace {

using ir::Op;
using ir::TypeKind;
using Kind = Object::Kind;

constexpr Atom zero{};
constexpr Lane length_lane{LaneKind::Length};

// A map is worth its states only if it holds primitives or has a few constant keys. It can be followed only if its keys
// are simple.
void lose_unless_followed(const CallResolver& calls, Heap& heap, NodeId map, bool simple_keys, Spot at) {
  const Sets& sets = heap.sets();
  const auto is_small = [&](ObjectId id) {
    const std::optional<NodeId> keys = heap.find_cell(id, 1);
    return keys && std::ssize(sets.atoms(*keys)) <= Heap::largest_map &&
           !sets.any(*keys, [](Atom key) { return key.kind != Atom::Kind::Known; });
  };
  if (simple_keys && !sets.any(map, [&](Atom atom) {
        return atom.kind != Atom::Kind::Known &&
               (heap.inside(atom) == nullptr || !(calls.leads_to_primitive(atom.id) || is_small(atom.id)));
      })) {
    return;
  }
  for (const Atom atom : std::vector(sets.atoms(map).begin(), sets.atoms(map).end())) {
    const bool handed_up = atom.kind == Atom::Kind::Inside && simple_keys && heap[atom.id].reach == Reach::HandedUp;
    heap.escape(atom, at, handed_up ? Reach::HandedUp : Reach::Lost);
  }
}

}  // namespace

void constrain_map(const CallResolver& calls, Heap& heap, Spot at) {
  const Shapes& shapes = heap.catalog().shapes();
  Sets& sets = heap.sets();
  const auto in = [&](ir::ValueId id) { return heap.tree().operand({at.instance, id}); };
  const ir::Value& value = heap.tree().value(at);
  const NodeId result = in(at.value).node;
  const Operand map = in(map_of(heap.tree().function(at.instance), at.value));
  const ir::Type& type = heap.catalog().type(map.type);
  if (type.kind != TypeKind::Map) {
    value.op == Op::Range ? sets.add(result, {Atom::Kind::Vague}) : heap.add_symbols({result, value.type}, at);
    return;
  }
  const std::uint32_t values = 1 + shapes.width(type.key);
  switch (value.op) {
    case Op::MakeMap: {
      const ObjectId made = heap.add_object({.kind = Kind::Map, .type = value.type, .made = at});
      heap.cell(made, 0, length_lane);
      sets.add(result, {Atom::Kind::Inside, made});
      break;
    }
    case Op::MapUpdate:
      heap.resize(map.node);
      heap.store(map.node, 1, {in(as<ir::MapUpdate>(value).key).node, type.key}, at);
      heap.store(map.node, values, {in(as<ir::MapUpdate>(value).value).node, type.elem}, at);
      break;
    case Op::Lookup:
      heap.load(result, map.node, values, shapes.lanes(type.elem), at);
      for (std::uint32_t lane = 0; lane < shapes.width(value.type); ++lane) {
        lane < shapes.width(type.elem) ? sets.add(result + lane, zero) : sets.compare(result + lane, map.node);
      }
      break;
    case Op::Range:
      heap.load(result, map.node, 0, {&length_lane, 1}, at);
      break;
    default: {
      // A key or value that the loop does not name has no type.
      const std::vector<ir::Field>& fields = heap.catalog().type(value.type).fields;
      sets.compare(result, map.node);
      if (fields[1].type == type.key) {
        heap.load(result + 1, map.node, 1, shapes.lanes(type.key), at);
      }
      if (fields[2].type == type.elem) {
        heap.load(result + shapes.offset(value.type, 2), map.node, values, shapes.lanes(type.elem), at);
      }
    }
  }
  heap.add_late_check([=, &calls, &heap] { lose_unless_followed(calls, heap, map.node, values == 2, at); });
}

void constrain_builtin(Heap& heap, Spot at) {
  using enum ir::BuiltinName;
  Sets& sets = heap.sets();
  const auto in = [&](ir::ValueId id) { return heap.tree().operand({at.instance, id}); };
  const auto call = as<ir::Builtin>(heap.tree().value(at));
  const ir::BuiltinName name = call.name;
  const NodeId result = in(at.value).node;
  const Operand first = call.arguments.empty() ? Operand{} : in(call.arguments[0]);
  const auto lose_arguments = [&](bool loses) {
    for (const ir::ValueId argument : call.arguments.first(loses ? call.arguments.size() : 0)) {
      heap.lose(in(argument), at);
    }
  };
  const TypeKind kind = first.type == ir::none ? TypeKind::Basic : heap.catalog().type(first.type).kind;
  if (kind == TypeKind::Map && (name == Delete || name == Clear)) {
    heap.resize(first.node);
  }
  if (call.mode != ir::CallMode::Call) {
    lose_arguments(name != Println);
  } else if (name == Len && kind == TypeKind::Slice) {
    sets.copy(result, first.node + 1);
  } else if (name == Len && kind == TypeKind::Map) {
    sets.add(result, zero);
    heap.load(result, first.node, 0, {&length_lane, 1}, at);
  } else if ((name == Len || name == Cap) && kind == TypeKind::Chan) {
    sets.derive(result, result);
    sets.watch(first.node, [=, &sets](Atom atom) {
      if (atom.is_unknown()) {
        sets.add(result, {Atom::Kind::Vague});
      }
    });
  } else if (name == Len && kind == TypeKind::Basic) {
    sets.watch(first.node, [=, &heap, &sets](Atom atom) {
      sets.add(result, atom.kind == Atom::Kind::Outside ? heap.symbol_in(atom.id, 0, length_lane, at)
                       : atom == zero                   ? zero
                                                        : Atom{Atom::Kind::Vague});
    });
  } else if (name == Append && heap.catalog().type(in(call.arguments[1]).type).kind == TypeKind::Slice) {
    // The new slice shares its elements with both operands. That is right for the array of an argument list.
    const ObjectId joined = heap.add_object({.kind = Kind::Elements, .made = at});
    sets.add(result, {Atom::Kind::Inside, joined});
    for (const ir::ValueId part : call.arguments) {
      sets.copy(heap.cell(joined, 0, {LaneKind::Reference}), heap.elements_of(in(part).node, at));
      sets.derive(result + 1, in(part).node + 1);
    }
  } else if (name == Min || name == Max) {
    for (const ir::ValueId argument : call.arguments) {
      sets.kind(result) == LaneKind::Number ? sets.derive(result, in(argument).node)
                                            : sets.add(result, {Atom::Kind::Vague});
    }
  } else if (name == CheckReceiver) {
    sets.copy(result, first.node);
  } else if (name == Recover) {
    const Spot caller = heap.tree()[at.instance].caller;
    sets.add(result, zero);
    sets.add(result + 1, heap.symbol(at, LaneKind::Payload));
    if (caller.instance == ir::none || heap.tree()[caller.instance].catches) {
      sets.add(result, {Atom::Kind::Foreign});
    }
  } else if (name != Delete && name != Print && name != Println) {
    lose_arguments(name != Len && name != Cap);
    heap.add_symbols(in(at.value), at);
  }
}

}  // namespace chanwatch::fragments
