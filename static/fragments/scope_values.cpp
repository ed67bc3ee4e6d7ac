#include <algorithm>

#include "static/checker/system.hpp"
#include "static/fragments/scope.hpp"
#include "static/fragments/sources.hpp"

namespace chanwatch::fragments {
namespace {

using ir::Op;
using ir::TypeKind;
using Kind = Object::Kind;

constexpr Atom zero{};
constexpr Atom one{Atom::Kind::Known, 1};
constexpr Lane length_lane{LaneKind::Length};

}  // namespace

void Scope::constrain(Spot at) {
  const ir::Function& function = catalog_.function(instances_[at.instance].function);
  const ir::Value& value = function.values[at.value];
  const NodeId result = node(at);
  const std::uint32_t width = shapes_.width(value.type);
  const auto in = [&](std::size_t index) { return operand(at, index); };
  const auto element = [&](std::size_t index) { return catalog_.type(in(index).type).elem; };
  const auto refer = [&](NodeId to, ObjectId object) { sets_.add(to, {Atom::Kind::Inside, object}); };

  switch (value.op) {
    case Op::Const:
      return constrain_constant(at);
    case Op::Global: {
      const ObjectId variable = global(value.numbers[0]);
      const bool own = objects_[variable].kind == Kind::Global;
      if (own && shapes_.is_part(objects_[variable].type)) {
        return sets_.copy(result, cell(variable, 0, shapes_.lanes(objects_[variable].type)[0]));
      }
      return sets_.add(result, {own ? Atom::Kind::Inside : Atom::Kind::Outside, variable});
    }
    case Op::Function:
      sets_.add(result, {Atom::Kind::Function, value.numbers[0]});
      return sets_.add(result + 1, zero);
    case Op::Alloc: {
      const ObjectId variable = add_storage(catalog_.type(value.type).elem, at);
      objects_[variable].initialised = is_assigned_at_once(function, at.value);
      // Not a channel, which may be a context's: that does not escape with the variable.
      objects_[variable].fixed =
          catalog_.is_fixed_reference(site(at)) && catalog_.type(objects_[variable].type).kind == TypeKind::Pointer;
      return refer(result, variable);
    }
    case Op::MakeChan:
      return refer(result, add_primitive(Primitive::Channel, at, catalog_.type(value.type).elem));
    case Op::MakeSlice:
      refer(result, add_elements(catalog_.type(value.type).elem, at));
      return sets_.copy(result + 1, in(0).node);
    case Op::MakeInterface: {
      const ObjectId box = add_object({.kind = Kind::Box, .type = in(0).type, .made = at});
      const std::span<const Lane> lanes = shapes_.lanes(in(0).type);
      for (std::uint32_t lane = 0; lane < lanes.size(); ++lane) {
        sets_.copy(cell(box, lane, lanes[lane]), in(0).node + lane);
      }
      sets_.add(result, {Atom::Kind::Type, in(0).type});
      return refer(result + 1, box);
    }
    case Op::MakeClosure: {
      const ir::FunctionId body = function.values[value.operands[0]].numbers[0];
      const ObjectId captures = add_object({.kind = Kind::Captures, .function = body, .made = at});
      for (std::uint32_t index = 1, offset = 0; index < value.operands.size(); ++index) {
        const std::span<const Lane> lanes = shapes_.lanes(in(index).type);
        for (std::uint32_t lane = 0; lane < lanes.size(); ++lane) {
          sets_.copy(cell(captures, offset++, lanes[lane]), in(index).node + lane);
        }
      }
      sets_.add(result, {Atom::Kind::Function, body});
      return refer(result + 1, captures);
    }
    case Op::BinOp:
    case Op::UnOp:
      return constrain_arithmetic(at);
    case Op::ChangeInterface:
    case Op::ChangeType:
    case Op::SliceToArrayPointer:
      return sets_.copy(result, in(0).node, width);
    case Op::Convert:
    case Op::MultiConvert:
      return constrain_conversion(at);
    case Op::Phi:
      for (std::size_t index = 0; index < value.operands.size(); ++index) {
        sets_.copy(result, in(index).node, width);
      }
      return;
    case Op::Extract:
    case Op::Field:
      if (shapes_.is_part(in(0).type)) {
        return conjure({result, value.type}, at);
      }
      return sets_.copy(result, in(0).node + shapes_.offset(in(0).type, value.numbers[0]), width);
    case Op::FieldAddr: {
      if (shapes_.is_part(element(0))) {
        return conjure({result, value.type}, at);
      }
      const std::uint32_t offset = shapes_.offset(element(0), value.numbers[0]);
      if (shapes_.is_part(catalog_.type(value.type).elem)) {
        return load(result, in(0).node, offset, shapes_.lanes(element(0)).subspan(offset, 1), at);
      }
      return sets_.watch(in(0).node, [=, this](Atom atom) {
        if (atom.kind != Atom::Kind::Known) {
          atom.offset += atom.kind == Atom::Kind::Outside && atom.id == Sets::any_symbol ? 0 : offset;
          sets_.add(result, atom);
        }
      });
    }
    case Op::IndexAddr:
      return sets_.copy(result, elements_of(in(0).node, at));
    case Op::Index:
      if (catalog_.type(in(0).type).kind != TypeKind::Array) {
        return conjure({result, value.type}, at);
      }
      return shapes_.is_part(value.type) ? sets_.copy(result, elements_of(in(0).node, at))
                                         : load(result, elements_of(in(0).node, at), 0, shapes_.lanes(value.type), at);
    case Op::Load: {
      const ir::Value& address = function.values[value.operands[0]];
      if (address.op == Op::Global && catalog_.is_sentinel_error(address.numbers[0]) &&
          (objects_[global(address.numbers[0])].kind == Kind::Symbol || catalog_.is_plain_error(address.numbers[0]))) {
        sets_.add(result, {Atom::Kind::Foreign});
        return sets_.add(result + 1, sentinel(address.numbers[0], at));
      }
      if (address.op == Op::Global && catalog_.boxed_type(address.numbers[0]) != ir::none) {
        sets_.add(result, {Atom::Kind::Type, catalog_.boxed_type(address.numbers[0])});
        return sets_.add(result + 1, symbol(at, LaneKind::Payload));
      }
      return shapes_.is_part(value.type) ? sets_.copy(result, in(0).node)
                                         : load(result, in(0).node, 0, shapes_.lanes(value.type), at);
    }
    case Op::Store:
      return constrain_store(at);
    case Op::Slice:
      return constrain_slice(at);
    case Op::TypeAssert:
      return constrain_assertion(at);
    case Op::Send:
      return store(in(0).node, 0, {in(1).node, element(0)}, at);
    case Op::Receive:
      if (width > shapes_.width(element(0))) {
        compare(result + width - 1, in(0).node);
      }
      return load(result, in(0).node, 0, shapes_.lanes(element(0)), at);
    case Op::Select:
      return constrain_select(at);
    case Op::MakeMap:
    case Op::MapUpdate:
    case Op::Lookup:
    case Op::Range:
    case Op::Next:
      return constrain_map(at);
    case Op::Panic:
      return lose(in(0), at);
    case Op::Return:
      for (std::uint32_t index = 0, offset = 0; index < value.operands.size();
           offset += shapes_.width(in(index++).type)) {
        sets_.copy(instances_[at.instance].results + offset, in(index).node, shapes_.width(in(index).type));
      }
      return;
    case Op::Builtin:
      return constrain_builtin(at);
    case Op::Call:
    case Op::Invoke:
      return constrain_call(at);
    default:
      return;
  }
}

void Scope::constrain_constant(Spot at) {
  const ir::Value& value = catalog_.value(site(at));
  const NodeId result = node(at);
  if (value.texts.empty()) {
    for (std::uint32_t lane = 0; lane < shapes_.width(value.type); ++lane) {
      sets_.add(result + lane, zero);
    }
    return;
  }
  const std::string& text = value.texts[0];
  const std::int64_t number = integer_constant(value).value_or(checker::largest_constant + 1);
  if (sets_.kind(result) == LaneKind::Flag) {
    sets_.add(result, text == "true" ? one : zero);
  } else if (sets_.kind(result) == LaneKind::Text) {
    sets_.add(result, text == R"("")"
                          ? zero
                          : Atom{Atom::Kind::Known, strings_.try_emplace(text, strings_.size() + 1).first->second});
  } else if (sets_.kind(result) == LaneKind::Number && number >= -checker::largest_constant &&
             number <= checker::largest_constant) {
    sets_.add(result, {Atom::Kind::Known, static_cast<std::int32_t>(number)});
  } else {
    sets_.add(result, {Atom::Kind::Vague});
  }
}

// The result is computed from the operand, whose symbols and large constants may be counts.
void Scope::derive(NodeId to, NodeId from) {
  sets_.add(to, {Atom::Kind::Computed});
  sets_.copy(to, from);
}

// A flag is always followed. Its other atoms say only what it depends on.
void Scope::compare(NodeId flag, NodeId operand) {
  sets_.add(flag, zero);
  sets_.add(flag, one);
  sets_.watch(operand, [=, this](Atom atom) {
    if (atom.is_unknown() || atom.kind == Atom::Kind::Computed) {
      sets_.add(flag, {atom.is_unknown() ? Atom::Kind::Vague : Atom::Kind::Computed});
    }
  });
}

void Scope::constrain_arithmetic(Spot at) {
  const ir::Value& value = catalog_.value(site(at));
  const NodeId result = node(at);
  const std::string& sign = value.texts[0];
  const bool followed = sets_.kind(result) == LaneKind::Number && sign.size() == 1 &&
                        std::string_view("+-*/%").find(sign[0]) != std::string_view::npos;
  for (std::size_t index = 0; index < value.operands.size(); ++index) {
    if (sets_.kind(result) == LaneKind::Flag) {
      const Operand compared = operand(at, index);
      sets_.add(result, zero);
      sets_.add(result, one);
      if (shapes_.width(compared.type) > 0) {
        compare(result, compared.node);
      }
    } else if (followed) {
      derive(result, operand(at, index).node);
    }
  }
  const Flow& flow = catalog_.flow(instances_[at.instance].function);
  if (followed && flow.around(at.value).endless) {
    sets_.add(result, {Atom::Kind::Endless});
  } else if (!followed && sets_.kind(result) != LaneKind::Flag) {
    conjure({result, value.type}, at);
  }
}

void Scope::constrain_conversion(Spot at) {
  const ir::Value& value = catalog_.value(site(at));
  const Operand from = operand(at, 0);
  const LaneKind source = sets_.kind(from.node);
  const LaneKind target = sets_.kind(node(at));
  const std::string& name = catalog_.type(catalog_.type(value.type).underlying).name;
  const bool narrow = name == "byte" || name.ends_with("8") || name.ends_with("16");
  // atomic.Pointer keeps its value as an unsafe.Pointer, and gives it back with the type that it had.
  const bool atomic = source == LaneKind::Reference && target == LaneKind::Reference &&
                      catalog_.library(site(at).function).receiver == stdlib::Type::AtomicPointer;
  const bool pointers =
      catalog_.type(from.type).kind == TypeKind::Pointer && catalog_.type(value.type).kind == TypeKind::Pointer;
  if ((source == LaneKind::Number && target == LaneKind::Number && !narrow) || atomic || pointers) {
    sets_.copy(node(at), from.node);
    if (source == LaneKind::Number && catalog_.is_unsigned(value.type)) {
      sets_.watch(from.node, [this, to = node(at)](Atom atom) {
        if (atom.kind == Atom::Kind::Known && atom.id < 0) {
          sets_.add(to, {Atom::Kind::Vague});  // It wraps round.
        }
      });
    }
    return;
  }
  // The address as a number gives no access, unless the program turns it back, which `go vet` forbids.
  const auto only_numbered = [&] {
    const ir::Function& function = catalog_.function(instances_[at.instance].function);
    return std::ranges::all_of(function.values, [&](const ir::Value& other) {
      const bool uses = std::ranges::find(other.operands, at.value) != other.operands.end();
      const bool converts = other.op == Op::Convert;
      return uses ? converts && shapes_.lanes(other.type)[0].kind == LaneKind::Number
                  : !converts || catalog_.type(function.values[other.operands[0]].type).kind != TypeKind::Basic ||
                        catalog_.type(other.type).kind != TypeKind::Unsafe;
    });
  };
  if (catalog_.type(value.type).kind != TypeKind::Unsafe || !only_numbered()) {
    lose(from, at);
  }
  conjure({node(at), value.type}, at);
}

void Scope::constrain_store(Spot at) {
  const ir::Function& function = catalog_.function(instances_[at.instance].function);
  const Operand pointer = operand(at, 0);
  const Operand stored{operand(at, 1).node, catalog_.type(pointer.type).elem};
  const std::span<const Lane> lanes = shapes_.lanes(stored.type);
  if (!shapes_.is_part(stored.type)) {
    store(pointer.node, 0, stored, at);
  }
  // A part keeps its identity when it is overwritten. That is right only if both sides are as new.
  if (std::ranges::count(lanes, LaneKind::Part, &Lane::kind) == 0) {
    return;
  }
  const bool fresh = is_still_private(function, at.value);
  for (std::uint32_t lane = 0; lane < lanes.size(); ++lane) {
    if (lanes[lane].kind != LaneKind::Part) {
      continue;
    }
    NodeId part = pointer.node;
    if (!shapes_.is_part(stored.type)) {
      load(part = sets_.add_node(LaneKind::Reference), pointer.node, lane, lanes.subspan(lane, 1), at);
    }
    doubts_.emplace_back([=, this] {
      const auto sources = sets_.atoms(stored.node + lane);
      const bool worn = std::ranges::any_of(sources, [&](Atom atom) {
        return shapes_.primitive(lanes[lane].type) == Primitive::None
                   ? atom.kind != Atom::Kind::Known
                   : atom.is_unknown() || (atom.kind == Atom::Kind::Inside &&
                                           (objects_[atom.id].used || objects_[atom.id].reach != Reach::Inside));
      });
      if (worn || !fresh) {
        lose_lane(stored.node + lane, at);
        for (const Atom atom : std::vector(sets_.atoms(part).begin(), sets_.atoms(part).end())) {
          escape(atom, at, Reach::Lost);
        }
      }
    });
  }
}

void Scope::constrain_slice(Spot at) {
  const ir::Function& function = catalog_.function(instances_[at.instance].function);
  const ir::Value& value = function.values[at.value];
  const NodeId result = node(at);
  const Operand whole = operand(at, 0);
  if (sets_.kind(whole.node) == LaneKind::Text) {
    conjure({result, value.type}, at);
    return;
  }
  const bool from_start = value.operands[1] == ir::none || integer_constant(function.values[value.operands[1]]) == 0;
  if (from_start) {
    sets_.copy(result, whole.node);
  } else {
    const ObjectId shifted = add_object({.kind = Kind::Elements, .made = at});
    sets_.add(result, {Atom::Kind::Inside, shifted});
    sets_.copy(cell(shifted, 0, {LaneKind::Reference}), elements_of(whole.node, at));
    derive(result + 1, operand(at, 1).node);
  }
  if (value.operands[2] != ir::none) {
    sets_.copy(result + 1, operand(at, 2).node);
  } else if (const ir::Type& type = catalog_.type(whole.type); type.kind == TypeKind::Pointer) {
    const std::int64_t length = catalog_.type(type.elem).length;
    sets_.add(result + 1, length <= checker::largest_constant
                              ? Atom{Atom::Kind::Known, static_cast<std::int32_t>(length)}
                              : Atom{Atom::Kind::Vague});
  } else {
    sets_.copy(result + 1, whole.node + 1);
  }
}

void Scope::unbox(NodeId to, NodeId payload, ir::TypeId type, Spot at) {
  const NodeId boxes = sets_.add_node(LaneKind::Reference);
  sets_.watch(payload, [=, this](Atom atom) {
    if (atom.kind == Atom::Kind::Outside ||
        (atom.kind == Atom::Kind::Inside && objects_[atom.id].kind == Kind::Box && objects_[atom.id].type == type)) {
      sets_.add(boxes, atom);
    }
  });
  load(to, boxes, 0, shapes_.lanes(type), at);
}

void Scope::constrain_assertion(Spot at) {
  const ir::Value& value = catalog_.value(site(at));
  const NodeId result = node(at);
  const NodeId from = operand(at, 0).node;
  const ir::TypeId asserted = value.numbers[0];
  const std::uint32_t width = shapes_.width(asserted);
  if (catalog_.type(asserted).kind == TypeKind::Interface) {
    sets_.watch(from, [=, this](Atom tag) {
      if (tag.kind != Atom::Kind::Type || implements(catalog_.program(), tag.id, asserted)) {
        sets_.add(result, tag);
      }
    });
    sets_.copy(result + 1, from + 1);
  } else {
    unbox(result, from + 1, asserted, at);
  }
  if (catalog_.type(value.type).kind == TypeKind::Tuple) {
    compare(result + width, from);
    for (std::uint32_t lane = 0; lane < width; ++lane) {
      sets_.add(result + lane, zero);
    }
  }
}

// The result is the chosen index and a flag, then the value of each receive.
void Scope::constrain_select(Spot at) {
  const ir::Value& value = catalog_.value(site(at));
  NodeId received = node(at) + 2;
  if (value.numbers[0] == 0) {
    sets_.add(node(at), {Atom::Kind::Known, -1});
  }
  for (std::size_t index = 0; index < value.case_count(); ++index) {
    const Operand channel = operand(at, 2 * index);
    const ir::TypeId message = catalog_.type(channel.type).elem;
    sets_.add(node(at), {Atom::Kind::Known, static_cast<std::int32_t>(index)});
    if (value.case_sends(index)) {
      store(channel.node, 0, {operand(at, 2 * index + 1).node, message}, at);
    } else {
      compare(node(at) + 1, channel.node);
      load(received, channel.node, 0, shapes_.lanes(message), at);
      received += shapes_.width(message);
    }
  }
}

void Scope::constrain_map(Spot at) {
  const ir::Value& value = catalog_.value(site(at));
  const NodeId result = node(at);
  const Operand map = value.op == Op::MakeMap ? Operand{result, value.type}
                      : value.op == Op::Next  ? operand({at.instance, value.operands[0]}, 0)
                                              : operand(at, 0);
  const ir::Type& type = catalog_.type(map.type);
  if (type.kind != TypeKind::Map) {
    value.op == Op::Range ? sets_.add(result, {Atom::Kind::Vague}) : conjure({result, value.type}, at);
    return;
  }
  const std::uint32_t values = 1 + shapes_.width(type.key);
  switch (value.op) {
    case Op::MakeMap: {
      const ObjectId made = add_object({.kind = Kind::Map, .type = value.type, .made = at});
      cell(made, 0, length_lane);
      sets_.add(result, {Atom::Kind::Inside, made});
      break;
    }
    case Op::MapUpdate:
      resize(map.node);
      store(map.node, 1, {operand(at, 1).node, type.key}, at);
      store(map.node, values, {operand(at, 2).node, type.elem}, at);
      break;
    case Op::Lookup:
      load(result, map.node, values, shapes_.lanes(type.elem), at);
      for (std::uint32_t lane = 0; lane < shapes_.width(value.type); ++lane) {
        lane < shapes_.width(type.elem) ? sets_.add(result + lane, zero) : compare(result + lane, map.node);
      }
      break;
    case Op::Range:
      load(result, map.node, 0, {&length_lane, 1}, at);
      break;
    default: {
      // A key or value that the loop does not name has no type.
      const std::vector<ir::Field>& fields = catalog_.type(value.type).fields;
      compare(result, map.node);
      if (fields[1].type == type.key) {
        load(result + 1, map.node, 1, shapes_.lanes(type.key), at);
      }
      if (fields[2].type == type.elem) {
        load(result + shapes_.offset(value.type, 2), map.node, values, shapes_.lanes(type.elem), at);
      }
    }
  }
  // A map is worth its states only if it holds primitives or has a few constant keys. It can be followed only if its
  // keys are simple.
  doubts_.emplace_back([=, this] {
    const auto is_small = [&](ObjectId id) {
      const std::optional<NodeId> keys = find_cell(id, 1);
      return keys && std::ssize(sets_.atoms(*keys)) <= largest_map &&
             std::ranges::all_of(sets_.atoms(*keys), [](Atom key) { return key.kind == Atom::Kind::Known; });
    };
    const std::vector atoms(sets_.atoms(map.node).begin(), sets_.atoms(map.node).end());
    if (values != 2 || std::ranges::any_of(atoms, [&](Atom atom) {
          return atom.kind != Atom::Kind::Known && (inside(atom) == nullptr || !(hot_[atom.id] || is_small(atom.id)));
        })) {
      for (const Atom atom : atoms) {
        escape(atom, at,
               atom.kind == Atom::Kind::Inside && values == 2 && objects_[atom.id].reach == Reach::HandedUp
                   ? Reach::HandedUp
                   : Reach::Lost);
      }
    }
  });
}

void Scope::constrain_builtin(Spot at) {
  const ir::Function& function = catalog_.function(instances_[at.instance].function);
  const ir::Value& value = function.values[at.value];
  const std::string& name = value.texts[0];
  const NodeId result = node(at);
  if (name == "close") {
    constrain_call(at);
    return;
  }
  const Operand first = value.operands.size() > 1 ? operand(at, 1) : Operand{};
  const TypeKind kind = first.type == ir::none ? TypeKind::Basic : catalog_.type(first.type).kind;
  if (kind == TypeKind::Map && (name == "delete" || name == "clear")) {
    resize(first.node);
  }
  if (!is_call(value, ir::CallMode::Call)) {
    for (std::size_t index = 1; index < value.operands.size() && name != "println"; ++index) {
      lose(operand(at, index), at);
    }
  } else if (name == "len" && kind == TypeKind::Slice) {
    sets_.copy(result, first.node + 1);
  } else if (name == "len" && kind == TypeKind::Map) {
    sets_.add(result, zero);
    load(result, first.node, 0, {&length_lane, 1}, at);
  } else if ((name == "len" || name == "cap") && kind == TypeKind::Chan) {
    derive(result, result);
    sets_.watch(first.node, [=, this](Atom atom) {
      if (atom.is_unknown()) {
        sets_.add(result, {Atom::Kind::Vague});
      }
    });
  } else if (name == "len" && kind == TypeKind::Basic) {
    sets_.watch(first.node, [=, this](Atom atom) {
      sets_.add(result, atom.kind == Atom::Kind::Outside ? symbol_in(atom.id, 0, length_lane, at)
                        : atom == zero                   ? zero
                                                         : Atom{Atom::Kind::Vague});
    });
  } else if (name == "append" && catalog_.type(operand(at, 2).type).kind == TypeKind::Slice) {
    // The new slice shares its elements with both operands. That is right for the array of an argument list.
    const ObjectId joined = add_object({.kind = Kind::Elements, .made = at});
    sets_.add(result, {Atom::Kind::Inside, joined});
    for (const std::size_t index : {1, 2}) {
      sets_.copy(cell(joined, 0, {LaneKind::Reference}), elements_of(operand(at, index).node, at));
      derive(result + 1, operand(at, index).node + 1);
    }
  } else if (name == "min" || name == "max") {
    for (std::size_t index = 1; index < value.operands.size(); ++index) {
      sets_.kind(result) == LaneKind::Number ? derive(result, operand(at, index).node)
                                             : sets_.add(result, {Atom::Kind::Vague});
    }
  } else if (name == "ssa:wrapnilchk") {
    sets_.copy(result, first.node);
  } else if (name == "recover") {
    const Spot caller = instances_[at.instance].caller;
    sets_.add(result, zero);
    sets_.add(result + 1, symbol(at, LaneKind::Payload));
    if (caller.instance == ir::none || instances_[caller.instance].catches) {
      sets_.add(result, {Atom::Kind::Foreign});
    }
  } else if (name != "delete" && name != "print" && name != "println") {
    for (std::size_t index = 1; index < value.operands.size() && name != "len" && name != "cap"; ++index) {
      lose(operand(at, index), at);
    }
    conjure({result, value.type}, at);
  }
}

}  // namespace chanwatch::fragments
