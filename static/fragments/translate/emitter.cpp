#include "static/fragments/translate/emitter.hpp"

#include <fmt/core.h>

#include "static/fragments/counters/machine.hpp"

namespace chanwatch::fragments {

using checker::Op;

void Emitter::set_origin(Spot at, Origin::Role role) {
  const auto [known, added] = pass.tags.try_emplace({at, role}, pass.translation.origins.size());
  if (added) {
    pass.translation.origins.push_back(known->first);
  }
  pass.at = at;
  position = {.line = at.value == ir::none ? 0 : catalog.value(scope.site(at)).line, .tag = known->second};
}

// A procedure that stands for part of this instance.
checker::ProcedureId Emitter::write_procedure(const std::string& name, const std::vector<NodeId>& parameters,
                                              const std::function<void(Emitter&)>& body) {
  Emitter inner(pass, instance);
  inner.position = position;
  inner.take_parameters(parameters);
  body(inner);
  pass.translation.system.procedures.push_back(inner.finish(name));
  return pass.translation.system.procedures.size() - 1;
}

void Emitter::take_parameters(const std::vector<NodeId>& parameters) {
  for (const NodeId lane : parameters) {
    locals_[lane] = parameter();
  }
}

// With no statement, the results are unknown. An instance that throws has one more result, which says whether it did.
void Emitter::write_return(const ir::Value* statement, bool panicking) {
  std::vector<Value> results;
  NodeId result = scope.instances()[instance].results;
  const std::vector<ir::TypeId>& types = catalog.type(function.signature).results;
  for (std::size_t index = 0; index < types.size(); ++index) {
    for (std::uint32_t lane = 0; lane < shapes.width(types[index]); ++lane) {
      if (wants(result++)) {
        results.push_back(statement == nullptr ? Value::unknown()
                                               : use(node(as<ir::Return>(*statement).results[index]) + lane));
      }
    }
  }
  if (demand.throws(instance)) {
    results.push_back(number(panicking ? 1 : 0));
  }
  add(Op::Return, std::move(results));
}

checker::Local Emitter::local_of(NodeId lane) {
  const auto [known, added] = locals_.try_emplace(lane);
  if (added) {
    known->second = local();
  }
  return known->second;
}

Value Emitter::slot_of(const std::vector<NodeId>& cells) {
  const std::int32_t slot = pass.history.slots.slot_of(cells, demand);
  if (slot < 0) {
    give_up("one pointer may refer to either of two fields of a struct");
  }
  return number(std::max(slot, 0));
}

std::optional<Value> Emitter::constant(NodeId lane) {
  const std::span<const Atom> atoms = sets.atoms(lane);
  if (atoms.empty()) {
    return Value::nil();
  }
  if (std::ranges::all_of(atoms, [&](Atom atom) {
        return scope.inside(atom) != nullptr && scope.inside(atom)->kind == Object::Kind::Global;
      })) {
    return Value::shared();
  }
  if (atoms.size() > 1) {
    return {};
  }
  const Atom only = atoms.front();
  if (only.kind == Atom::Kind::Known) {
    const auto scaled = pass.precision.scaled.find(only.id);
    return number(scaled == pass.precision.scaled.end() || sets.kind(lane) == LaneKind::Text ? only.id
                                                                                             : scaled->second);
  }
  if (only.kind == Atom::Kind::Outside && pass.assumptions.counts.contains(only.id)) {
    return count_value(only.id);
  }
  return only.kind >= Atom::Kind::Function ? std::optional(tag_value(only)) : std::nullopt;
}

Value Emitter::tag_value(Atom tag) {
  switch (tag.kind) {
    case Atom::Kind::Foreign:
      return number(foreign_tag);
    case Atom::Kind::Context:
    case Atom::Kind::Cancel:
      return number(foreign_tag + 1);
    default:
      // Numbered as they are met, so that an edit elsewhere leaves the system as it was.
      return number(
          pass.history.tag_values.try_emplace(tag, foreign_tag + 2 + pass.history.tag_values.size()).first->second);
  }
}

Value Emitter::count_value(ObjectId count) const {
  const auto found = std::ranges::find(pass.assumptions.parameters, count);
  return found == pass.assumptions.parameters.end() ? number(pass.assumptions.counts.at(count))
                                                    : counters::parameter(found - pass.assumptions.parameters.begin());
}

bool Emitter::is_followed(NodeId lane) const {
  // Even from outside these take one of two values, so that two tests of the same one agree.
  if (sets.kind(lane) == LaneKind::Flag || sets.kind(lane) == LaneKind::Tag) {
    return true;
  }
  return sets.atoms(lane).empty() || sets.any(lane, [&](Atom atom) {
    return atom.kind == Atom::Kind::Known || atom.kind == Atom::Kind::Computed || scope.inside(atom) != nullptr ||
           (atom.kind == Atom::Kind::Outside && pass.assumptions.counts.contains(atom.id));
  });
}

// Whether a number is sure to be unknown, so that what it is compared with need not be followed either.
bool Emitter::is_surely_unknown(ir::ValueId id) const {
  const ir::Value& value = function.values[id];
  return !is_followed(node(id)) ||
         ((value.op == ir::Op::BinOp || value.op == ir::Op::Convert) && sets.kind(node(id)) == LaneKind::Number &&
          std::ranges::any_of(value.uses(), [&](ir::ValueId used) { return is_surely_unknown(used); }));
}

bool Emitter::is_erased(NodeId lane, bool sent) const {
  return sets.kind(lane) != LaneKind::Flag && sets.any(lane, [&](Atom atom) {
    return (pass.precision.coarse && atom.kind == Atom::Kind::Computed) || (sent && atom.kind == Atom::Kind::Endless);
  });
}

Value Emitter::use(NodeId lane) {
  if (const auto known = constant(lane)) {
    return *known;
  }
  if (!is_followed(lane)) {
    return Value::unknown();
  }
  demand.want(lane);
  return Value::local(local_of(lane));
}

std::vector<Value> Emitter::use_all(const std::vector<NodeId>& lanes) {
  std::vector<Value> values;
  std::ranges::transform(lanes, std::back_inserter(values), [&](NodeId lane) { return use(lane); });
  return values;
}

void Emitter::assign(NodeId to, Value from) {
  if (wants(to)) {
    move(local_of(to), from);
  }
}

void Emitter::copy(NodeId to, NodeId from, std::uint32_t width) {
  for (const NodeId lane : demand.wanted_among(to, width)) {
    assign(lane, use(from + lane - to));
  }
}

void Emitter::from_outside(NodeId first, std::uint32_t width) {
  for (const NodeId lane : demand.wanted_among(first, width)) {
    std::vector<Atom> unknown;
    std::ranges::copy_if(sets.atoms(lane), std::back_inserter(unknown), &Atom::is_unknown);
    const bool named = unknown.size() == 1 && unknown[0].kind == Atom::Kind::Outside;
    if (sets.kind(lane) == LaneKind::Flag || sets.kind(lane) == LaneKind::Tag) {
      assign(lane, choose_flag(named ? std::optional(OutsideTest{unknown[0], '?', {}}) : std::nullopt));
    } else {
      const auto count = pass.assumptions.counts.find(named ? unknown[0].id : ir::none);
      assign(lane, count == pass.assumptions.counts.end() ? Value::unknown() : count_value(count->first));
    }
  }
}

// A free choice of 0 or 1. A test that is made in two places gets one answer, if its subject cannot change.
Value Emitter::choose_flag(std::optional<OutsideTest> test) {
  const checker::Local answer = local();
  choose({[&] { move(answer, number(0)); }, [&] { move(answer, number(1)); }});
  if (!test || std::get<0>(*test).id == Sets::any_symbol) {
    return Value::local(answer);
  }
  const auto [subject, how, other] = *test;
  std::set<Spot>& places = pass.history.tests[*test];
  demand.note_change(places.insert(pass.at).second && places.size() == 2);
  const bool steady =
      scope.objects()[subject.id].steady && (other.kind != Atom::Kind::Outside || scope.objects()[other.id].steady);
  pass.translation.retests |= places.size() > 1 && !steady;
  if (places.size() == 1 || (!steady && !pass.assumptions.steady)) {
    return Value::local(answer);
  }
  const Value slot =
      shared_slot(fmt::format("answer {} {} {} {}", subject.id, int{how}, static_cast<int>(other.kind), other.id));
  const Value first = compute(Op::Add, {Value::local(answer), number(1)});
  add(Op::CompareAndSwap, {Value::shared(), slot, number(0), first});
  return compute(Op::Subtract, {compute(Op::Load, {Value::shared(), slot}), number(1)});
}

void Emitter::make_definite(NodeId flag) {
  if (wants(flag) && sets.kind(flag) == LaneKind::Flag) {
    when(Value::local(local_of(flag)), [&] { assign(flag, number(1)); }, [&] { assign(flag, number(0)); });
  }
}

}  // namespace chanwatch::fragments
