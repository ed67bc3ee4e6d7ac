#include "static/fragments/facts/sources.hpp"
#include "static/fragments/translate/instructions.hpp"

namespace chanwatch::fragments {
namespace {

using checker::Op;

bool can_panic(const Emitter& out, Spot at) {
  const ir::Value& value = out.value(at.value);
  const auto may_be_nil = [&](ir::ValueId pointer) {
    const ir::Op source = out.value(pointer).op;
    return source != ir::Op::Global && source != ir::Op::FieldAddr && source != ir::Op::IndexAddr &&
           source != ir::Op::Capture &&
           out.sets.any(out.node(pointer), [](Atom atom) { return atom.kind != Atom::Kind::Inside; });
  };
  if (checks_its_operands(out.catalog, out.scope.site(at))) {
    return true;
  }
  if (dereferenced_by(value) != ir::none) {
    return may_be_nil(dereferenced_by(value));
  }
  if (value.op == ir::Op::Builtin || !is_call(value, ir::CallMode::Call)) {
    return false;
  }
  const Call& call = *out.scope.call_at(at);
  const std::span<const ir::ValueId> arguments = as<ir::AnyCall>(value).arguments;
  const auto target_can = [&](const Target& target) {
    if (target.kind == Target::Kind::Outside) {
      return !out.catalog.never_panics(target.function);
    }
    if (target.intrinsic == Intrinsic::NewTicker) {
      return integer_constant(out.value(arguments.back())).value_or(0) <= 0;
    }
    if (target.intrinsic >= Intrinsic::WithCancel && target.intrinsic <= Intrinsic::WithValue) {
      return out.sets.any(target.arguments[0].node, [](Atom parent) { return parent.kind != Atom::Kind::Context; });
    }
    const bool has_receiver = target.intrinsic >= Intrinsic::Lock && target.intrinsic <= Intrinsic::ResetTimer;
    const bool prints_to = out.catalog.library(target.function).is(stdlib::Operation::Fprint);
    return prints_to || (has_receiver && value.op == ir::Op::Call && !arguments.empty() && may_be_nil(arguments[0]));
  };
  return std::ranges::any_of(call.targets, target_can) || out.sets.has(call.callee, Atom::Kind::Known);
}

}  // namespace

// A program that recovers expects panics, so there the commonest causes are followed.
void write_possible_panic(Emitter& out, Spot at) {
  const ir::Value& value = out.value(at.value);
  if (!panics_matter(out)) {
    return;
  }
  const auto binary = as_if<ir::BinOp>(value);
  const auto access = value.op == ir::Op::IndexAddr ? as_if<ir::IndexAccess>(value) : std::nullopt;
  const bool checked = out.catalog.is_checked(out.scope.instances()[at.instance].function);
  std::optional<Value> safe;
  if (checked && binary && (binary->op == ir::Operator::Divide || binary->op == ir::Operator::Remainder) &&
      checks_its_operands(out.catalog, out.scope.site(at))) {
    safe = out.use(out.node(binary->y));
  } else if (out.pass.precision.any_panic && can_panic(out, at)) {
    safe = Value::unknown();
  } else if (!checked) {
    return;
  } else if (access && out.type(out.operand(access->base).type).kind == ir::TypeKind::Slice &&
             out.flow.around(at.value).endless && out.is_followed(out.node(access->base) + 1)) {
    safe = out.compute(Op::Less, {out.use(out.node(access->index)), out.use(out.node(access->base) + 1)});
  } else if (const Call* call = out.scope.call_at(at); call != nullptr && call->mode == ir::CallMode::Call) {
    const bool may_panic = std::ranges::any_of(call->targets, [&](const Target& target) {
      return target.kind == Target::Kind::Outside &&
             (target.function == ir::none ? value.op == ir::Op::Call : out.catalog.panics(target.function));
    });
    safe = may_panic ? std::optional(Value::unknown()) : std::nullopt;
  }
  if (safe) {
    out.unless(*safe, [&] { start_panic(out, at); });
  }
}

bool panics_matter(const Emitter& out) {
  InstanceId id = out.instance;
  if (!out.scope.instances()[id].unwinds) {
    return false;
  }
  while (!out.scope.instances()[id].catches) {
    id = out.scope.instances()[id].caller.instance;
  }
  return out.demand.is_active(id);
}

// The step with one way on lets a finding say where its run panics.
void start_panic(Emitter& out, Spot at) {
  const Writer::Label on = out.label();
  checker::Step& mark = out.add(Op::Choose);
  mark.next = {on};
  mark.note = "panic";
  out.place(on);
  write_panic(out, at);
}

void write_panic(Emitter& out, Spot at) {
  const Instance& self = out.scope.instances()[out.instance];
  const bool is_deferred = !self.catches && self.mode == ir::CallMode::Defer;
  const InstanceId catcher = is_deferred ? self.caller.instance : out.instance;
  if (self.dies) {
    out.add(Op::RunDefers);
    out.add(Op::Exit);
    return;
  }
  if (out.scope.instances()[catcher].catches) {
    const auto raise_it = [&] {
      out.add(Op::Store, {Value::shared(), out.shared_slot("panic " + std::to_string(catcher)), number(foreign_tag)});
    };
    const auto statement = as_if<ir::Panic>(out.value(at.value));
    statement&& out.catalog.program().nil_panics ? out.when(out.use(out.node(statement->value)), raise_it) : raise_it();
  } else if (is_deferred) {
    out.give_up("a deferred call may panic, and a caller recovers");
  } else {
    out.demand.note_throws(out.instance);
  }
  out.write_return(nullptr, true);
}

}  // namespace chanwatch::fragments
