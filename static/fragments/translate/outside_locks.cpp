#include "static/fragments/translate/outside_locks.hpp"

#include <fmt/core.h>

#include "static/fragments/facts/patterns.hpp"

namespace chanwatch::fragments {
namespace {

using checker::Op;

bool is_element(const Scope& scope, ObjectId id) {
  for (; id != ir::none; id = scope.objects()[id].parent) {
    if (scope.objects()[id].kind == Object::Kind::Elements) {
      return true;
    }
  }
  return false;
}

// What a value has beside its operands, if those decide it.
std::optional<std::string> detail_of(const ir::Value& value) {
  switch (value.op) {
    case ir::Op::Const:
      return fmt::format("0 {}", as<ir::Const>(value).text);
    case ir::Op::Global:
      return fmt::format("{} ", global_of(value));
    case ir::Op::Field:
    case ir::Op::FieldAddr:
    case ir::Op::Extract:
      return fmt::format("{} ", member_of(value).second);
    case ir::Op::BinOp:
      return fmt::format("0 {}", spelling(operator_of(value)));
    default:
      const bool is_pure = ir::IndexAccess::views(value.op) || value.op == ir::Op::Convert ||
                           value.op == ir::Op::Load || is_builtin(value, ir::BuiltinName::Len);
      return is_pure ? std::optional<std::string>("0 ") : std::nullopt;
  }
}

// Two values with the same text were chosen in the same way. A number that is read twice may differ.
std::string expression_of(const Scope& scope, Spot at) {
  const Catalog& catalog = scope.catalog();
  const Site site = scope.site(at);
  const ir::Value& value = catalog.value(site);
  const Spot caller = scope.instances()[at.instance].caller;
  if (value.op == ir::Op::Param && caller.instance != ir::none) {
    const Site call = scope.site(caller);
    if (catalog.callee(call) == site.function) {
      return expression_of(scope, {caller.instance, as<ir::Call>(catalog.value(call)).arguments[at.value]});
    }
  }
  if (value.op == ir::Op::Alloc || value.op == ir::Op::Capture) {
    const Site variable = catalog.variable_of(site);
    return fmt::format("variable {} {}", variable.function, variable.value);
  }
  const auto is_steady = [&] {
    const LaneKind kind =
        catalog.shapes().width(value.type) == 0 ? LaneKind::Untracked : scope.sets().kind(scope.node(at));
    return kind == LaneKind::Reference || catalog.is_assigned_once({site.function, loaded_from(value)}) ||
           catalog.is_constant(catalog.field_of(catalog.function(site.function), at.value));
  };
  const std::optional<std::string> detail = detail_of(value);
  if (!detail || (value.op == ir::Op::Load && !is_steady())) {
    return fmt::format("value {} {}", at.instance, at.value);
  }
  std::string text = fmt::format("({} {}", static_cast<int>(value.op), *detail);
  for (const ir::ValueId operand : value.uses()) {
    text += operand == ir::none ? "" : " " + expression_of(scope, {at.instance, operand});
  }
  return text + ")";
}

}  // namespace

// Two operations are on the same lock if their receivers may hold the same things, and where that leaves a choice,
// as between the elements of a slice, are written alike.
Value OutsideLocks::find(Emitter& out, const Target& target, ir::ValueId receiver) {
  std::set<Atom> identity(out.sets.atoms(target.object).begin(), out.sets.atoms(target.object).end());
  identity.erase(Atom{});
  std::string name = "lock";
  bool stands_for_several = false;
  for (const Atom atom : identity) {
    const Object& object = out.scope.objects()[atom.id];
    out.pass.translation.vague_locks |= identity.size() > 1 || object.many || atom.kind == Atom::Kind::Inside;
    stands_for_several |= identity.size() > 1 || object.many || is_element(out.scope, atom.id);
    out.pass.translation.shifting_locks |= is_rewritten(out.scope, atom.id);
    name += out.pass.precision.one_lock ? "" : fmt::format(" {}+{}", atom.id, atom.offset);
  }
  if (stands_for_several && !out.pass.precision.one_lock) {
    name += expression_of(out.scope, {out.instance, receiver});
  }
  out.demand.note_change(names_.insert(name).second);
  out.demand.note_change(target.intrinsic == Intrinsic::RLock && !std::exchange(has_readers_, true));
  return out.compute(Op::Load, {Value::shared(), out.shared_slot(name)});
}

void OutsideLocks::write_creation(Emitter& out) const {
  for (const std::string& lock : names_) {
    out.set_origin({0, ir::none}, Origin::Role::Environment);
    const Value slot = out.shared_slot(lock);
    const Value made = out.compute(Op::NewMutex);
    out.add(Op::Store, {Value::shared(), slot, made});
    if (out.pass.precision.held) {
      out.add(*out.pass.precision.held, {made});
    }
    // A writer that arrives between two read locks keeps the second one out.
    if (has_readers_) {
      const checker::ProcedureId writer = out.write_procedure("(a writer)", {}, [&](Emitter& inner) {
        const Value mutex = inner.compute(Op::Load, {Value::shared(), slot});
        inner.add(Op::Lock, {mutex}).may_rest = true;
        inner.add(Op::Unlock, {mutex});
      });
      out.add(Op::Spawn).callee = writer;
    }
  }
}

// The caller is stuck here if the root kept a lock. The close of nil marks that some run gave them all back.
void OutsideLocks::write_final_check(Emitter& out) const {
  if (!out.pass.precision.lock) {
    return;
  }
  out.set_origin({0, ir::none}, Origin::Role::Environment);
  for (const std::string& lock : names_) {
    const Value mutex = out.compute(Op::Load, {Value::shared(), out.shared_slot(lock)});
    if (out.pass.precision.held) {
      out.add(out.pass.precision.held == Op::Lock ? Op::Unlock : Op::RUnlock, {mutex});
    }
    out.add(Op::Lock, {mutex});
  }
  out.add(Op::Close, {Value::nil()});
}

}  // namespace chanwatch::fragments
