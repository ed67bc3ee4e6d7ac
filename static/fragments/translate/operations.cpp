#include "static/fragments/translate/operations.hpp"

#include "static/fragments/facts/lock_uses.hpp"
#include "static/fragments/translate/channels.hpp"
#include "static/fragments/translate/counted_loops.hpp"
#include "static/fragments/translate/dispatch.hpp"
#include "static/fragments/translate/expressions.hpp"
#include "static/fragments/translate/memory.hpp"
#include "static/fragments/translate/outside_locks.hpp"
#include "static/fragments/translate/panics.hpp"

namespace chanwatch::fragments {
namespace {

using checker::Op;
using ir::CallMode;

Op op_of(Intrinsic intrinsic) {
  static const absl::flat_hash_map<Intrinsic, Op> operations{
      {Intrinsic::Lock, Op::Lock},
      {Intrinsic::Unlock, Op::Unlock},
      {Intrinsic::RLock, Op::RLock},
      {Intrinsic::RUnlock, Op::RUnlock},
      {Intrinsic::TryLock, Op::TryLock},
      {Intrinsic::TryRLock, Op::TryRLock},
      {Intrinsic::GroupWait, Op::WaitGroupWait},
      {Intrinsic::Close, Op::Close},
      {Intrinsic::Signal, Op::Signal},
      {Intrinsic::Broadcast, Op::Broadcast},
      {Intrinsic::StopTimer, Op::StopTimer},
      {Intrinsic::ResetTimer, Op::ResetTimer},
  };
  return operations.at(intrinsic);
}

// A Once is a lock around its call.
void write_outside_lock(Emitter& out, const Call& call, const Target& target, Value mutex) {
  if (target.intrinsic == Intrinsic::OnceDo) {
    out.add(Op::Lock, {mutex});
    out.choose({[] {}, [&] { write_call(out, out.scope.calls()[target.nested]); }});
    out.add(Op::Unlock, {mutex});
  } else if (out.shapes.width(call.result.type) > 0) {
    out.add(op_of(target.intrinsic), {mutex}, {out.local_of(call.result.node)});
  } else {
    out.add(op_of(target.intrinsic), {mutex});
  }
}

void write_timer(Emitter& out, const Call& call, const Target& target) {
  const NodeId result = call.result.node;
  const bool returned = call.result.type != ir::none && out.wants(result);
  const Call* nested = target.nested == ir::none ? nullptr : &out.scope.calls()[target.nested];
  const bool own = out.scope.inside(out.sets.atoms(target.object).front()) != nullptr;
  if (nested != nullptr && own && !out.demand.acts(*nested)) {
    write_call(out, *nested);
  }
  const bool calls = nested != nullptr && own && out.demand.acts(*nested);
  if (!returned && !calls) {
    return;
  }
  const bool periodic = target.intrinsic == Intrinsic::NewTicker || target.intrinsic == Intrinsic::Tick;
  const Value timer = own ? out.compute(Op::NewTimer, {number(periodic ? 1 : 0)}) : Value::unknown();
  if (calls) {
    std::vector<NodeId> inputs = inputs_of(out, *nested);
    std::vector<Value> arguments = out.use_all(inputs);
    inputs.push_back(target.object);
    arguments.push_back(timer);
    const checker::ProcedureId waiter = out.write_procedure("time.AfterFunc", inputs, [&](Emitter& inner) {
      const Writer::Label wait = inner.label();
      inner.place(wait);
      inner.add(Op::Receive, {Value::local(inner.local_of(target.object))}).may_rest = true;
      write_call(inner, *nested);
      if (out.scope.objects()[out.sets.atoms(target.object).front().id].used) {
        inner.jump(wait);
      }
    });
    out.add(Op::Spawn, std::move(arguments)).callee = waiter;
  }
  if (returned) {
    const ObjectId made = std::ranges::find(out.sets.atoms(result), Atom::Kind::Inside, &Atom::kind)->id;
    out.assign(result,
               out.scope.objects()[made].kind == Object::Kind::Primitive
                   ? timer
                   : make_object(out, made, [&](std::uint32_t offset) { return offset == 0 ? timer : Value::nil(); }));
    if (out.sets.has(result, Atom::Kind::Known)) {
      out.set_origin(call.at, Origin::Role::Doubt);
      out.when(out.compute(Op::LessEqual, {out.use(target.arguments[0].node), number(0)}),
               [&] { out.assign(result, Value::nil()); });
      out.set_origin(call.at);
    }
  }
}

void write_context(Emitter& out, const Call& call, const Target& target) {
  using enum Intrinsic;
  const NodeId result = call.result.node;
  const std::uint32_t width = out.shapes.width(call.result.type);
  const auto context = [&] {
    return out.is_followed(target.object)
               ? out.use((target.function == ir::none ? call.callee : target.arguments[0].node) + 1)
               : Value::unknown();
  };
  if (target.intrinsic == Cancel) {
    if (out.sets.any(target.object,
                     [&](Atom atom) { return out.scope.inside(atom) != nullptr && out.demand.is_watched(atom.id); })) {
      out.add(Op::Cancel, {context()});
    }
    return;
  }
  if (width == 0) {
    return;
  }
  if (target.intrinsic == WithCancel || target.intrinsic == WithDeadline) {
    const Atom made = out.sets.atoms(result + 1).front();
    const Object* own = out.scope.inside(made);
    if (own == nullptr || !(out.wants(result + 1) || out.wants(result + 3))) {
      out.from_outside(result, width);
      return;
    }
    out.demand.watch(target.object);
    const Value child = out.compute(Op::NewContext, {context(), number(target.intrinsic == WithDeadline ? 1 : 0)});
    out.assign(result + 1, child);
    out.assign(result + 3, child);
  } else if (target.intrinsic == ContextErr && out.wants(result)) {
    out.demand.watch(target.object);
    out.when(
        out.compute(Op::Cancelled, {context()}), [&] { out.assign(result, number(foreign_tag)); },
        [&] { out.assign(result, Value::nil()); });
  } else if (const NodeId channel = target.intrinsic == ContextDone ? result : result + 1;
             target.intrinsic != ContextErr && out.wants(channel)) {
    if (target.intrinsic == ContextDone) {
      out.demand.watch(target.object);
    }
    out.assign(channel, context());
  }
}

void write_atomic(Emitter& out, const Call& call, const Target& target) {
  using enum Intrinsic;
  const NodeId pointer = target.arguments[0].node;
  const NodeId result = call.result.node;
  const bool reads = out.shapes.width(call.result.type) > 0 && out.wants(result);
  const std::vector<NodeId> cells = out.scope.cells_at(pointer, 0);
  if (target.intrinsic == AtomicLoad) {
    if (reads) {
      write_load(out, result, pointer, 0);
    }
  } else if (cells.empty() || out.is_erased(cells.front(), false)) {
    out.set_origin(call.at, cells.empty() ? Origin::Role::Source : Origin::Role::Doubt);
    out.from_outside(result, out.shapes.width(call.result.type));
  } else if (reads || out.demand.any_wanted(cells)) {
    std::vector<Value> operands{out.use(pointer), out.slot_of(cells)};
    for (const Operand argument : std::span(target.arguments).subspan(1)) {
      operands.push_back(out.use(argument.node));
    }
    const Op op = target.intrinsic == AtomicStore  ? Op::Store
                  : target.intrinsic == AtomicAdd  ? Op::FetchAdd
                  : target.intrinsic == AtomicSwap ? Op::Swap
                                                   : Op::CompareAndSwap;
    out.add(op, std::move(operands), reads ? std::vector{out.local_of(result)} : std::vector<checker::Local>());
  }
}

}  // namespace

void write_intrinsic(Emitter& out, const Call& call, const Target& target) {
  using enum Intrinsic;
  const Intrinsic intrinsic = target.intrinsic;
  const NodeId result = call.result.node;
  const std::uint32_t result_width = out.shapes.width(call.result.type);
  const auto offset_of = [&](std::string_view field) {
    const ir::TypeId whole = out.catalog.type(target.arguments[0].type).elem;
    return out.shapes.offset(whole, field_named(out.catalog.type(whole), field));
  };
  if (out.pass.precision.lock && acts_on_lock(intrinsic)) {
    if (const LockUse lock = lock_use_at(out.catalog, out.scope.site(call.at));
        lock.intrinsic == intrinsic && lock.field == out.pass.precision.lock) {
      write_outside_lock(out, call, target, out.pass.locks.find(out, target, lock.lock));
      return;
    }
  }
  if (intrinsic >= NewTimer && intrinsic <= AfterFunc) {
    write_timer(out, call, target);
  } else if (intrinsic >= Background && intrinsic <= Cancel) {
    write_context(out, call, target);
  } else if (intrinsic >= AtomicLoad && intrinsic <= AtomicCompareAndSwap) {
    write_atomic(out, call, target);
  } else if (intrinsic == Panics && call.mode == CallMode::Call && panics_matter(out)) {
    start_panic(out, call.at);
  } else if (intrinsic >= Goexit) {
    if (out.demand.is_active(call.at.instance) || intrinsic == Goexit) {
      out.add(intrinsic == Goexit ? Op::Goexit : Op::Exit);
    }
  } else if (intrinsic == Prints) {
    for (const CallId printed : target.printed) {
      write_call(out, out.scope.calls()[printed]);
    }
    out.from_outside(result, result_width);
  } else if (intrinsic == ErrorsIs) {
    if (result_width > 0 && out.wants(result)) {
      out.assign(result, compare_interfaces(out, target.arguments[0].node, target.arguments[1].node));
    }
  } else if (intrinsic == OnceDo) {
    const Call& nested = out.scope.calls()[target.nested];
    if (matters(out, target.object, true) || out.demand.acts(nested)) {
      out.when(out.compute(Op::OnceBegin, {out.use(target.object)}), [&] {
        write_call(out, nested);
        out.add(Op::OnceEnd, {out.use(target.object)});
      });
    } else {
      write_call(out, nested);
    }
  } else if (intrinsic > Close ||
             !matters(out, target.object, intrinsic != StopTimer && intrinsic != ResetTimer && intrinsic != GroupAdd)) {
    out.from_outside(result, result_width);
  } else if (intrinsic == GroupAdd || intrinsic == GroupDone) {
    if (intrinsic == GroupAdd) {
      note_count(out, target.arguments[1].node);
    }
    out.add(Op::WaitGroupAdd,
            {out.use(target.object), intrinsic == GroupAdd ? out.use(target.arguments[1].node) : number(-1)});
  } else {
    if (intrinsic >= CondWait && intrinsic <= ResetTimer) {
      write_load(out, target.object, target.arguments[0].node, offset_of(intrinsic < StopTimer ? "notify" : "C"));
    }
    if (intrinsic == CondWait) {
      write_load(out, target.locker_box, target.arguments[0].node, offset_of("L") + 1);
      write_load(out, target.locker, target.locker_box, 0);
      out.add(Op::CondWait, {out.use(target.object), out.use(target.locker)});
      return;
    }
    const bool answers = result_width > 0 && out.wants(result);
    const auto operate = [&] {
      out.add(op_of(intrinsic), {out.use(target.object)}, {answers ? out.local_of(result) : checker::discard})
          .results.resize(answers ? 1 : 0);
    };
    // A timer that has fired stays ready until its tick is received.
    const auto leave_tick = [&] {
      if (intrinsic == ResetTimer) {
        operate();
      }
      if (answers) {
        out.assign(result, Value::nil());
      }
    };
    may_be_stale(out, target.object) ? out.choose({operate, leave_tick}) : operate();
    if (answers) {
      out.make_definite(result);
    }
  }
}

}  // namespace chanwatch::fragments
