#include "monitor/instances/objects.hpp"

#include <algorithm>

namespace chanwatch::instances {
namespace {

constexpr std::size_t most_guards = 256;
constexpr std::uint32_t behind = slice::Cell::InMap | slice::Cell::InChannel;

}  // namespace

Objects::Objects(const slice::Slice& code, const ObjectGraph& graph, Typing& typing, Sets& sets, Agenda& agenda,
                 Loss on_loss, Escape on_escape)
    : code_(code),
      graph_(graph),
      typing_(typing),
      sets_(sets),
      agenda_(agenda),
      on_loss_(std::move(on_loss)),
      on_escape_(std::move(on_escape)),
      elsewhere_(code.keys) {
  for (NodeId node = 0; node < graph.nodes.size(); ++node) {
    const std::uint64_t size = graph.nodes[node].size;
    objects_.push_back(
        {.vague = typing.has_no_layout(node),
         .size = static_cast<std::uint32_t>(size == 0 ? INT32_MAX : std::min<std::uint64_t>(size, INT32_MAX)),
         .origin = node});
  }
}

Value Objects::followed(Value value) {
  const auto is_followed = [&](const Reference& each) { return !is_lost(each.node); };
  if (value.set == 0 || std::ranges::all_of(sets_.members(value), is_followed)) {
    return value;
  }
  References kept;
  std::ranges::copy_if(sets_.members(value), std::back_inserter(kept), is_followed);
  return sets_.join(sets_.of(kept, value.plain), {Value::non_zero});
}

// One object stands for all that a step makes for one node, which keeps instances apart and their number finite.
NodeId Objects::fresh(slice::Step step, std::uint32_t size, std::span<const Value> values) {
  const auto first = std::ranges::find_if(values, &Value::set);
  if (first == values.end()) {
    return ObjectGraph::no_node;
  }
  const NodeId origin = objects_[sets_.members(*first).front().node].origin;
  const auto [known, added] = fresh_.try_emplace({step, origin}, objects_.size());
  if (added) {
    objects_.push_back({.size = size, .origin = origin});
  }
  return known->second;
}

Value Objects::make(slice::Step step, std::uint32_t size, std::span<const slice::CellId> cells,
                    std::span<const Value> values) {
  const NodeId node = fresh(step, size, values);
  for (std::size_t index = 0; node != ObjectGraph::no_node && index < cells.size(); ++index) {
    add_entry(node, code_.cells[cells[index]], values[index], true);
  }
  return node == ObjectGraph::no_node ? Value{Value::non_zero} : sets_.of({node});
}

Value Objects::make_closure(slice::Step step, slice::FunctionId function, std::span<const Value> captures) {
  const NodeId node = fresh(step, 0, captures);
  if (node == ObjectGraph::no_node) {
    return {Value::non_zero};
  }
  objects_[node].function = function;
  for (std::uint32_t index = 0; index < captures.size(); ++index) {
    add_entry(node, {.offset = index}, captures[index], true);
  }
  return sets_.of({node});
}

Value Objects::capture(NodeId closure, std::uint32_t index) {
  watch(closure);
  return is_lost(closure) ? Value{} : objects_[closure].entries[index].value;
}

NodeId Objects::add_frame(Frame leaves, ObjectGraph::Pointers held, Lines inlined) {
  objects_.push_back({.vague = true,
                      .size = INT32_MAX,
                      .origin = static_cast<NodeId>(objects_.size()),
                      .frame = static_cast<std::uint32_t>(frames_.size())});
  frames_.push_back({std::move(leaves), std::move(held), inlined});
  return objects_.size() - 1;
}

Value Objects::inside_frame(NodeId node, slice::TypeId type) {
  References found;
  for (const ObjectGraph::Pointer& pointer : frames_[objects_[node].frame].held) {
    agenda_.spend();
    for (const ObjectGraph::Edge& edge : graph_.nodes[pointer.node].edges) {
      typing_.add_leaves(type, pointer.node, edge, found);
    }
  }
  return followed(sets_.of(found));
}

bool Objects::may_inline(NodeId frame, std::uint32_t line) const {
  const auto& lines = frames_[objects_[frame].frame].inlined;
  return !lines || std::ranges::binary_search(*lines, line);
}

void Objects::add_entry(NodeId node, const slice::Cell& cell, Value value, bool is_first) {
  Object& object = objects_[node];
  if (object.lost) {
    return lose(value);
  }
  agenda_.spend(object.entries.size() / 8);
  const auto known = std::ranges::find_if(object.entries, [&](const Entry& entry) {
    return entry.cell.offset == cell.offset && entry.cell.stride == cell.stride && entry.cell.key == cell.key &&
           entry.cell.type == cell.type && entry.cell.flags == cell.flags;
  });
  if (known == object.entries.end()) {
    object.entries.push_back({cell, value, is_first});
  } else if (!sets_.absorb(known->value, value)) {
    return;
  }
  agenda_.wake(object.watchers);
}

// A place beyond the end of its object comes of taking the object for what it is not.
Value Objects::offset(Value address, std::uint32_t by, std::uint32_t stride) {
  References moved;
  for (const Reference& each : sets_.members(address)) {
    const Reference place = is_frame(each.node) ? each : each.moved(by, stride);
    if (place.offset <= objects_[each.node].size) {
      moved.push_back(place);
    }
  }
  return sets_.of(moved, address.may_be_other() ? Value::non_zero : Value::nothing);
}

Value Objects::load_elsewhere(const slice::Cell& cell) {
  if (!slice::is_leaf(typing_.type(cell.type).kind)) {
    return {};
  }
  agenda_.watch(elsewhere_[cell.key].watchers);
  Value loaded;
  for (const auto& [makers, value] : elsewhere_[cell.key].by_makers) {
    agenda_.spend();
    if (makers == 0 || cell.makers == 0 ||
        !std::ranges::equal(code_.run(makers), code_.run(cell.makers),
                            [](auto one, auto other) { return (one & other) == 0; })) {
      sets_.absorb(loaded, value);
    }
  }
  return loaded;
}

Value Objects::load(Value address, const slice::Cell& cell, slice::Step step) {
  // A nil map has nothing, but can be read.
  Value loaded = address.may_be_other() ? load_elsewhere(cell) : (cell.flags & behind) != 0 ? Value{} : no_value;
  for (const Reference& base : sets_.members(address)) {
    agenda_.spend();
    watch(base.node);
    if (is_lost(base.node) || is_vague(base.node)) {
      sets_.absorb(loaded, load_elsewhere(cell));
    }
    if (!is_lost(base.node)) {
      sets_.absorb(loaded, is_frame(base.node) ? leaf_in_frame(base.node, cell.type) : load_at(base, cell, step));
    }
  }
  if ((cell.flags & slice::Cell::NeverNil) != 0 && loaded.plain == Value::any) {
    loaded.plain = Value::non_zero;
  }
  return followed(loaded);
}

Value Objects::load_own(const Reference& base, const slice::Cell& cell) {
  agenda_.spend();
  watch(base.node);
  return is_lost(base.node) ? Value{} : followed(load_at(base, cell, slice::none));
}

void Objects::note_escape(NodeId node) {
  if (Object& object = objects_[node]; !std::exchange(object.escaped, true)) {
    object.vague = true;
    agenda_.wake(object.watchers);
    if (exists(node)) {
      on_loss_(node);
    }
  }
}

Value Objects::load_at(const Reference& base, const slice::Cell& cell, slice::Step step) {
  const slice::Type& type = typing_.type(cell.type);
  const bool is_behind = (cell.flags & behind) != 0;
  const Reference place = is_behind ? Reference{base.node} : base.moved(cell.offset, cell.stride);
  if (type.kind == slice::Kind::Scalar) {
    return load_scalar(place, cell, step);
  }
  Value loaded = no_value;
  bool is_set = false;
  agenda_.spend(objects_[base.node].entries.size() / 8);
  for (const Entry& entry : objects_[base.node].entries) {
    const Reference stored{base.node, entry.cell.offset, entry.cell.stride};
    const slice::Kind kind = typing_.type(entry.cell.type).kind;
    if ((entry.cell.flags & behind) == (cell.flags & behind) && kind == type.kind &&
        (is_behind ? typing_.type(entry.cell.type).shape == type.shape || kind == slice::Kind::Channel
                   : may_overlap(place, 1, stored, 1))) {
      sets_.absorb(loaded, entry.value);
      is_set = is_set || (entry.is_first && stored.stride == 0 && place.stride == 0);
    }
  }
  if (is_behind || type.kind == slice::Kind::Container) {
    sets_.absorb(loaded, {});
  } else if (is_overwritten(place, 1)) {
    // errors.As may have copied a struct here.
    sets_.absorb(loaded, step == slice::none ? Value{} : load_elsewhere(cell));
  }
  if (!exists(base.node)) {
    return is_set ? loaded : sets_.join(loaded, {0});
  }
  const auto key = std::tuple(place, cell.type, is_behind ? cell.offset + 1 : 0, cell.whole);
  if (!read_.contains(key)) {
    const Value read =
        is_behind || type.kind == slice::Kind::Container ? read_behind(place, cell) : read_word(place, cell);
    read_[key] = read;
  }
  return sets_.join(loaded, read_[key]);
}

Value Objects::load_scalar(const Reference& place, const slice::Cell& cell, slice::Step step) {
  const slice::Type& type = typing_.type(cell.type);
  if ((cell.flags & slice::Cell::Stable) == 0 || !exists(place.node) || is_vague(place.node) || place.stride != 0 ||
      is_overwritten(place, type.size) ||
      (objects_[place.node].may_lend_numbers && (cell.flags & slice::Cell::Aliased) != 0)) {
    return {};
  }
  Value loaded = no_value;
  for (const Entry& entry : objects_[place.node].entries) {
    const slice::Type& stored = typing_.type(entry.cell.type);
    // A store that may be to any element of an array is not to a field of another name.
    const bool is_apart = entry.cell.stride != 0 && entry.cell.key != cell.key &&
                          ((entry.cell.flags | cell.flags) & slice::Cell::Aliased) == 0;
    if (stored.kind == slice::Kind::Scalar && !is_apart &&
        may_overlap(place, type.size, {place.node, entry.cell.offset, entry.cell.stride}, stored.size)) {
      sets_.absorb(loaded, stored.shape == type.shape ? entry.value : Value{});
    }
  }
  const std::optional<std::int32_t> now =
      loaded.plain == Value::any
          ? std::nullopt
          : graph_.nodes[place.node].contents.small(place.offset, type.size, (type.flags & slice::Type::Signed) != 0);
  if (now && step != slice::none) {
    note_guard({place, type.size, step});
  }
  return now ? sets_.join(loaded, {*now}) : Value{};
}

void Objects::store(Value address, const slice::Cell& cell, Value value, bool shared) {
  bool is_elsewhere = address.may_be_other();
  const bool is_scalar = typing_.type(cell.type).kind == slice::Kind::Scalar;
  for (const Reference& base : sets_.members(address)) {
    agenda_.spend();
    if (is_lost(base.node) || is_vague(base.node)) {
      is_elsewhere = true;
    } else if (exists(base.node) || !is_scalar) {
      slice::Cell placed = cell;
      const Reference place = base.moved(cell.offset, cell.stride);
      placed.offset = place.offset;
      placed.stride = place.stride;
      add_entry(base.node, placed, value, false);
    }
  }
  if (!is_elsewhere || value.set == 0) {
    return;
  }
  if (shared) {
    return on_escape_(value, cell.type);
  }
  auto& stored = elsewhere_[cell.key].by_makers;
  const auto known = std::ranges::find(stored, cell.makers, &std::pair<slice::Run, Value>::first);
  if (sets_.absorb((known == stored.end() ? stored.emplace_back(cell.makers, Value{}) : *known).second, value)) {
    agenda_.wake(elsewhere_[cell.key].watchers);
  }
}

void Objects::overwrite(const Reference& place, std::uint32_t size) {
  Object& object = objects_[place.node];
  if (size > 0 && std::ranges::count(object.overwritten, std::pair(place, size)) == 0) {
    object.overwritten.emplace_back(place, size);
    agenda_.wake(object.watchers);
  }
}

bool Objects::is_overwritten(const Reference& place, std::uint32_t size) const {
  return std::ranges::any_of(objects_[place.node].overwritten,
                             [&](const auto& range) { return may_overlap(place, size, range.first, range.second); });
}

bool Objects::give_up_number(const Reference& box, bool is_guess) {
  const slice::Type& held = typing_.type(box.type);
  if (box.form != Reference::Form::Direct || held.kind != slice::Kind::Pointer ||
      typing_.type(held.element).kind != slice::Kind::Scalar) {
    return false;
  }
  if (!is_guess) {
    add_entry(box.node, {box.offset, box.stride, held.element, 0, slice::Cell::Aliased}, {}, false);
  } else if (!std::exchange(objects_[box.node].may_lend_numbers, true)) {
    wake(box.node);
  }
  return true;
}

void Objects::lose(Value value) {
  for (const Reference& each : sets_.members(value)) {
    if (!give_up_number(each)) {
      lose(each.node);
    }
  }
}

void Objects::lose(NodeId first) {
  for (std::vector<NodeId> open{first}; !open.empty();) {
    const NodeId node = open.back();
    open.pop_back();
    Object& object = objects_[node];
    if (std::exchange(object.lost, true)) {
      continue;
    }
    agenda_.wake(object.watchers);
    for (const Entry& entry : object.entries) {
      for (const Reference& each : sets_.members(entry.value)) {
        if (each.node == node || !give_up_number(each)) {
          open.push_back(each.node);
        }
      }
    }
    if (is_frame(node)) {
      std::ranges::transform(frames_[object.frame].held, std::back_inserter(open), &ObjectGraph::Pointer::node);
    } else if (exists(node)) {
      for (const ObjectGraph::Edge& edge : graph_.nodes[node].edges) {
        open.push_back(edge.to.node);
      }
      on_loss_(node);
    }
  }
}

std::vector<std::vector<NodeId>> Objects::holders(std::vector<std::vector<NodeId>> now) const {
  now.resize(objects_.size());
  for (NodeId node = 0; node < objects_.size(); ++node) {
    for (const Entry& entry : objects_[node].lost ? std::span<const Entry>() : objects_[node].entries) {
      for (const Reference& each : sets_.members(entry.value)) {
        now[each.node].push_back(node);
      }
    }
    if (is_frame(node)) {
      for (const ObjectGraph::Pointer& each : frames_[objects_[node].frame].held) {
        now[each.node].push_back(node);
      }
    }
  }
  agenda_.spend(objects_.size());
  return now;
}

void Objects::note_guard(const Guard& guard) {
  if (guards_.size() < most_guards && std::ranges::count(guards_, guard.place, &Guard::place) == 0) {
    guards_.push_back(guard);
  }
}

}  // namespace chanwatch::instances
