#include "static/fragments/translate/dispatch.hpp"

#include "static/fragments/translate/memory.hpp"
#include "static/fragments/translate/operations.hpp"
#include "static/fragments/translate/panics.hpp"

namespace chanwatch::fragments {
namespace {

using checker::Op;
using ir::CallMode;

void append_lanes(const Shapes& shapes, const std::vector<Operand>& operands, std::vector<NodeId>& lanes) {
  for (const Operand each : operands) {
    for (std::uint32_t lane = 0; lane < shapes.width(each.type); ++lane) {
      lanes.push_back(each.node + lane);
    }
  }
}

void write_target(Emitter& out, const Call& call, const Target& target, Op op) {
  const std::uint32_t result_width = out.shapes.width(call.result.type);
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
