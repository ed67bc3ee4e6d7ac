#include "static/fragments/sources.hpp"
#include "static/fragments/translator.hpp"

namespace chanwatch::fragments {

using checker::Op;

// A program that recovers expects panics, so there the commonest causes are followed.
void Translator::write_hazard(Spot at) {
  const ir::Value& value = function().values[at.value];
  if (!panics_matter()) {
    return;
  }
  const auto in = [&](std::size_t index) { return scope_.operand(at, index); };
  const bool checked = catalog_.is_checked(scope_.instances()[at.instance].function);
  std::optional<Value> safe;
  if (checked && value.op == ir::Op::BinOp && (value.texts[0] == "/" || value.texts[0] == "%") &&
      checks_its_operands(catalog_, scope_.site(at))) {
    safe = use(in(1).node);
  } else if (precision_.any_panic && can_panic(at)) {
    safe = Value::unknown();
  } else if (!checked) {
    return;
  } else if (value.op == ir::Op::IndexAddr && catalog_.type(in(0).type).kind == ir::TypeKind::Slice &&
             flow().around(at.value).endless && is_followed(in(0).node + 1)) {
    safe = out().compute(Op::Less, {use(in(1).node), use(in(0).node + 1)});
  } else if (const Call* call = scope_.call_at(at); call != nullptr && call->mode == ir::CallMode::Call) {
    const bool may_panic = std::ranges::any_of(call->targets, [&](const Target& target) {
      return target.kind == Target::Kind::Outside &&
             (target.function == ir::none ? value.op == ir::Op::Call : catalog_.panics(target.function));
    });
    safe = may_panic ? std::optional(Value::unknown()) : std::nullopt;
  }
  if (safe) {
    out().when(*safe, [] {}, [&] { start_panic(at); });
  }
}

bool Translator::can_panic(Spot at) const {
  const ir::Value& value = function().values[at.value];
  const auto may_be_nil = [&](std::size_t operand) {
    const ir::Op source = function().values[value.operands[operand]].op;
    return source != ir::Op::Global && source != ir::Op::FieldAddr && source != ir::Op::IndexAddr &&
           source != ir::Op::Capture &&
           any_atom(scope_.operand(at, operand).node, [](Atom atom) { return atom.kind != Atom::Kind::Inside; });
  };
  if (checks_its_operands(catalog_, scope_.site(at))) {
    return true;
  }
  if (value.op == ir::Op::Load || value.op == ir::Op::Store || value.op == ir::Op::FieldAddr ||
      value.op == ir::Op::MapUpdate) {
    return may_be_nil(0);
  }
  if ((value.op != ir::Op::Call && value.op != ir::Op::Invoke) || !is_call(value, ir::CallMode::Call)) {
    return false;
  }
  const Call& call = *scope_.call_at(at);
  const auto target_can = [&](const Target& target) {
    if (target.kind == Target::Kind::Outside) {
      return !never_panics(catalog_.library(target.function));
    }
    if (target.intrinsic == Intrinsic::NewTicker) {
      return integer_constant(function().values[value.operands.back()]).value_or(0) <= 0;
    }
    if (target.intrinsic >= Intrinsic::WithCancel && target.intrinsic <= Intrinsic::WithValue) {
      return any_atom(target.arguments[0].node, [](Atom parent) { return parent.kind != Atom::Kind::Context; });
    }
    const bool has_receiver = target.intrinsic >= Intrinsic::Lock && target.intrinsic <= Intrinsic::ResetTimer;
    const bool prints_to = catalog_.library(target.function).is(stdlib::Operation::Fprint);
    return prints_to || (has_receiver && value.op == ir::Op::Call && value.operands.size() > 1 && may_be_nil(1));
  };
  return std::ranges::any_of(call.targets, target_can) ||
         any_atom(call.callee, [](Atom tag) { return tag.kind == Atom::Kind::Known; });
}

// Whether a panic here would be recovered by an instance that has something to do with primitives.
bool Translator::panics_matter() const {
  InstanceId id = frame_->instance;
  if (!scope_.instances()[id].unwinds) {
    return false;
  }
  while (!scope_.instances()[id].catches) {
    id = scope_.instances()[id].caller.instance;
  }
  return progress_[id].active;
}

// The step with one way on lets a finding say where its run panics.
void Translator::start_panic(Spot at) {
  const Writer::Label on = out().label();
  checker::Step& mark = out().add(Op::Choose);
  mark.next = {on};
  mark.note = "panic";
  out().place(on);
  write_panic(at);
}

void Translator::write_panic(Spot at) {
  const Instance& self = scope_.instances()[frame_->instance];
  const bool is_deferred = !self.catches && self.mode == ir::CallMode::Defer;
  const InstanceId catcher = is_deferred ? self.caller.instance : frame_->instance;
  if (self.dies) {
    out().add(Op::RunDefers);
    out().add(Op::Exit);
    return;
  }
  if (scope_.instances()[catcher].catches) {
    const auto raise_it = [&] {
      out().add(Op::Store,
                {Value::shared(), shared_slot("panic " + std::to_string(catcher)), Value::constant(foreign_tag)});
    };
    const bool hides_nil = catalog_.program().nil_panics && function().values[at.value].op == ir::Op::Panic;
    hides_nil ? out().when(use(scope_.operand(at, 0).node), raise_it) : raise_it();
  } else if (is_deferred) {
    out().give_up("a deferred call may panic, and a caller recovers");
  } else {
    raise(progress_[frame_->instance].throws);
  }
  write_return(nullptr, at, true);
}

}  // namespace chanwatch::fragments
