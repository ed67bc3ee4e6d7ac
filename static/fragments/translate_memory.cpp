#include <fmt/core.h>

#include "static/fragments/patterns.hpp"
#include "static/fragments/translator.hpp"

namespace chanwatch::fragments {
namespace {

using checker::Op;
using Kind = Object::Kind;

// A map is a record of this many fields for each entry.
enum EntryField : std::int32_t { Present, Key, Content, entry_fields };

checker::Operand number(std::int64_t value) { return checker::Operand::constant(value); }

// An entry's Present. A loop that was under way when it was added may skip it.
constexpr std::int32_t newly_added = 2;

// `make([]T, n, 8)` is a slice of an array, but no other slice reads the rest of that.
bool is_made_with_room(const ir::Function& function, const ir::Value& slice) {
  const ir::Value& whole = function.values[slice.operands[0]];
  return whole.op == ir::Op::Alloc && whole.texts[0] == "makeslice";
}

}  // namespace

std::vector<NodeId> Translator::cells_at(NodeId pointer, std::uint32_t offset, const Filter& filter) const {
  std::vector<NodeId> cells;
  for (const Atom atom : sets_.atoms(pointer)) {
    const Object* object = scope_.inside(atom);
    if (object != nullptr && (!filter || filter(*object))) {
      if (const auto cell = scope_.find_cell(atom.id, atom.offset + offset)) {
        cells.push_back(*cell);
      }
    }
  }
  return cells;
}

bool Translator::any_wanted(const std::vector<NodeId>& cells) const {
  return std::ranges::any_of(cells, [&](NodeId cell) { return wanted_[cell]; });
}

NodeId Translator::class_of(NodeId cell) {
  for (auto above = classes_.find(cell); above != classes_.end(); above = classes_.find(cell)) {
    cell = above->second;
  }
  return cell;
}

// A pointer is only a record: which field a step accesses is settled here, so interior pointers cost nothing.
checker::Operand Translator::slot_of(const std::vector<NodeId>& cells) {
  const NodeId first = class_of(cells.front());
  for (const NodeId cell : cells) {
    want(cell);
    if (const NodeId other = class_of(cell); other != first) {
      classes_[other] = first;
      changed_ = true;
    }
  }
  const auto slot = slots_.find(first);
  if (slot != slots_.end() && slot->second < 0) {
    out().give_up("one pointer may refer to either of two fields of a struct");
  }
  return number(slot == slots_.end() ? 0 : std::max(slot->second, 0));
}

void Translator::assign_slots() {
  constexpr ObjectId shared_record = ir::none;
  std::map<NodeId, std::vector<ObjectId>> records;  // By class.
  for (ObjectId id = 0; id < std::ssize(scope_.objects()); ++id) {
    const Object& object = scope_.objects()[id];
    for (const auto& [offset, cell] : object.cells) {
      if (wanted_[cell]) {
        records[class_of(cell)].push_back(object.kind == Kind::Global ? shared_record : id);
      }
    }
  }
  slots_.clear();
  std::set<std::pair<ObjectId, std::int32_t>> taken;
  for (const auto& [purpose, slot] : shared_slots_) {
    taken.emplace(shared_record, slot);
  }
  for (const auto& [cells, holders] : records) {
    std::int32_t slot = 0;
    while (std::ranges::any_of(holders, [&](ObjectId holder) { return taken.contains({holder, slot}); })) {
      ++slot;
    }
    const bool distinct =
        std::ranges::all_of(holders, [&](ObjectId holder) { return taken.emplace(holder, slot).second; });
    slots_[cells] = distinct ? slot : -1;
  }
}

// `field` gives the first value of a cell that does not start as zero.
checker::Operand Translator::make(ObjectId id, const std::function<std::optional<Value>(std::uint32_t)>& field) {
  const Object* object = scope_.inside({Atom::Kind::Inside, id});
  if (object == nullptr) {
    return Value::unknown();
  }
  if (object->kind == Kind::Primitive) {
    return out().compute(object->primitive == Primitive::Mutex       ? Op::NewMutex
                         : object->primitive == Primitive::WaitGroup ? Op::NewWaitGroup
                         : object->primitive == Primitive::Cond      ? Op::NewCond
                                                                     : Op::NewOnce);
  }
  std::vector<Value> fields{number(1)};
  for (const auto& [offset, cell] : object->cells) {
    if (!wanted_[cell]) {
      continue;
    }
    if (object->kind == Kind::Elements) {
      for (std::int64_t index = 0; index < catalog_.type(object->type).length; ++index) {
        fields.push_back(make(sets_.atoms(cell).front().id));
      }
      fields.push_back(Value::nil());  // For write_append to look at.
      continue;
    }
    const auto slot = static_cast<std::size_t>(slot_of({cell}).number) + 1;
    fields.resize(std::max(fields.size(), slot + 1));
    if (const auto given = field ? field(offset) : std::nullopt) {
      fields[slot] = *given;
    } else if (sets_.kind(cell) == LaneKind::Part) {
      fields[slot] = make(sets_.atoms(cell).front().id);
    }
  }
  fields[0] = number(std::max<std::int64_t>(std::ssize(fields) - 1, 1));
  return out().compute(Op::NewRecord, std::move(fields));
}

void Translator::load(NodeId to, NodeId pointer, std::uint32_t offset, const Filter& filter) {
  if (!wanted_[to]) {
    return;
  }
  const std::vector<NodeId> cells = cells_at(pointer, offset, filter);
  if (cells.empty()) {
    from_outside(to);
  } else if (is_erased(to, false)) {
    assign(to, Value::unknown());
  } else {
    const Value slot = slot_of(cells);
    out().add(Op::Load, {use(pointer), slot}, {local(to)});
    if (any_atom(pointer,
                 [&](Atom atom) { return atom.kind != Atom::Kind::Known && scope_.inside(atom) == nullptr; })) {
      settle(to);
    }
  }
}

void Translator::store(NodeId pointer, std::uint32_t offset, NodeId from) {
  if (const std::vector<NodeId> cells = cells_at(pointer, offset); any_wanted(cells)) {
    const Value slot = slot_of(cells);
    out().add(Op::Store, {use(pointer), slot, use(from)});
  }
}

void Translator::unbox(NodeId to, NodeId payload, ir::TypeId type) {
  const Filter of_type = [type](const Object& box) { return box.kind == Kind::Box && box.type == type; };
  if (!shapes_.is_plain_pointer(type)) {
    for (std::uint32_t lane = 0; lane < shapes_.width(type); ++lane) {
      load(to + lane, payload, lane, of_type);
    }
  } else if (wanted_[to]) {
    for (const NodeId cell : cells_at(payload, 0, of_type)) {
      want(cell);
    }
    copy(to, payload);
  }
}

// A message, or a map's value: its one lane, or a record of its lanes.
checker::Operand Translator::pack(NodeId holder, std::uint32_t offset, NodeId from, std::uint32_t width) {
  std::vector<Value> fields{Value::nil()};
  for (std::uint32_t lane = 0; lane < width; ++lane) {
    if (any_wanted(cells_at(holder, offset + lane))) {
      fields.resize(lane + 2);
      fields.back() = use(from + lane);
    }
  }
  if (width == 1 || fields.size() == 1) {
    return fields.back();
  }
  fields[0] = number(std::ssize(fields) - 1);
  return out().compute(Op::NewRecord, std::move(fields));
}

void Translator::unpack(NodeId to, std::uint32_t width, NodeId holder, std::uint32_t offset, Value packed,
                        Value present) {
  const std::vector<NodeId> lanes = wanted_among(to, width);
  if (lanes.empty()) {
    return;
  }
  const auto take = [&] {
    for (const NodeId lane : lanes) {
      const std::vector<NodeId> cells = cells_at(holder, offset + lane - to);
      if (cells.empty()) {
        from_outside(lane);
      } else if (is_erased(lane, true)) {
        assign(lane, Value::unknown());
      } else {
        std::ranges::for_each(cells, [&](NodeId cell) { want(cell); });
        assign(lane, width == 1 ? packed : out().compute(Op::Load, {packed, number(lane - to)}));
        settle(lane);
      }
    }
  };
  out().when(present, take, [&] { std::ranges::for_each(lanes, [&](NodeId lane) { assign(lane, Value::nil()); }); });
}

void Translator::write_memory(Spot at) {
  const ir::Value& value = function().values[at.value];
  const NodeId result = scope_.node(at);
  const std::uint32_t width = shapes_.width(value.type);
  const auto in = [&](std::size_t index) { return scope_.operand(at, index); };
  const auto made = [&](NodeId node) { return sets_.atoms(node).front().id; };
  // A captured channel or pointer that never changes needs no record: its address is translated as what it holds.
  const bool accesses = value.op == ir::Op::Store || value.op == ir::Op::Load;
  if (accesses && catalog_.is_fixed_reference(scope_.site({at.instance, value.operands[0]}))) {
    const std::vector<NodeId> cells = cells_at(in(0).node, 0);
    if (value.op == ir::Op::Store) {
      if (any_wanted(cells)) {
        copy(in(0).node, in(1).node);
      }
    } else if (cells.empty()) {
      from_outside(result);
    } else if (wanted_[result]) {
      std::ranges::for_each(cells, [&](NodeId cell) { want(cell); });
      copy(result, in(0).node);
    }
    return;
  }
  // An error that is assigned once, and that a closure captures, needs a record only if the closure's use of it
  // matters.
  if (value.op == ir::Op::Load && catalog_.type(value.type).kind == ir::TypeKind::Interface &&
      function().values[value.operands[0]].op == ir::Op::Alloc &&
      catalog_.is_assigned_once(scope_.site({at.instance, value.operands[0]})) &&
      is_assigned_at_once(function(), value.operands[0])) {
    const auto assignment = std::ranges::find_if(function().values, [&](const ir::Value& each) {
      return each.op == ir::Op::Store && each.operands[0] == value.operands[0];
    });
    copy(result, scope_.node({at.instance, assignment->operands[1]}), width);
    return;
  }
  if (value.op == ir::Op::Store) {
    const std::span<const Lane> lanes = shapes_.lanes(catalog_.type(in(0).type).elem);
    for (std::uint32_t lane = 0; lane < lanes.size(); ++lane) {
      if (lanes[lane].kind != LaneKind::Part) {
        store(in(0).node, lane, in(1).node + lane);
      }
    }
  }
  if (wanted_among(result, width).empty()) {
    return;
  }
  switch (value.op) {
    case ir::Op::Global: {
      const Value slot = slot_of({*scope_.find_cell(scope_.objects()[made(result)].parent, 0)});
      out().add(Op::Load, {Value::shared(), slot}, {local(result)});
      return;
    }
    case ir::Op::Alloc:
      return assign(result, catalog_.is_fixed_reference(scope_.site(at)) ? Value::unknown() : make(made(result)));
    case ir::Op::MakeInterface:
      if (shapes_.is_plain_pointer(in(0).type)) {
        return assign(result + 1, any_wanted(cells_at(result + 1, 0)) ? use(in(0).node) : Value::nil());
      }
      return assign(result + 1, make(made(result + 1), [&](std::uint32_t lane) { return use(in(0).node + lane); }));
    case ir::Op::MakeClosure:
      return assign(result + 1, make(made(result + 1), [&](std::uint32_t lane) {
                      std::size_t index = 1;
                      for (; lane >= shapes_.width(in(index).type); ++index) {
                        lane -= shapes_.width(in(index).type);
                      }
                      return use(in(index).node + lane);
                    }));
    case ir::Op::FieldAddr: {
      const ir::TypeId whole = catalog_.type(in(0).type).elem;
      return shapes_.is_part(whole) ? from_outside(result)
             : shapes_.is_part(catalog_.type(value.type).elem)
                 ? load(result, in(0).node, shapes_.offset(whole, value.numbers[0]))
                 : copy(result, in(0).node);
    }
    case ir::Op::IndexAddr:
      return assign(result, element(in(0).node, in(1).node));
    case ir::Op::Index: {
      const std::vector<NodeId> arrays = cells_at(in(0).node, 0);
      if (arrays.size() != 1) {
        arrays.empty() ? from_outside(result, width) : out().give_up("a copy of one of several arrays is indexed");
        return;
      }
      const Value each = element(in(0).node, in(1).node);
      for (const NodeId lane : wanted_among(result, width)) {
        const std::vector<NodeId> cells = cells_at(arrays[0], lane - result);
        assign(lane, shapes_.is_part(value.type) ? each
                     : cells.empty()             ? Value::unknown()
                                                 : out().compute(Op::Load, {each, slot_of(cells)}));
      }
      return;
    }
    case ir::Op::Load:
      for (std::uint32_t lane = 0; lane < width; ++lane) {
        shapes_.is_part(value.type) ? copy(result, in(0).node) : load(result + lane, in(0).node, lane);
      }
      return;
    default:
      return from_outside(result, width);
  }
}

// An array is a record of references, one to each element.
checker::Operand Translator::element(NodeId slice, NodeId index) {
  const std::vector<NodeId> cells = cells_at(slice, 0);
  std::ranges::for_each(cells, [&](NodeId cell) { want(cell); });
  return cells.empty() ? Value::unknown() : out().compute(Op::Load, {use(slice), use(index)});
}

void Translator::write_slice(Spot at) {
  const ir::Value& value = function().values[at.value];
  const NodeId result = scope_.node(at);
  if (sets_.kind(result) == LaneKind::Text) {
    from_outside(result);
    return;
  }
  const Operand first = scope_.operand(at, 0);
  const bool fills = wanted_[result] && any_wanted(cells_at(result, 0));
  const auto fill = [&](const std::function<Value(Value index)>& each) {
    const Value elements = out().compute(Op::NewRecord, {number(fills ? longest_slice + 1 : 1)});
    if (fills) {
      note_count(result + 1);
      out().when(out().compute(Op::Less, {number(longest_slice), use(result + 1)}),
                 [&] { out().give_up(fmt::format("a slice may have more than {} elements", longest_slice)); });
      out().count_up_to(use(result + 1), [&](Value index) { out().add(Op::Store, {elements, index, each(index)}); });
    }
    assign(result, elements);
  };
  if (value.op == ir::Op::MakeSlice) {
    copy(result + 1, first.node);
    if (wanted_[result]) {
      fill([&](Value) { return make(sets_.atoms(cells_at(result, 0).front()).front().id); });
    }
    return;
  }
  const bool from_start = value.operands[1] == ir::none || integer_constant(function().values[value.operands[1]]) == 0;
  if (const ir::Type& whole = catalog_.type(first.type); wanted_[result + 1]) {
    const Value end = value.operands[2] != ir::none         ? use(scope_.operand(at, 2).node)
                      : whole.kind == ir::TypeKind::Pointer ? number(catalog_.type(whole.elem).length)
                                                            : use(first.node + 1);
    assign(result + 1, from_start ? end : out().compute(Op::Subtract, {end, use(scope_.operand(at, 1).node)}));
  }
  if (fills && value.operands[2] != ir::none && catalog_.type(first.type).kind == ir::TypeKind::Slice) {
    out().when(out().compute(Op::Less, {use(first.node + 1), use(scope_.operand(at, 2).node)}),
               [&] { out().give_up("a slice of primitives is extended past its length"); });
  }
  if (from_start && fills && is_made_with_room(function(), value)) {
    fill([&](Value index) { return out().compute(Op::Load, {use(first.node), index}); });
  } else if (from_start) {
    copy(result, first.node);
  } else if (wanted_[result]) {
    fill([&](Value index) {
      std::ranges::for_each(cells_at(first.node, 0), [&](NodeId cell) { want(cell); });
      return out().compute(Op::Load,
                           {use(first.node), out().compute(Op::Add, {index, use(scope_.operand(at, 1).node)})});
    });
    // The two end at the same place, which only one of them may append to. See write_append.
    if (fills && value.operands[2] == ir::none && catalog_.type(first.type).kind == ir::TypeKind::Slice) {
      out().when(use(first.node), [&] {
        out().when(
            out().compute(Op::Load, {use(first.node), use(first.node + 1)}),
            [&] { out().add(Op::Store, {use(result), use(result + 1), number(1)}); },
            [&] { out().add(Op::Store, {use(first.node), use(first.node + 1), number(1)}); });
      });
    }
  }
}

void Translator::write_append(Spot at) {
  const NodeId result = scope_.node(at);
  const NodeId head = scope_.operand(at, 1).node;
  const NodeId tail = scope_.operand(at, 2).node;
  if (wanted_[result + 1]) {
    out().add(Op::Add, {use(head + 1), use(tail + 1)}, {local(result + 1)});
  }
  if (any_wanted(cells_at(head, 0))) {
    // The place after the last element is taken if the slice was cut short, or was appended to before.
    out().when(use(head), [&] {
      out().when(
          out().compute(Op::Load, {use(head), use(head + 1)}),
          [&] {
            out().choose(
                {[] {}, [&] { out().give_up("an append may overwrite an element that another slice shares"); }});
          },
          [&] { out().add(Op::Store, {use(head), use(head + 1), number(1)}); });
    });
    // A slice that does not start at 0 has its own record, so that cannot be seen.
    result_.overwrites |= any_atom(head, [&](Atom atom) {
      const Spot made = atom.kind == Atom::Kind::Inside ? scope_.objects()[atom.id].made : Spot{};
      return made.value != ir::none && catalog_.value(scope_.site(made)).op == ir::Op::Slice &&
             catalog_.value(scope_.site(made)).operands[2] != ir::none;
    });
  }
  const bool holds_primitives = shapes_.holds_primitive(catalog_.type(scope_.operand(at, 1).type).elem);
  result_.overwrites |= any_wanted(cells_at(result, 0)) && (holds_primitives || may_be_stored_into(result));
  if (!wanted_[result]) {
    return;
  }
  const bool fills = any_wanted(cells_at(result, 0));
  const Value elements = out().compute(Op::NewRecord, {number(fills ? longest_slice + 1 : 1)});
  if (fills) {
    note_count(result + 1);
    out().when(out().compute(Op::Less, {number(longest_slice), use(result + 1)}),
               [&] { out().give_up(fmt::format("a slice may have more than {} elements", longest_slice)); });
    for (const NodeId part : {head, tail}) {
      std::ranges::for_each(cells_at(part, 0), [&](NodeId cell) { want(cell); });
      out().count_up_to(use(part + 1), [&](Value index) {
        const Value to = part == head ? index : out().compute(Op::Add, {use(head + 1), index});
        out().add(Op::Store, {elements, to, out().compute(Op::Load, {use(part), index})});
      });
    }
  }
  assign(result, elements);
}

// Whether an append copies the elements depends on the capacity. The model always shares them, which shows once one
// is assigned or holds a lock.
bool Translator::may_be_stored_into(NodeId slice) const {
  std::set<ObjectId> elements;
  for (const NodeId cell : cells_at(slice, 0)) {
    std::ranges::transform(sets_.atoms(cell), std::inserter(elements, elements.end()), &Atom::id);
  }
  for (InstanceId id = 0; id < std::ssize(progress_); ++id) {
    const ir::Function& body = catalog_.function(scope_.instances()[id].function);
    for (Spot at{id, 0}; at.value < std::ssize(body.values); ++at.value) {
      if (body.values[at.value].op != ir::Op::Store || is_freshly_made(body, body.values[at.value].operands[0])) {
        continue;
      }
      const Operand pointer = scope_.operand(at, 0);
      for (std::uint32_t lane = 0; lane < shapes_.width(catalog_.type(pointer.type).elem); ++lane) {
        if (any_wanted(cells_at(pointer.node, lane, [&](const Object& object) {
              return std::ranges::any_of(elements, [&](ObjectId each) { return &scope_.objects()[each] == &object; });
            }))) {
          return true;
        }
      }
    }
  }
  return false;
}

// A map's first cell is wanted when its entries are.
bool Translator::follows_map(NodeId map, bool needed) {
  const std::vector<NodeId> cells = cells_at(map, 0);
  if (cells.empty() || !(needed || any_wanted(cells))) {
    return needed && constant(map) == Value::nil();
  }
  std::ranges::for_each(cells, [&](NodeId cell) { want(cell); });
  return true;
}

void Translator::for_each_entry(Value map, const std::function<void(std::int32_t)>& visit) {
  out().when(map, [&] {
    for (std::int32_t entry = 0; entry < largest_map * entry_fields; entry += entry_fields) {
      out().when(out().compute(Op::Load, {map, number(entry + Present)}), [&] { visit(entry); });
    }
  });
}

void Translator::find_entry(Value map, NodeId key, const std::function<void(std::int32_t)>& found,
                            const Writer::Body& missing) {
  const Spot at = at_;
  const Writer::Label after = out().label();
  for_each_entry(map, [&](std::int32_t entry) {
    const Value same = has_open_equality(key)
                           ? Value::unknown()
                           : out().compute(Op::Equal, {out().compute(Op::Load, {map, number(entry + Key)}), use(key)});
    stand_at(at, Origin::Role::Doubt);
    out().when(same, [&] {
      stand_at(at);
      found(entry);
      out().jump(after);
    });
  });
  missing();
  out().place(after);
}

void Translator::write_map(Spot at) {
  const ir::Value& value = function().values[at.value];
  const NodeId result = scope_.node(at);
  const std::uint32_t width = shapes_.width(value.type);
  if (value.op == ir::Op::MakeMap) {
    if (wanted_[result]) {
      assign(result,
             out().compute(Op::NewRecord, {number(follows_map(result, false) ? largest_map * entry_fields : 1)}));
    }
    return;
  }
  if (value.op == ir::Op::Range) {
    // Which entries the loop has seen, or for a map from outside how many.
    std::vector<checker::Local>& seen = frame_->iterators[result];
    for (std::int32_t entry = 0; entry < largest_map && wanted_[result]; ++entry) {
      out().move(seen.emplace_back(out().local()), Value::nil());
    }
    if (const Operand map = scope_.operand(at, 0);
        wanted_[result] && catalog_.type(map.type).kind == ir::TypeKind::Map && follows_map(map.node, false)) {
      for_each_entry(use(map.node), [&](std::int32_t entry) {
        out().add(Op::Store, {use(map.node), number(entry + Present), number(1)});
      });
    }
    return;
  }
  const std::size_t first = value.op == ir::Op::Builtin ? 1 : 0;
  const Operand map = scope_.operand(at, first);
  const bool reads = !wanted_among(result, width).empty();
  if (catalog_.type(map.type).kind != ir::TypeKind::Map || !follows_map(map.node, reads)) {
    from_outside(result, width);
    return;
  }
  const std::uint32_t content_width = shapes_.width(catalog_.type(map.type).elem);
  const auto set = [&](std::int32_t field, Value to) { out().add(Op::Store, {use(map.node), number(field), to}); };
  if (value.op == ir::Op::MapUpdate) {
    const NodeId key = scope_.operand(at, 1).node;
    const Value content = pack(map.node, 2, scope_.operand(at, 2).node, content_width);
    find_entry(
        use(map.node), key, [&](std::int32_t entry) { set(entry + Content, content); },
        [&] {
          const Writer::Label after = out().label();
          for (std::int32_t entry = 0; entry < largest_map * entry_fields; entry += entry_fields) {
            out().when(
                out().compute(Op::Load, {use(map.node), number(entry + Present)}), [] {},
                [&] {
                  set(entry + Key, use(key));
                  set(entry + Content, content);
                  set(entry + Present, number(newly_added));
                  out().jump(after);
                });
          }
          out().give_up(fmt::format("a map of primitives may have more than {} entries", largest_map));
          out().place(after);
        });
  } else if (value.op == ir::Op::Lookup && reads) {
    const Value content = out().compute(Op::Move, {Value::nil()});
    const Value found = out().compute(Op::Move, {Value::nil()});
    find_entry(
        use(map.node), scope_.operand(at, 1).node,
        [&](std::int32_t entry) {
          out().add(Op::Load, {use(map.node), number(entry + Content)}, {static_cast<checker::Local>(content.number)});
          out().move(found.number, number(1));
        },
        [] {});
    unpack(result, content_width, map.node, 2, content, found);
    if (width > content_width) {
      assign(result + content_width, found);
    }
  } else if (is_builtin(value, ir::BuiltinName::Delete)) {
    find_entry(
        use(map.node), scope_.operand(at, 2).node,
        [&](std::int32_t entry) {
          for (const std::int32_t field : {Present, Key, Content}) {
            set(entry + field, Value::nil());
          }
        },
        [] {});
  } else if (reads) {
    assign(result, number(0));
    for_each_entry(use(map.node), [&](std::int32_t) { out().add(Op::Add, {use(result), number(1)}, {local(result)}); });
  }
}

void Translator::write_next(Spot at) {
  const ir::Value& value = function().values[at.value];
  const NodeId result = scope_.node(at);
  const std::uint32_t width = shapes_.width(value.type);
  if (wanted_among(result, width).empty()) {
    return;
  }
  const NodeId range = scope_.operand(at, 0).node;
  const Operand map = scope_.operand({at.instance, value.operands[0]}, 0);
  const bool is_map = catalog_.type(map.type).kind == ir::TypeKind::Map;
  const bool followed = is_map && follows_map(map.node, true);
  const auto count = std::ranges::find_if(sets_.atoms(range), [&](Atom atom) {
    return atom.kind == Atom::Kind::Outside && assumptions_.counts.contains(atom.id);
  });
  if (!followed) {
    note_count(range);
    from_outside(result + 1, width - 1);
  }
  if (!followed && (count == sets_.atoms(range).end() || sets_.atoms(range).size() > 1)) {
    stand_at(at, Origin::Role::Doubt);
    assign(result, ask({}));
    return;
  }
  want(range);
  const std::vector<checker::Local> seen = frame_->iterators[range];
  if (seen.empty()) {
    return;  // The next pass has the iterator.
  }
  if (!followed && !assumptions_.parameters.empty()) {
    assign(result, count_down(seen[0], [&] { return count_value(count->id); }));
    return;
  }
  if (!followed) {
    assign(result, out().compute(Op::Less, {Value::local(seen[0]), count_value(count->id)}));
    out().add(Op::Add, {Value::local(seen[0]), number(1)}, {seen[0]});
    return;
  }

  const Value any = out().compute(Op::Move, {Value::nil()});
  std::vector<Value> unseen(largest_map);
  std::ranges::generate(unseen, [&] { return out().compute(Op::Move, {Value::nil()}); });
  for_each_entry(use(map.node), [&](std::int32_t entry) {
    const Value present = out().compute(Op::Load, {use(map.node), number(entry + Present)});
    out().when(out().compute(Op::Equal, {present, number(newly_added)}), [&] {
      out().add(Op::Store, {use(map.node), number(entry + Present), number(1)});
      out().move(seen[entry / entry_fields], ask({}));
    });
    out().when(
        Value::local(seen[entry / entry_fields]), [] {},
        [&] {
          out().move(unseen[entry / entry_fields].number, number(1));
          out().move(any.number, number(1));
        });
  });
  assign(result, any);
  out().when(any, [&] {
    // The order is free: start anywhere, and take the first that is left.
    std::vector<Writer::Label> tries(largest_map);
    std::ranges::generate(tries, [&] { return out().label(); });
    const Writer::Label after = out().label();
    out().add(Op::Choose).next = tries;
    for (std::int32_t entry = 0; entry < largest_map; ++entry) {
      out().place(tries[entry]);
      out().when(unseen[entry], [&] {
        const auto read = [&](EntryField field) {
          return out().compute(Op::Load, {use(map.node), number(entry * entry_fields + field)});
        };
        const std::uint32_t content = shapes_.offset(value.type, 2);
        out().move(seen[entry], number(1));
        assign(result + 1, read(Key));
        unpack(result + content, width - content, map.node, 2, read(Content), number(1));
        out().jump(after);
      });
    }
    out().jump(tries[0]);
    out().place(after);
  });
}

}  // namespace chanwatch::fragments
