#include "static/fragments/translate/maps.hpp"

#include <fmt/core.h>

#include "static/fragments/facts/patterns.hpp"
#include "static/fragments/translate/counted_loops.hpp"
#include "static/fragments/translate/memory.hpp"

namespace chanwatch::fragments {
namespace {

using checker::Op;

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

void write_map(Emitter& out, Spot at) {
  const ir::Value& value = out.function.values[at.value];
  const NodeId result = out.node(at.value);
  const std::uint32_t width = out.shapes.width(value.type);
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
    if (out.wants(result) && out.catalog.type(map.type).kind == ir::TypeKind::Map &&
        follows_map(out, map.node, false)) {
      for_each_entry(out, out.use(map.node), [&](std::int32_t entry) {
        out.add(Op::Store, {out.use(map.node), number(entry + Present), number(1)});
      });
    }
    return;
  }
  const bool reads = out.wants(result, width);
  if (out.catalog.type(map.type).kind != ir::TypeKind::Map || !follows_map(out, map.node, reads)) {
    out.from_outside(result, width);
    return;
  }
  const std::uint32_t content_width = out.shapes.width(out.catalog.type(map.type).elem);
  const auto set = [&](std::int32_t field, Value to) { out.add(Op::Store, {out.use(map.node), number(field), to}); };
  if (value.op == ir::Op::MapUpdate) {
    const NodeId key = out.node(as<ir::MapUpdate>(value).key);
    const Value content = pack(out, map.node, 2, out.node(as<ir::MapUpdate>(value).value), content_width);
    find_entry(
        out, out.use(map.node), key, [&](std::int32_t entry) { set(entry + Content, content); },
        [&] {
          const Writer::Label after = out.label();
          for (std::int32_t entry = 0; entry < largest_map * entry_fields; entry += entry_fields) {
            out.when(
                out.compute(Op::Load, {out.use(map.node), number(entry + Present)}), [] {},
                [&] {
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
  const ir::Value& value = out.function.values[at.value];
  const NodeId result = out.node(at.value);
  const std::uint32_t width = out.shapes.width(value.type);
  if (!out.wants(result, width)) {
    return;
  }
  const NodeId range = out.node(as<ir::Next>(value).range);
  const Operand map = out.operand(map_of(out.function, at.value));
  const bool is_map = out.catalog.type(map.type).kind == ir::TypeKind::Map;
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
    out.when(
        Value::local(seen[entry / entry_fields]), [] {},
        [&] {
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
