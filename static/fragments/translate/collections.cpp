#include <fmt/core.h>

#include "static/fragments/facts/patterns.hpp"
#include "static/fragments/translate/instructions.hpp"

namespace chanwatch::fragments {
namespace {

using checker::Op;

// `make([]T, n, 8)` is a slice of an array, but no other slice reads the rest of that.
bool is_made_with_room(const ir::Function& function, const ir::Slice& slice) {
  const auto whole = as_if<ir::Alloc>(function.values[slice.base]);
  return whole && whole->name == "makeslice";
}

// Gives a wanted slice a new record, which `fill` fills if its elements are wanted too.
void make_elements(Emitter& out, NodeId slice, const std::function<void(Value elements)>& fill) {
  if (!out.wants(slice)) {
    return;
  }
  const bool fills = out.wants_cell(slice, 0);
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
      for (std::uint32_t lane = 0; lane < out.width(out.type(pointer.type).elem); ++lane) {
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

constexpr std::int32_t largest_map = Heap::largest_map;

enum EntryField : std::int32_t { Present, Key, Content, entry_fields };

// An entry's Present. A loop that was under way when it was added may skip it.
constexpr std::int32_t newly_added = 2;

// A map's first cell is wanted when its entries are.
bool follows_map(Emitter& out, NodeId map, bool needed) {
  const std::vector<NodeId> cells = out.scope.cells_at(map, 0);
  if (cells.empty() || !(needed || out.demand.any_wanted(cells))) {
    return needed && out.constant(map) == Value::nil();
  }
  out.demand.want_all(cells);
  return true;
}

void for_each_entry(Emitter& out, Value map, const std::function<void(std::int32_t)>& visit) {
  out.when(map, [&] {
    for (std::int32_t entry = 0; entry < largest_map * entry_fields; entry += entry_fields) {
      out.when(out.compute(Op::Load, {map, number(entry + Present)}), [&] { visit(entry); });
    }
  });
}

void find_entry(Emitter& out, Value map, NodeId key, const std::function<void(std::int32_t)>& found,
                const Writer::Body& missing) {
  const Spot at = out.pass.at;
  const Writer::Label after = out.label();
  for_each_entry(out, map, [&](std::int32_t entry) {
    const Value same = has_open_equality(out, key)
                           ? Value::unknown()
                           : out.compute(Op::Equal, {out.compute(Op::Load, {map, number(entry + Key)}), out.use(key)});
    out.set_origin(at, Origin::Role::Doubt);
    out.when(same, [&] {
      out.set_origin(at);
      found(entry);
      out.jump(after);
    });
  });
  missing();
  out.place(after);
}

}  // namespace

void write_slice(Emitter& out, Spot at) {
  const ir::Value& value = out.value(at.value);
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
  const bool fills = out.wants(result) && out.wants_cell(result, 0);
  const bool from_start = starts_at_zero(out.function, slice);
  if (const ir::Type& whole = out.type(first.type); out.wants(result + 1)) {
    const Value end = slice.high != ir::none                ? out.use(out.node(slice.high))
                      : whole.kind == ir::TypeKind::Pointer ? number(out.type(whole.elem).length)
                                                            : out.use(first.node + 1);
    out.assign(result + 1, from_start ? end : out.compute(Op::Subtract, {end, out.use(out.node(slice.low))}));
  }
  if (fills && slice.high != ir::none && out.type(first.type).kind == ir::TypeKind::Slice) {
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
    if (fills && slice.high == ir::none && out.type(first.type).kind == ir::TypeKind::Slice) {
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
  const std::span<const ir::ValueId> parts = as<ir::Builtin>(out.value(at.value)).arguments;
  const NodeId head = out.node(parts[0]);
  const NodeId tail = out.node(parts[1]);
  if (out.wants(result + 1)) {
    out.add(Op::Add, {out.use(head + 1), out.use(tail + 1)}, {out.local_of(result + 1)});
  }
  if (out.wants_cell(head, 0)) {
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
  const bool holds_primitives = out.shapes.holds_primitive(out.type(out.operand(parts[0]).type).elem);
  out.pass.translation.overwrites |= out.wants_cell(result, 0) && (holds_primitives || may_be_stored_into(out, result));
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

void write_map(Emitter& out, Spot at) {
  const ir::Value& value = out.value(at.value);
  const NodeId result = out.node(at.value);
  const std::uint32_t width = out.width(value.type);
  const Operand map = out.operand(map_of(out.function, at.value));
  if (value.op == ir::Op::MakeMap) {
    if (out.wants(result)) {
      out.assign(result, out.compute(Op::NewRecord,
                                     {number(follows_map(out, result, false) ? largest_map * entry_fields : 1)}));
    }
    return;
  }
  if (value.op == ir::Op::Range) {
    // Which entries the loop has seen, or for a map from outside how many.
    std::vector<checker::Local>& seen = out.iterator_of(result);
    for (std::int32_t entry = 0; entry < largest_map && out.wants(result); ++entry) {
      out.move(seen.emplace_back(out.local()), Value::nil());
    }
    if (out.wants(result) && out.type(map.type).kind == ir::TypeKind::Map && follows_map(out, map.node, false)) {
      for_each_entry(out, out.use(map.node), [&](std::int32_t entry) {
        out.add(Op::Store, {out.use(map.node), number(entry + Present), number(1)});
      });
    }
    return;
  }
  const bool reads = out.wants(result, width);
  if (out.type(map.type).kind != ir::TypeKind::Map || !follows_map(out, map.node, reads)) {
    out.from_outside(result, width);
    return;
  }
  const std::uint32_t content_width = out.width(out.type(map.type).elem);
  const auto set = [&](std::int32_t field, Value to) { out.add(Op::Store, {out.use(map.node), number(field), to}); };
  if (value.op == ir::Op::MapUpdate) {
    const NodeId key = out.node(as<ir::MapUpdate>(value).key);
    const Value content = pack(out, map.node, 2, out.node(as<ir::MapUpdate>(value).value), content_width);
    find_entry(
        out, out.use(map.node), key, [&](std::int32_t entry) { set(entry + Content, content); },
        [&] {
          const Writer::Label after = out.label();
          for (std::int32_t entry = 0; entry < largest_map * entry_fields; entry += entry_fields) {
            out.unless(out.compute(Op::Load, {out.use(map.node), number(entry + Present)}), [&] {
              set(entry + Key, out.use(key));
              set(entry + Content, content);
              set(entry + Present, number(newly_added));
              out.jump(after);
            });
          }
          out.give_up(fmt::format("a map of primitives may have more than {} entries", largest_map));
          out.place(after);
        });
  } else if (value.op == ir::Op::Lookup && reads) {
    const Value content = out.compute(Op::Move, {Value::nil()});
    const Value found = out.compute(Op::Move, {Value::nil()});
    find_entry(
        out, out.use(map.node), out.node(as<ir::IndexAccess>(value).index),
        [&](std::int32_t entry) {
          out.add(Op::Load, {out.use(map.node), number(entry + Content)},
                  {static_cast<checker::Local>(content.number)});
          out.move(found.number, number(1));
        },
        [] {});
    unpack(out, result, content_width, map.node, 2, content, found);
    if (width > content_width) {
      out.assign(result + content_width, found);
    }
  } else if (is_builtin(value, ir::BuiltinName::Delete)) {
    find_entry(
        out, out.use(map.node), out.node(as<ir::Builtin>(value).arguments[1]),
        [&](std::int32_t entry) {
          for (const std::int32_t field : {Present, Key, Content}) {
            set(entry + field, Value::nil());
          }
        },
        [] {});
  } else if (reads) {
    out.assign(result, number(0));
    for_each_entry(out, out.use(map.node),
                   [&](std::int32_t) { out.add(Op::Add, {out.use(result), number(1)}, {out.local_of(result)}); });
  }
}

void write_next(Emitter& out, Spot at) {
  const ir::Value& value = out.value(at.value);
  const NodeId result = out.node(at.value);
  const std::uint32_t width = out.width(value.type);
  if (!out.wants(result, width)) {
    return;
  }
  const NodeId range = out.node(as<ir::Next>(value).range);
  const Operand map = out.operand(map_of(out.function, at.value));
  const bool is_map = out.type(map.type).kind == ir::TypeKind::Map;
  const bool followed = is_map && follows_map(out, map.node, true);
  const auto count = std::ranges::find_if(out.sets.atoms(range), [&](Atom atom) {
    return atom.kind == Atom::Kind::Outside && out.pass.assumptions.counts.contains(atom.id);
  });
  if (!followed) {
    note_count(out, range);
    out.from_outside(result + 1, width - 1);
  }
  if (!followed && (count == out.sets.atoms(range).end() || out.sets.atoms(range).size() > 1)) {
    out.set_origin(at, Origin::Role::Doubt);
    out.assign(result, out.choose_flag({}));
    return;
  }
  out.demand.want(range);
  const std::vector<checker::Local> seen = out.iterator_of(range);
  if (seen.empty()) {
    return;  // The next pass has the iterator.
  }
  if (!followed && !out.pass.assumptions.parameters.empty()) {
    out.assign(result, count_down(out, seen[0], [&] { return out.count_value(count->id); }));
    return;
  }
  if (!followed) {
    out.assign(result, out.compute(Op::Less, {Value::local(seen[0]), out.count_value(count->id)}));
    out.add(Op::Add, {Value::local(seen[0]), number(1)}, {seen[0]});
    return;
  }

  const Value any = out.compute(Op::Move, {Value::nil()});
  std::vector<Value> unseen(largest_map);
  std::ranges::generate(unseen, [&] { return out.compute(Op::Move, {Value::nil()}); });
  for_each_entry(out, out.use(map.node), [&](std::int32_t entry) {
    const Value present = out.compute(Op::Load, {out.use(map.node), number(entry + Present)});
    out.when(out.compute(Op::Equal, {present, number(newly_added)}), [&] {
      out.add(Op::Store, {out.use(map.node), number(entry + Present), number(1)});
      out.move(seen[entry / entry_fields], out.choose_flag({}));
    });
    out.unless(Value::local(seen[entry / entry_fields]), [&] {
      out.move(unseen[entry / entry_fields].number, number(1));
      out.move(any.number, number(1));
    });
  });
  out.assign(result, any);
  out.when(any, [&] {
    // The order is free: start anywhere, and take the first that is left.
    std::vector<Writer::Label> tries(largest_map);
    std::ranges::generate(tries, [&] { return out.label(); });
    const Writer::Label after = out.label();
    out.add(Op::Choose).next = tries;
    for (std::int32_t entry = 0; entry < largest_map; ++entry) {
      out.place(tries[entry]);
      out.when(unseen[entry], [&] {
        const auto read = [&](EntryField field) {
          return out.compute(Op::Load, {out.use(map.node), number(entry * entry_fields + field)});
        };
        const std::uint32_t content = out.shapes.offset(value.type, 2);
        out.move(seen[entry], number(1));
        out.assign(result + 1, read(Key));
        unpack(out, result + content, width - content, map.node, 2, read(Content), number(1));
        out.jump(after);
      });
    }
    out.jump(tries[0]);
    out.place(after);
  });
}

}  // namespace chanwatch::fragments
