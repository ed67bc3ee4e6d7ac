#include "static/fragments/scope.hpp"

#include <algorithm>

namespace chanwatch::fragments {
namespace {

using Kind = Object::Kind;

constexpr std::uint8_t deepest_symbol = 6;

bool sets_flags(const stdlib::Function& function) {
  return function.package == stdlib::Package::Flag && !function.is(stdlib::Operation::ReadFlags);
}

}  // namespace

Scope::Scope(const Catalog& catalog, ScopeRequest request)
    : catalog_(catalog), shapes_(catalog.shapes()), request_(std::move(request)) {
  objects_.push_back({.kind = Kind::Symbol, .reach = Reach::Lost, .many = true});
  for (const ir::FunctionId function : request_.roots) {
    const InstanceId root = add_instance(function, {}, ir::CallMode::Call);
    const ir::Function& body = catalog_.function(function);
    for (ir::ValueId value = 0; value < body.params + body.captures; ++value) {
      conjure({node({root, value}), body.values[value].type}, {root, value}, Reach::HandedUp);
    }
    for (std::uint32_t lane = 0; lane < instances_[root].result_count; ++lane) {
      lose_lane(instances_[root].results + lane, {root, ir::none}, Reach::HandedUp);
    }
  }
  if (request_.whole_program) {
    for (const ir::FunctionId function : catalog_.program().foreign) {
      expose(function);
    }
    for (const std::int32_t id : catalog_.program().exposed_globals) {
      escape({Atom::Kind::Inside, global(id)}, {0, ir::none}, Reach::Lost);
    }
  }
  // Calls that are given a primitive have the first claim on the budget.
  do {
    solve();
    find_hot_objects();
  } while (enter_undecided(true) || enter_undecided(false));
  sealed_ = true;
  for (const auto& [call, target] : std::exchange(undecided_, {})) {
    leave_outside(*call, *target);
  }
  solve();
  settle_doubts();
}

void Scope::solve() {
  do {
    for (const InstanceId id : std::exchange(unconstrained_, {})) {
      for (ir::ValueId value = 0; value < std::ssize(catalog_.function(instances_[id].function).values); ++value) {
        constrain({id, value});
      }
    }
    sets_.solve();
  } while (!unconstrained_.empty());
}

void Scope::settle_doubts() {
  const auto escaped = [&] {
    return std::ranges::count_if(objects_, [](const Object& object) { return object.reach != Reach::Inside; });
  };
  find_hot_objects();
  for (std::ptrdiff_t before = -1; std::exchange(before, escaped()) != escaped();) {
    for (const auto& doubt : std::vector(doubts_)) {
      doubt();
    }
    solve();
  }
}

bool Scope::is_whole_process() const {
  return request_.whole_program && std::ranges::none_of(calls_, [](const Call& call) {
           return call.mode == ir::CallMode::Go &&
                  std::ranges::count(call.targets, Target::Kind::Outside, &Target::kind) != 0;
         });
}

NodeId Scope::node(Spot spot) const {
  return instances_[spot.instance].values + catalog_.lane_starts(instances_[spot.instance].function)[spot.value];
}

Operand Scope::operand(Spot spot, std::size_t index) const {
  const Spot source{spot.instance, catalog_.value(site(spot)).operands[index]};
  return {node(source), catalog_.value(site(source)).type};
}

const Call* Scope::call_at(Spot spot) const {
  const auto found = call_ids_.find(std::pair(spot.instance, spot.value));
  return found == call_ids_.end() ? nullptr : &calls_[found->second];
}

std::optional<NodeId> Scope::find_cell(ObjectId object, std::uint32_t offset) const {
  const auto found = cells_.find(std::pair(object, offset));
  return found == cells_.end() ? std::nullopt : std::optional(found->second);
}

const Object* Scope::inside(Atom atom) const {
  if (atom.kind != Atom::Kind::Inside) {
    return nullptr;
  }
  const Object& object = objects_[atom.id];
  const Reach reach = object.kind == Kind::Canceller ? objects_[object.parent].reach : object.reach;
  return reach == Reach::Inside ? &object : nullptr;
}

ObjectId Scope::add_object(Object object) {
  objects_.push_back(std::move(object));
  return static_cast<ObjectId>(objects_.size()) - 1;
}

ObjectId Scope::add_primitive(Primitive primitive, Spot made, ir::TypeId type) {
  return add_object({.kind = Kind::Primitive,
                     .primitive = primitive,
                     .type = type,
                     .made = made,
                     .reach = request_.only_these ? Reach::Lost : Reach::Inside});
}

ObjectId Scope::add_elements(ir::TypeId element, Spot made) {
  const ObjectId elements = add_object({.kind = Kind::Elements, .made = made});
  const ObjectId each = add_storage(element, made, elements);
  sets_.add(cell(elements, 0, {LaneKind::Reference}), {Atom::Kind::Inside, each});
  return elements;
}

// A variable of the type. Its primitives exist from the start, so that a call that is given it is entered.
ObjectId Scope::add_storage(ir::TypeId type, Spot made, ObjectId parent, FieldKey field) {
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

ObjectId Scope::global(std::int32_t id) {
  if (const auto known = globals_.find(id); known != globals_.end()) {
    return known->second;
  }
  const ir::Global& variable = catalog_.program().globals[id];
  const bool own = request_.whole_program && catalog_.program().packages[variable.package].origin == ir::Origin::Main;
  return globals_[id] = add_object({.kind = own ? Kind::Global : Kind::Symbol,
                                    .type = variable.type,
                                    .field = {ir::none, id},
                                    .reach = own ? Reach::Inside : Reach::Lost,
                                    .steady = true});
}

NodeId Scope::cell(ObjectId id, std::uint32_t offset, Lane lane) {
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

Atom Scope::symbol(Spot at, LaneKind lane, Reach reach) {
  const Instance& instance = instances_[at.instance];
  const Flow& flow = catalog_.flow(instance.function);
  const ir::Function& function = catalog_.function(instance.function);
  const bool many = instance.repeats || (at.value >= function.blocks.front().first &&
                                         at.value < function.blocks.back().end && flow.around(at.value).repeats);
  return {Atom::Kind::Outside,
          add_object({.kind = Kind::Symbol, .made = at, .reach = reach, .lane = lane, .many = many, .steady = !many})};
}

Atom Scope::sentinel(std::int32_t global, Spot at) {
  const auto [known, added] = sentinels_.try_emplace(global);
  if (added) {
    known->second = symbol(at, LaneKind::Payload);
    objects_[known->second.id].sentinel = true;
    objects_[known->second.id].field = {ir::none, global};
  }
  return known->second;
}

Atom Scope::symbol_in(ObjectId id, std::uint32_t offset, Lane lane, Spot at) {
  const Object& holder = objects_[id];
  if (id == Sets::any_symbol || holder.depth >= deepest_symbol) {
    return {Atom::Kind::Outside, Sets::any_symbol};
  }
  const auto [known, added] = symbols_.try_emplace({id, offset}, objects_.size());
  if (added) {
    FieldKey field = lane.field;
    bool fixed = lane.kind == LaneKind::Part;
    if (at.instance != ir::none && catalog_.value(site(at)).op == ir::Op::Load) {
      const Site address{instances_[at.instance].function, catalog_.value(site(at)).operands[0]};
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

void Scope::conjure(Operand value, Spot at, Reach reach) {
  for (std::uint32_t lane = 0; lane < shapes_.width(value.type); ++lane) {
    sets_.add(value.node + lane, symbol(at, sets_.kind(value.node + lane), reach));
  }
}

void Scope::load(NodeId to, NodeId pointer, std::uint32_t offset, std::span<const Lane> lanes, Spot at) {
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

void Scope::store(NodeId pointer, std::uint32_t offset, Operand from, Spot at) {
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

void Scope::resize(NodeId map) {
  sets_.watch(map, [this](Atom atom) {
    if (atom.kind == Atom::Kind::Outside || atom.kind == Atom::Kind::Inside) {
      written_.emplace(atom.id, 0);
    }
  });
}

bool Scope::may_differ(ObjectId id) const {
  const Object& count = objects_[id];
  const bool reread =
      count.reread || count.many || (count.parent != ir::none && objects_[count.parent].kind != Kind::Symbol);
  for (const Object* symbol = &count; reread && symbol->kind == Kind::Symbol && symbol->parent != ir::none;
       symbol = &objects_[symbol->parent]) {
    if (symbol->many || written_.contains(std::pair(symbol->parent, symbol->offset)) ||
        (!symbol->steady && may_be_changed_outside(*symbol, count.made))) {
      return true;
    }
  }
  if (count.many) {
    return true;
  }
  // What a loop reads again may have been changed in its last round.
  const bool in_loop = count.parent != ir::none && count.made.value != ir::none && !count.steady && [&] {
    const Flow& flow = catalog_.flow(instances_[count.made.instance].function);
    const ir::Value& read = catalog_.value(site(count.made));
    return read.op == ir::Op::Load &&
           (instances_[count.made.instance].repeats || flow.around(count.made.value).repeats);
  }();
  return in_loop &&
         (written_.contains(std::pair(count.parent, count.offset)) || may_be_changed_outside(count, count.made));
}

bool Scope::is_rewritten(ObjectId id) const {
  for (const Object* symbol = &objects_[id]; symbol->kind == Kind::Symbol && symbol->parent != ir::none;
       symbol = &objects_[symbol->parent]) {
    if (symbol->reread && written_.contains(std::pair(symbol->parent, symbol->offset))) {
      return true;
    }
  }
  return false;
}

// The standard library changes only what it is given, and flags. Other code may have its own way to the symbol.
bool Scope::may_be_changed_outside(const Object& symbol, Spot first_read) const {
  const auto comes_first = [&](const Call& call) {
    if (first_read.value == ir::none || call.at.instance != first_read.instance || call.mode != ir::CallMode::Call) {
      return !instances_[call.at.instance].spawned && call.mode == ir::CallMode::Call &&
             catalog_.function(instances_[call.at.instance].function).kind == ir::FunctionKind::Initializer;
    }
    const Instance& instance = instances_[call.at.instance];
    return !instance.repeats && call.at.value < first_read.value &&
           call.at.value < catalog_.function(instance.function).blocks[0].end;
  };
  // A string's length is as fixed as the string.
  if (objects_[symbol.parent].lane == LaneKind::Text) {
    return false;
  }
  return std::ranges::any_of(calls_, [&](const Call& call) {
    return !comes_first(call) && std::ranges::any_of(call.targets, [&](const Target& target) {
      return target.kind == Target::Kind::Outside &&
             (target.function == ir::none || !catalog_.is_standard(target.function) || lent_.contains(symbol.parent) ||
              sets_flags(catalog_.library(target.function)));
    });
  });
}

// Pointers to the elements of a slice or array.
NodeId Scope::elements_of(NodeId slice, Spot at) {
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

void Scope::lose(Operand value, Spot at, Reach reach) {
  for (std::uint32_t lane = 0; lane < shapes_.width(value.type); ++lane) {
    lose_lane(value.node + lane, at, reach);
  }
}

void Scope::lose_lane(NodeId node, Spot at, Reach reach) {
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

void Scope::escape(Atom atom, Spot at, Reach reach) {
  if (atom.kind == Atom::Kind::Function) {
    lost_functions_.insert(atom.id);
    expose(atom.id);
  } else if (atom.kind == Atom::Kind::Type) {
    expose_methods(atom.id);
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

// Code that the scope does not enter can reach a package-level variable only by naming it.
void Scope::expose(ir::FunctionId first) {
  if (!request_.whole_program || !exposed_.insert(first).second) {
    return;
  }
  for (std::vector<ir::FunctionId> open{first}; !open.empty();) {
    const ir::Function& function = catalog_.function(open.back());
    open.pop_back();
    if (function.link != ir::none) {
      expose(function.link);
    }
    for (const ir::Value& value : function.values) {
      if (value.op == ir::Op::Global) {
        escape({Atom::Kind::Inside, global(value.numbers[0])}, {}, Reach::Lost);
      } else if (value.op == ir::Op::Function && exposed_.insert(value.numbers[0]).second) {
        open.push_back(value.numbers[0]);
      } else if (value.op == ir::Op::MakeInterface) {
        doubts_.emplace_back([this, boxed = function.values[value.operands[0]].type] { expose_methods(boxed); });
      }
    }
  }
}

void Scope::expose_methods(ir::TypeId id) {
  if (!request_.whole_program || id == ir::none || !exposed_types_.insert(id).second) {
    return;
  }
  const ir::Type& type = catalog_.type(id);
  for (const auto& [selector, method] : type.methods) {
    if (method != ir::none) {
      expose(method);
    }
  }
  // Reflection can go on from there.
  for (const ir::TypeId part : {type.elem, type.key, type.pointer}) {
    expose_methods(part);
  }
  for (const ir::Field& field : type.fields) {
    expose_methods(field.open ? field.type : ir::none);
  }
}

// An object is hot if a primitive that is still followed can be reached from it.
void Scope::find_hot_objects() {
  hot_.assign(objects_.size(), false);
  std::vector<std::vector<ObjectId>> holders(objects_.size());
  std::vector<ObjectId> open;
  for (ObjectId id = 0; id < std::ssize(objects_); ++id) {
    const Object& object = objects_[id];
    if (object.reach == Reach::Lost) {
      continue;
    }
    if ((object.kind == Kind::Primitive && !object.mortal) ||
        (object.kind == Kind::Canceller && objects_[object.parent].reach != Reach::Lost)) {
      open.push_back(id);
    }
    for (const auto& [offset, content] : object.cells) {
      for (const Atom atom : sets_.atoms(content)) {
        if (atom.kind == Atom::Kind::Inside) {
          holders[atom.id].push_back(id);
        } else if (atom.kind == Atom::Kind::Function && request_.whole_program && catalog_.is_checked(atom.id) &&
                   object.kind != Kind::Map) {
          open.push_back(id);
        }
      }
    }
  }
  while (!open.empty()) {
    const ObjectId id = open.back();
    open.pop_back();
    if (!hot_[id]) {
      hot_[id] = true;
      open.insert(open.end(), holders[id].begin(), holders[id].end());
    }
  }
}

bool Scope::is_hot(NodeId node) const {
  return std::ranges::any_of(sets_.atoms(node), [&](Atom atom) {
    return (atom.kind == Atom::Kind::Inside && atom.id < std::ssize(hot_) && hot_[atom.id]) ||
           (atom.kind == Atom::Kind::Function && request_.whole_program && catalog_.is_checked(atom.id));
  });
}

}  // namespace chanwatch::fragments
