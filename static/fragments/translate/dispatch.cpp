#include "static/fragments/facts/lock_uses.hpp"
#include "static/fragments/translate/instructions.hpp"
#include "static/fragments/translate/outside_locks.hpp"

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
  } else if (out.width(call.result.type) > 0) {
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
  const std::uint32_t width = out.width(call.result.type);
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
  const bool reads = out.width(call.result.type) > 0 && out.wants(result);
  const std::vector<NodeId> cells = out.scope.cells_at(pointer, 0);
  if (target.intrinsic == AtomicLoad) {
    if (reads) {
      write_load(out, result, pointer, 0);
    }
  } else if (cells.empty() || out.is_erased(cells.front(), false)) {
    out.set_origin(call.at, cells.empty() ? Origin::Role::Source : Origin::Role::Doubt);
    out.from_outside(result, out.width(call.result.type));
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

// A close, or a call of the standard library that the model has steps for.
void write_intrinsic(Emitter& out, const Call& call, const Target& target) {
  using enum Intrinsic;
  const Intrinsic intrinsic = target.intrinsic;
  const NodeId result = call.result.node;
  const std::uint32_t result_width = out.width(call.result.type);
  const auto offset_of = [&](std::string_view field) {
    const ir::TypeId whole = out.type(target.arguments[0].type).elem;
    return out.shapes.offset(whole, field_named(out.type(whole), field));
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

void append_lanes(const Shapes& shapes, const std::vector<Operand>& operands, std::vector<NodeId>& lanes) {
  for (const Operand each : operands) {
    for (std::uint32_t lane = 0; lane < shapes.width(each.type); ++lane) {
      lanes.push_back(each.node + lane);
    }
  }
}

void write_target(Emitter& out, const Call& call, const Target& target, Op op) {
  const std::uint32_t result_width = out.width(call.result.type);
  if (target.kind == Target::Kind::Outside) {
    out.from_outside(call.result.node, result_width);
    return;
  }
  if (target.tag.kind == Atom::Kind::Type) {
    unbox(out, target.arguments[0].node, call.callee + 1, target.tag.id);
  }
  if (target.kind == Target::Kind::Intrinsic) {
    write_intrinsic(out, call, target);
    return;
  }

  const Instance& callee = out.scope.instances()[target.instance];
  const bool active = out.demand.is_active(target.instance);
  std::vector<NodeId> unreturned;
  for (const NodeId lane : out.demand.wanted_among(call.result.node, result_width)) {
    const NodeId returned = callee.results + lane - call.result.node;
    if (out.constant(returned) || !out.is_followed(returned) ||
        (!active && std::ranges::all_of(out.sets.atoms(returned), &Atom::is_unknown))) {
      unreturned.push_back(lane);
    } else {
      out.demand.want(returned);
    }
  }
  if (active) {
    std::vector<NodeId> given;
    append_lanes(out.shapes, target.arguments, given);
    const std::size_t first_capture = given.size();
    append_lanes(out.shapes, call.captures, given);
    std::vector<Value> arguments;
    for (const NodeId parameter : out.demand.parameters_of(target.instance)) {
      const std::size_t lane = parameter - callee.values;
      const std::vector<NodeId> cells =
          lane < given.size() ? std::vector<NodeId>()
                              : out.scope.cells_at(
                                    call.callee + 1, lane - first_capture,
                                    [&](const Object& captures) { return captures.function == callee.function; });
      arguments.push_back(lane < given.size() ? out.use(given[lane])
                          : cells.empty()     ? Value::unknown()
                                              : out.compute(Op::Load, {out.use(call.callee + 1), out.slot_of(cells)}));
    }
    std::vector<checker::Local> results;
    for (const NodeId returned : out.demand.wanted_among(callee.results, op == Op::Call ? callee.result_count : 0)) {
      const NodeId lane = call.result.node + returned - callee.results;
      results.push_back(result_width > 0 && out.wants(lane) ? out.local_of(lane) : checker::discard);
    }
    const bool throws = out.demand.throws(target.instance) && call.mode == CallMode::Call &&
                        out.scope.instances()[call.at.instance].unwinds;
    if (throws) {
      results.push_back(out.local());
    }
    out.add(op, std::move(arguments), results).callee = target.instance;
    if (throws) {
      out.when(Value::local(results.back()), [&] { write_panic(out, call.at); });
    }
  }
  for (const NodeId lane : unreturned) {
    const auto known = out.constant(callee.results + lane - call.result.node);
    known ? out.assign(lane, *known) : out.from_outside(lane);
  }
}

void write_dispatch(Emitter& out, const Call& call) {
  const Writer::Label after = out.label();
  for (const Target& target : call.targets) {
    if (&target == &call.targets.back()) {
      write_target(out, call, target, Op::Call);
      break;
    }
    out.when(out.compute(Op::Equal, {out.use(call.callee), out.tag_value(target.tag)}), [&] {
      write_target(out, call, target, Op::Call);
      out.jump(after);
    });
  }
  out.place(after);
}

}  // namespace

std::vector<NodeId> inputs_of(const Emitter& out, const Call& call) {
  const bool closes = !call.targets.empty() && call.targets.front().intrinsic == Intrinsic::Close;
  std::vector<NodeId> inputs = out.demand.wanted_among(call.callee, closes ? 0 : 2);
  append_lanes(out.shapes, call.arguments, inputs);
  append_lanes(out.shapes, call.captures, inputs);
  std::erase_if(inputs, [&](NodeId lane) { return !out.wants(lane); });
  return inputs;
}

void write_call(Emitter& out, const Call& call) {
  // Until some target turns out to write a step, there is nothing to choose between.
  if (!out.demand.acts(call)) {
    const std::size_t before = out.size();
    for (const Target& target : call.targets) {
      write_target(out, call, target, Op::Call);
    }
    if (out.size() > before) {
      out.demand.note_acts(call);
    }
    return;
  }
  if (call.mode == CallMode::Call) {
    write_dispatch(out, call);
    return;
  }
  const Op op = call.mode == CallMode::Go ? Op::Spawn : Op::Defer;
  if (op == Op::Defer && out.function.kind == ir::FunctionKind::LoopBody) {
    out.give_up("a defer statement in the body of a range over a function");
  } else if (call.targets.size() == 1 && call.targets.front().kind == Target::Kind::Entered) {
    write_target(out, call, call.targets.front(), op);
  } else {
    const std::vector<NodeId> inputs = inputs_of(out, call);
    const checker::ProcedureId later =
        out.write_procedure(out.function.name, inputs, [&](Emitter& inner) { write_dispatch(inner, call); });
    out.add(op, out.use_all(inputs)).callee = later;
  }
}

}  // namespace chanwatch::fragments
