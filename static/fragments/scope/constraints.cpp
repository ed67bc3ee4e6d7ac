#include "static/fragments/scope/constraints.hpp"

#include "static/checker/system.hpp"
#include "static/fragments/facts/patterns.hpp"

namespace chanwatch::fragments {
namespace {

using ir::Op;
using ir::TypeKind;
using Kind = Object::Kind;

Atom atom_of(std::int64_t number) {
  return number >= -checker::largest_constant && number <= checker::largest_constant
             ? Atom{Atom::Kind::Known, static_cast<std::int32_t>(number)}
             : Atom{Atom::Kind::Vague};
}

// The standard library compares and prints addresses, and turns none back elsewhere. Other code may.
bool is_only_numbered(const Catalog& catalog, Site pointer) {
  const ir::Function& function = catalog.function(pointer.function);
  return catalog.is_standard(pointer.function) && std::ranges::all_of(function.values, [&](const ir::Value& other) {
           const bool converts = other.op == Op::Convert;
           return uses(other, pointer.value)
                      ? converts && catalog.shapes().lanes(other.type)[0].kind == LaneKind::Number
                      : !converts ||
                            catalog.type(function.values[as<ir::Conversion>(other).x].type).kind != TypeKind::Basic ||
                            catalog.type(other.type).kind != TypeKind::Unsafe;
         });
}

}  // namespace

void Constraints::constrain(Spot at) {
  const ir::Function& function = tree_.function(at.instance);
  const ir::Value& value = function.values[at.value];
  const NodeId result = tree_.node(at);
  const std::uint32_t width = shapes_.width(value.type);
  const auto in = [&](ir::ValueId id) { return operand(at, id); };
  const auto refer = [&](NodeId to, ObjectId object) { sets_.add(to, {Atom::Kind::Inside, object}); };

  switch (value.op) {
    case Op::Const:
      return constrain_constant(at);
    case Op::Global: {
      const ObjectId variable = heap_.global(global_of(value));
      const bool own = heap_[variable].kind == Kind::Global;
      if (own && shapes_.is_part(heap_[variable].type)) {
        return sets_.copy(result, heap_.cell(variable, 0, shapes_.lanes(heap_[variable].type)[0]));
      }
      return sets_.add(result, {own ? Atom::Kind::Inside : Atom::Kind::Outside, variable});
    }
    case Op::Function:
      sets_.add(result, {Atom::Kind::Function, as<ir::FunctionValue>(value).function});
      return sets_.add(result + 1, Atom{});
    case Op::Alloc: {
      const ObjectId variable = heap_.add_storage(catalog_.type(value.type).elem, at);
      heap_[variable].initialised = is_assigned_at_once(function, at.value);
      // Not a channel, which may be a context's: that does not escape with the variable.
      heap_[variable].fixed =
          catalog_.is_fixed_reference(tree_.site(at)) && catalog_.type(heap_[variable].type).kind == TypeKind::Pointer;
      return refer(result, variable);
    }
    case Op::MakeChan:
      return refer(result, heap_.add_primitive(Primitive::Channel, at, catalog_.type(value.type).elem));
    case Op::MakeSlice:
      refer(result, heap_.add_elements(catalog_.type(value.type).elem, at));
      return sets_.copy(result + 1, in(as<ir::MakeSlice>(value).length).node);
    case Op::MakeInterface:
    case Op::MakeClosure:
      return constrain_record(at);
    case Op::BinOp:
    case Op::UnOp:
      return constrain_arithmetic(at);
    case Op::ChangeInterface:
    case Op::ChangeType:
    case Op::SliceToArrayPointer:
      return sets_.copy(result, in(as<ir::Conversion>(value).x).node, width);
    case Op::Convert:
    case Op::MultiConvert:
      return constrain_conversion(at);
    case Op::Phi:
      for (const ir::ValueId edge : as<ir::Phi>(value).edges) {
        sets_.copy(result, in(edge).node, width);
      }
      return;
    case Op::Extract:
    case Op::Field: {
      const auto [base, field] = member_of(value);
      const Operand whole = in(base);
      return shapes_.is_part(whole.type) ? heap_.add_symbols({result, value.type}, at)
                                         : sets_.copy(result, whole.node + shapes_.offset(whole.type, field), width);
    }
    case Op::FieldAddr: {
      const Operand pointer = in(as<ir::FieldAccess>(value).base);
      if (shapes_.is_part(element_of(pointer))) {
        return heap_.add_symbols({result, value.type}, at);
      }
      const std::uint32_t offset = shapes_.offset(element_of(pointer), as<ir::FieldAccess>(value).field);
      if (shapes_.is_part(catalog_.type(value.type).elem)) {
        return heap_.load(result, pointer.node, offset, shapes_.lanes(element_of(pointer)).subspan(offset, 1), at);
      }
      return sets_.watch(pointer.node, [=, this](Atom atom) {
        if (atom.kind != Atom::Kind::Known) {
          atom.offset += atom.kind == Atom::Kind::Outside && atom.id == Sets::any_symbol ? 0 : offset;
          sets_.add(result, atom);
        }
      });
    }
    case Op::IndexAddr:
    case Op::Index: {
      const Operand whole = in(as<ir::IndexAccess>(value).base);
      if (value.op == Op::Index && catalog_.type(whole.type).kind != TypeKind::Array) {
        return heap_.add_symbols({result, value.type}, at);
      }
      const NodeId each = heap_.elements_of(whole.node, at);
      return value.op == Op::IndexAddr || shapes_.is_part(value.type)
                 ? sets_.copy(result, each)
                 : heap_.load(result, each, 0, shapes_.lanes(value.type), at);
    }
    case Op::Load:
      return constrain_load(at);
    case Op::Store:
      return constrain_store(at);
    case Op::Slice:
      return constrain_slice(at);
    case Op::TypeAssert:
      return constrain_assertion(at);
    case Op::Send: {
      const Operand channel = in(as<ir::Send>(value).channel);
      return heap_.store(channel.node, 0, {in(as<ir::Send>(value).value).node, element_of(channel)}, at);
    }
    case Op::Receive: {
      const Operand channel = in(as<ir::Receive>(value).channel);
      if (width > shapes_.width(element_of(channel))) {
        sets_.compare(result + width - 1, channel.node);
      }
      return heap_.load(result, channel.node, 0, shapes_.lanes(element_of(channel)), at);
    }
    case Op::Select:
      return constrain_select(at);
    case Op::MakeMap:
    case Op::MapUpdate:
    case Op::Lookup:
    case Op::Range:
    case Op::Next:
      return constrain_map(calls_, heap_, at);
    case Op::Panic:
      return heap_.lose(in(as<ir::Panic>(value).value), at);
    case Op::Return:
      for (NodeId to = tree_[at.instance].results; const ir::ValueId returned : as<ir::Return>(value).results) {
        sets_.copy(to, in(returned).node, shapes_.width(in(returned).type));
        to += shapes_.width(in(returned).type);
      }
      return;
    case Op::Builtin:
      return is_builtin(value, ir::BuiltinName::Close) ? calls_.add_instruction(at) : constrain_builtin(heap_, at);
    case Op::Call:
    case Op::Invoke:
      return calls_.add_instruction(at);
    default:
      return;
  }
}

void Constraints::constrain_constant(Spot at) {
  const auto constant = as<ir::Const>(tree_.value(at));
  const auto [result, type] = tree_.operand(at);
  if (constant.is_nil) {
    for (std::uint32_t lane = 0; lane < shapes_.width(type); ++lane) {
      sets_.add(result + lane, Atom{});
    }
  } else if (sets_.kind(result) == LaneKind::Flag) {
    sets_.add(result, {Atom::Kind::Known, constant.boolean() == true ? 1 : 0});
  } else if (sets_.kind(result) == LaneKind::Text) {
    const bool is_empty = constant.text == R"("")";
    sets_.add(result, {Atom::Kind::Known,
                       is_empty ? 0 : strings_.try_emplace(constant.text, strings_.size() + 1).first->second});
  } else {
    const auto number = sets_.kind(result) == LaneKind::Number ? constant.integer() : std::nullopt;
    sets_.add(result, number ? atom_of(*number) : Atom{Atom::Kind::Vague});
  }
}

// An interface or a closure: a tag, and a record of what it holds.
void Constraints::constrain_record(Spot at) {
  const ir::Function& function = tree_.function(at.instance);
  const ir::Value& value = function.values[at.value];
  const ir::TypeId boxed = boxed_in(function, value);
  const ir::FunctionId body = function_of(function, at.value);
  const ObjectId record = heap_.add_object(
      {.kind = body == ir::none ? Kind::Box : Kind::Captures, .type = boxed, .function = body, .made = at});
  std::uint32_t offset = 0;
  for (const ir::Use& use : uses_in(value)) {
    const Operand held = operand(at, use.value);
    for (std::uint32_t lane = 0; use.usage != ir::Usage::Called && lane < shapes_.width(held.type); ++lane) {
      sets_.copy(heap_.cell(record, offset++, shapes_.lanes(held.type)[lane]), held.node + lane);
    }
  }
  sets_.add(tree_.node(at), body == ir::none ? Atom{Atom::Kind::Type, boxed} : Atom{Atom::Kind::Function, body});
  sets_.add(tree_.node(at) + 1, {Atom::Kind::Inside, record});
}

void Constraints::constrain_arithmetic(Spot at) {
  const ir::Value& value = tree_.value(at);
  const NodeId result = tree_.node(at);
  const bool followed = sets_.kind(result) == LaneKind::Number && is_arithmetic(operator_of(value));
  for (const ir::ValueId id : value.uses()) {
    if (sets_.kind(result) == LaneKind::Flag) {
      const Operand compared = operand(at, id);
      sets_.add(result, Atom{});
      sets_.add(result, {Atom::Kind::Known, 1});
      if (shapes_.width(compared.type) > 0) {
        sets_.compare(result, compared.node);
      }
    } else if (followed) {
      sets_.derive(result, operand(at, id).node);
    }
  }
  const Flow& flow = catalog_.flow(tree_[at.instance].function);
  if (followed && flow.around(at.value).endless) {
    sets_.add(result, {Atom::Kind::Endless});
  } else if (!followed && sets_.kind(result) != LaneKind::Flag) {
    heap_.add_symbols({result, value.type}, at);
  }
}

void Constraints::constrain_conversion(Spot at) {
  const ir::Value& value = tree_.value(at);
  const Operand from = operand(at, as<ir::Conversion>(value).x);
  const LaneKind source = sets_.kind(from.node);
  const LaneKind target = sets_.kind(tree_.node(at));
  const bool narrow = scalar_of(catalog_.program(), value.type).bits <= 16;
  // atomic.Pointer keeps its value as an unsafe.Pointer, and gives it back with the type that it had.
  const bool atomic = source == LaneKind::Reference && target == LaneKind::Reference &&
                      catalog_.library(tree_.site(at).function).receiver == stdlib::Type::AtomicPointer;
  const bool pointers =
      catalog_.type(from.type).kind == TypeKind::Pointer && catalog_.type(value.type).kind == TypeKind::Pointer;
  if ((source == LaneKind::Number && target == LaneKind::Number && !narrow) || atomic || pointers) {
    sets_.copy(tree_.node(at), from.node);
    if (source == LaneKind::Number && catalog_.is_unsigned(value.type)) {
      sets_.watch(from.node, [this, to = tree_.node(at)](Atom atom) {
        if (atom.kind == Atom::Kind::Known && atom.id < 0) {
          sets_.add(to, {Atom::Kind::Vague});  // It wraps round.
        }
      });
    }
    return;
  }
  if (catalog_.type(value.type).kind != TypeKind::Unsafe || !is_only_numbered(catalog_, tree_.site(at))) {
    heap_.lose(from, at);
  }
  heap_.add_symbols({tree_.node(at), value.type}, at);
}

void Constraints::constrain_load(Spot at) {
  const Operand result = tree_.operand(at);
  const Spot address{at.instance, loaded_from(tree_.value(at))};
  const std::int32_t variable = global_of(tree_.value(address));
  if (variable != ir::none && catalog_.is_sentinel_error(variable) &&
      (heap_[heap_.global(variable)].kind == Kind::Symbol || catalog_.is_plain_error(variable))) {
    sets_.add(result.node, {Atom::Kind::Foreign});
    sets_.add(result.node + 1, heap_.sentinel(variable, at));
  } else if (variable != ir::none && catalog_.boxed_type(variable) != ir::none) {
    sets_.add(result.node, {Atom::Kind::Type, catalog_.boxed_type(variable)});
    sets_.add(result.node + 1, heap_.symbol(at, LaneKind::Payload));
  } else if (shapes_.is_part(result.type)) {
    sets_.copy(result.node, tree_.node(address));
  } else {
    heap_.load(result.node, tree_.node(address), 0, shapes_.lanes(result.type), at);
  }
}

void Constraints::constrain_store(Spot at) {
  const ir::Function& function = tree_.function(at.instance);
  const auto assignment = as<ir::Store>(function.values[at.value]);
  const Operand pointer = operand(at, assignment.address);
  const Operand stored{operand(at, assignment.value).node, element_of(pointer)};
  const std::span<const Lane> lanes = shapes_.lanes(stored.type);
  if (!shapes_.is_part(stored.type)) {
    heap_.store(pointer.node, 0, stored, at);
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
      heap_.load(part = sets_.add_node(LaneKind::Reference), pointer.node, lane, lanes.subspan(lane, 1), at);
    }
    heap_.add_late_check([=, this] {
      const auto sources = sets_.atoms(stored.node + lane);
      const bool in_use = std::ranges::any_of(sources, [&](Atom atom) {
        return shapes_.primitive(lanes[lane].type) == Primitive::None
                   ? atom.kind != Atom::Kind::Known
                   : atom.is_unknown() || (atom.kind == Atom::Kind::Inside &&
                                           (heap_[atom.id].used || heap_[atom.id].reach != Reach::Inside));
      });
      if (in_use || !fresh) {
        heap_.lose_lane(stored.node + lane, at);
        for (const Atom atom : std::vector(sets_.atoms(part).begin(), sets_.atoms(part).end())) {
          heap_.escape(atom, at, Reach::Lost);
        }
      }
    });
  }
}

void Constraints::constrain_slice(Spot at) {
  const ir::Function& function = tree_.function(at.instance);
  const ir::Value& value = function.values[at.value];
  const NodeId result = tree_.node(at);
  const auto slice = as<ir::Slice>(value);
  const Operand whole = operand(at, slice.base);
  if (sets_.kind(whole.node) == LaneKind::Text) {
    heap_.add_symbols({result, value.type}, at);
    return;
  }
  if (starts_at_zero(function, slice)) {
    sets_.copy(result, whole.node);
  } else {
    const ObjectId shifted = heap_.add_object({.kind = Kind::Elements, .made = at});
    sets_.add(result, {Atom::Kind::Inside, shifted});
    sets_.copy(heap_.cell(shifted, 0, {LaneKind::Reference}), heap_.elements_of(whole.node, at));
    sets_.derive(result + 1, operand(at, slice.low).node);
  }
  if (slice.high != ir::none) {
    sets_.copy(result + 1, operand(at, slice.high).node);
  } else if (const ir::Type& type = catalog_.type(whole.type); type.kind == TypeKind::Pointer) {
    sets_.add(result + 1, atom_of(catalog_.type(type.elem).length));
  } else {
    sets_.copy(result + 1, whole.node + 1);
  }
}

void Constraints::constrain_assertion(Spot at) {
  const ir::Value& value = tree_.value(at);
  const NodeId result = tree_.node(at);
  const NodeId from = operand(at, as<ir::TypeAssert>(value).x).node;
  const ir::TypeId asserted = as<ir::TypeAssert>(value).asserted;
  const std::uint32_t width = shapes_.width(asserted);
  if (catalog_.type(asserted).kind == TypeKind::Interface) {
    sets_.watch(from, [=, this](Atom tag) {
      if (tag.kind != Atom::Kind::Type || implements(catalog_.program(), tag.id, asserted)) {
        sets_.add(result, tag);
      }
    });
    sets_.copy(result + 1, from + 1);
  } else {
    heap_.unbox(result, from + 1, asserted, at);
  }
  if (catalog_.type(value.type).kind == TypeKind::Tuple) {
    sets_.compare(result + width, from);
    for (std::uint32_t lane = 0; lane < width; ++lane) {
      sets_.add(result + lane, Atom{});
    }
  }
}

// The result is the chosen index and a flag, then the value of each receive.
void Constraints::constrain_select(Spot at) {
  const auto select = as<ir::Select>(tree_.value(at));
  NodeId received = tree_.node(at) + 2;
  if (!select.blocks) {
    sets_.add(tree_.node(at), {Atom::Kind::Known, -1});
  }
  for (std::int32_t index = 0; const ir::SelectCase& each : select.cases) {
    const Operand channel = operand(at, each.channel);
    const ir::TypeId message = element_of(channel);
    sets_.add(tree_.node(at), {Atom::Kind::Known, index++});
    if (each.sends) {
      heap_.store(channel.node, 0, {operand(at, each.value).node, message}, at);
    } else {
      sets_.compare(tree_.node(at) + 1, channel.node);
      heap_.load(received, channel.node, 0, shapes_.lanes(message), at);
      received += shapes_.width(message);
    }
  }
}

}  // namespace chanwatch::fragments
