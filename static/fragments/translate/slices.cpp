#include "static/fragments/translate/slices.hpp"

#include <fmt/core.h>

#include "static/fragments/facts/patterns.hpp"
#include "static/fragments/translate/counted_loops.hpp"
#include "static/fragments/translate/memory.hpp"

namespace chanwatch::fragments {
namespace {

using checker::Op;

// `make_object(out, []T, n, 8)` is a slice of an array, but no other slice reads the rest of that.
bool is_made_with_room(const ir::Function& function, const ir::Slice& slice) {
  const auto whole = as_if<ir::Alloc>(function.values[slice.base]);
  return whole && whole->name == "makeslice";
}

// Gives a wanted slice a new record, which `fill` fills if its elements are wanted too.
void make_elements(Emitter& out, NodeId slice, const std::function<void(Value elements)>& fill) {
  if (!out.wants(slice)) {
    return;
  }
  const bool fills = out.demand.any_wanted(out.scope.cells_at(slice, 0));
  const Value elements = out.compute(Op::NewRecord, {number(fills ? longest_slice + 1 : 1)});
  if (fills) {
    note_count(out, slice + 1);
    out.when(out.compute(Op::Less, {number(longest_slice), out.use(slice + 1)}),
             [&] { out.give_up(fmt::format("a slice may have more than {} elements", longest_slice)); });
    fill(elements);
  }
  out.assign(slice, elements);
}

// Whether an append copies the elements depends on the capacity. The model always shares them, which shows once one
// is assigned or holds a lock.
bool may_be_stored_into(const Emitter& out, NodeId slice) {
  std::set<ObjectId> elements;
  for (const NodeId cell : out.scope.cells_at(slice, 0)) {
    std::ranges::transform(out.sets.atoms(cell), std::inserter(elements, elements.end()), &Atom::id);
  }
  for (InstanceId id = 0; id < std::ssize(out.scope.instances()); ++id) {
    const ir::Function& body = out.catalog.function(out.scope.instances()[id].function);
    for (Spot at{id, 0}; at.value < std::ssize(body.values); ++at.value) {
      const auto store = as_if<ir::Store>(body.values[at.value]);
      if (!store || is_freshly_made(body, store->address)) {
        continue;
      }
      const Operand pointer = out.scope.tree().operand({id, store->address});
      for (std::uint32_t lane = 0; lane < out.shapes.width(out.catalog.type(pointer.type).elem); ++lane) {
        if (out.demand.any_wanted(out.scope.cells_at(pointer.node, lane, [&](const Object& object) {
              return std::ranges::any_of(elements,
                                         [&](ObjectId each) { return &out.scope.objects()[each] == &object; });
            }))) {
          return true;
        }
      }
    }
  }
  return false;
}

}  // namespace

void write_slice(Emitter& out, Spot at) {
  const ir::Value& value = out.function.values[at.value];
  const NodeId result = out.node(at.value);
  if (out.sets.kind(result) == LaneKind::Text) {
    out.from_outside(result);
    return;
  }
  const auto fill = [&](const std::function<Value(Value index)>& each) {
    make_elements(out, result, [&](Value elements) {
      out.count_up_to(out.use(result + 1), [&](Value index) { out.add(Op::Store, {elements, index, each(index)}); });
    });
  };
  if (const auto made = as_if<ir::MakeSlice>(value)) {
    out.copy(result + 1, out.node(made->length));
    fill([&](Value) { return make_object(out, out.sets.atoms(out.scope.cells_at(result, 0).front()).front().id); });
    return;
  }
  const auto slice = as<ir::Slice>(value);
  const Operand first = out.operand(slice.base);
  const bool fills = out.wants(result) && out.demand.any_wanted(out.scope.cells_at(result, 0));
  const bool from_start = starts_at_zero(out.function, slice);
  if (const ir::Type& whole = out.catalog.type(first.type); out.wants(result + 1)) {
    const Value end = slice.high != ir::none                ? out.use(out.node(slice.high))
                      : whole.kind == ir::TypeKind::Pointer ? number(out.catalog.type(whole.elem).length)
                                                            : out.use(first.node + 1);
    out.assign(result + 1, from_start ? end : out.compute(Op::Subtract, {end, out.use(out.node(slice.low))}));
  }
  if (fills && slice.high != ir::none && out.catalog.type(first.type).kind == ir::TypeKind::Slice) {
    out.when(out.compute(Op::Less, {out.use(first.node + 1), out.use(out.node(slice.high))}),
             [&] { out.give_up("a slice of primitives is extended past its length"); });
  }
  if (from_start && fills && is_made_with_room(out.function, slice)) {
    fill([&](Value index) { return out.compute(Op::Load, {out.use(first.node), index}); });
  } else if (from_start) {
    out.copy(result, first.node);
  } else if (out.wants(result)) {
    fill([&](Value index) {
      out.demand.want_all(out.scope.cells_at(first.node, 0));
      return out.compute(Op::Load, {out.use(first.node), out.compute(Op::Add, {index, out.use(out.node(slice.low))})});
    });
    // The two end at the same place, which only one of them may append to. See write_append.
    if (fills && slice.high == ir::none && out.catalog.type(first.type).kind == ir::TypeKind::Slice) {
      out.when(out.use(first.node), [&] {
        out.when(
            out.compute(Op::Load, {out.use(first.node), out.use(first.node + 1)}),
            [&] { out.add(Op::Store, {out.use(result), out.use(result + 1), number(1)}); },
            [&] { out.add(Op::Store, {out.use(first.node), out.use(first.node + 1), number(1)}); });
      });
    }
  }
}

void write_append(Emitter& out, Spot at) {
  const NodeId result = out.node(at.value);
  const std::span<const ir::ValueId> parts = as<ir::Builtin>(out.function.values[at.value]).arguments;
  const NodeId head = out.node(parts[0]);
  const NodeId tail = out.node(parts[1]);
  if (out.wants(result + 1)) {
    out.add(Op::Add, {out.use(head + 1), out.use(tail + 1)}, {out.local_of(result + 1)});
  }
  if (out.demand.any_wanted(out.scope.cells_at(head, 0))) {
    // The place after the last element is taken if the slice was cut short, or was appended to before.
    out.when(out.use(head), [&] {
      out.when(
          out.compute(Op::Load, {out.use(head), out.use(head + 1)}),
          [&] {
            out.choose({[] {}, [&] { out.give_up("an append may overwrite an element that another slice shares"); }});
          },
          [&] { out.add(Op::Store, {out.use(head), out.use(head + 1), number(1)}); });
    });
    // A slice that does not start at 0 has its own record, so that cannot be seen.
    out.pass.translation.overwrites |= out.sets.any(head, [&](Atom atom) {
      const Spot made = atom.kind == Atom::Kind::Inside ? out.scope.objects()[atom.id].made : Spot{};
      const auto cut = made.value == ir::none ? std::nullopt : as_if<ir::Slice>(out.scope.tree().value(made));
      return cut && cut->high != ir::none;
    });
  }
  const bool holds_primitives = out.shapes.holds_primitive(out.catalog.type(out.operand(parts[0]).type).elem);
  out.pass.translation.overwrites |=
      out.demand.any_wanted(out.scope.cells_at(result, 0)) && (holds_primitives || may_be_stored_into(out, result));
  make_elements(out, result, [&](Value elements) {
    for (const NodeId part : {head, tail}) {
      out.demand.want_all(out.scope.cells_at(part, 0));
      out.count_up_to(out.use(part + 1), [&](Value index) {
        const Value to = part == head ? index : out.compute(Op::Add, {out.use(head + 1), index});
        out.add(Op::Store, {elements, to, out.compute(Op::Load, {out.use(part), index})});
      });
    }
  });
}

}  // namespace chanwatch::fragments
