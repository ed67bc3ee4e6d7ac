#include "static/fragments/translate/translator.hpp"

#include "static/fragments/translate/instructions.hpp"

namespace chanwatch::fragments {
namespace {

using checker::Op;

void write_value(Emitter& out, Spot at) {
  const ir::Value& value = out.value(at.value);
  const NodeId result = out.node(at.value);
  const std::uint32_t width = value.op == ir::Op::Range ? 1 : out.width(value.type);
  const bool acts =
      value.is_call() || value.type == ir::none || value.op == ir::Op::Receive || value.op == ir::Op::Select;
  const bool may_unwind = out.scope.instances()[at.instance].unwinds;
  if (!acts && !may_unwind && value.op != ir::Op::Range && !out.wants(result, width)) {
    return;
  }
  out.set_origin(at);
  if (may_unwind) {
    write_possible_panic(out, at);
  }
  switch (value.op) {
    case ir::Op::Phi:
      return;
    case ir::Op::BinOp:
    case ir::Op::UnOp:
    case ir::Op::Convert:
    case ir::Op::MultiConvert:
    case ir::Op::ChangeInterface:
    case ir::Op::ChangeType:
    case ir::Op::SliceToArrayPointer:
    case ir::Op::Extract:
    case ir::Op::Field:
      return write_expression(out, at);
    case ir::Op::TypeAssert:
      return write_assertion(out, at);
    case ir::Op::Builtin:
      return out.scope.call_at(at) != nullptr ? write_call(out, *out.scope.call_at(at)) : write_builtin(out, at);
    case ir::Op::Call:
    case ir::Op::Invoke:
      return write_call(out, *out.scope.call_at(at));
    case ir::Op::RunDefers:
      out.add(Op::RunDefers);
      return;
    case ir::Op::MakeChan:
    case ir::Op::Send:
    case ir::Op::Receive:
      return write_communication(out, at);
    case ir::Op::Select:
      return write_select(out, at);
    case ir::Op::MakeSlice:
    case ir::Op::Slice:
      return write_slice(out, at);
    case ir::Op::MakeMap:
    case ir::Op::MapUpdate:
    case ir::Op::Lookup:
    case ir::Op::Range:
      return write_map(out, at);
    case ir::Op::Next:
      return write_next(out, at);
    default:
      return write_memory(out, at);
  }
}

void write_edge(Emitter& out, BlockId from, BlockId to, const std::vector<Writer::Label>& labels) {
  reset_countdown(out, from, to);
  std::vector<Value> sources;
  std::vector<checker::Local> targets;
  for (Spot at{out.instance, out.function.blocks[to].first}; out.value(at.value).op == ir::Op::Phi; ++at.value) {
    const ir::Value& phi = out.value(at.value);
    const NodeId source = out.node(as<ir::Phi>(phi).from(from));
    for (const NodeId lane : out.demand.wanted_among(out.node(at.value), out.width(phi.type))) {
      sources.push_back(out.use(source + lane - out.node(at.value)));
      targets.push_back(out.local_of(lane));
    }
  }
  if (!targets.empty()) {
    out.demand.need_branch(out.instance, from);
  }
  out.add(Op::Move, std::move(sources), std::move(targets)).next = {labels[to]};
}

void write_block(Emitter& out, BlockId id, const std::vector<Writer::Label>& labels) {
  const InstanceId instance = out.instance;
  const Flow::Block& block = out.flow[id];
  const ir::Block& range = out.function.blocks[id];
  const ir::ValueId last = block.dies_at == ir::none ? range.end - 1 : block.dies_at;
  for (ir::ValueId value = range.first; value < last; ++value) {
    const std::size_t before = out.size();
    write_value(out, {instance, value});
    if (out.size() > before && out.value(value).op != ir::Op::RunDefers) {
      check_earlier_reads(out, {instance, value});
      out.demand.need(instance, id);
    }
  }
  // A goroutine that runs for ever keeps a program from a global deadlock, unless the classic meaning erases it.
  const bool keeps_running = out.scope.request().whole_program && !out.pass.precision.classic;
  if (block.spins &&
      (out.demand.is_active(instance) || keeps_running || out.scope.instances()[instance].mode != ir::CallMode::Go)) {
    out.demand.need_branch(instance, id);
  }

  const Spot at{instance, last};
  const ir::Value& ending = out.value(last);
  out.set_origin(at);
  if (block.dies_at != ir::none) {
    const bool leaves_quietly = out.catalog.intrinsic(out.function, ending) == Intrinsic::Goexit;
    const bool unwinds = out.catalog.is_panic(out.function, ending) && panics_matter(out);
    if (out.demand.is_active(instance) || leaves_quietly || unwinds) {
      out.demand.need(instance, id);
    }
    if (unwinds) {
      start_panic(out, at);
    } else {
      out.add(leaves_quietly ? Op::Goexit : Op::Exit);
    }
    return;
  }
  if (ending.op == ir::Op::Return) {
    const Instance& self = out.scope.instances()[instance];
    if (out.wants(self.results, self.result_count)) {
      out.demand.need(instance, id);
    }
    out.write_return(&ending);
    return;
  }
  std::vector<BlockId> next = out.flow.next(id);
  if (const auto& endless = out.pass.assumptions.endless; endless && endless->instance == instance) {
    const Loop& loop = *out.flow.loop_headed_at(endless->value);
    if (loop.contains(id) && std::erase_if(next, [&](BlockId to) { return !loop.contains(to); }) > 0) {
      out.demand.need_branch(instance, id);
    }
  }
  if (next.size() == 1) {
    write_guard(out, id);
    write_edge(out, id, next[0], labels);
  } else if (!out.demand.decides(instance, id)) {
    block.join == ir::none ? out.write_return(nullptr) : out.jump(labels[block.join]);
    for (const BlockId to : next) {
      write_edge(out, id, to, labels);  // Dead code, which finds out whether a phi needs this branch after all.
    }
  } else {
    out.set_origin({instance, condition_of(out.function, id)});
    out.when(
        out.use(out.node(condition_of(out.function, id))), [&] { write_edge(out, id, next[0], labels); },
        [&] { write_edge(out, id, next[1], labels); });
  }
}

checker::Procedure write_instance(Pass& pass, InstanceId id) {
  Emitter out(pass, id);
  out.take_parameters(out.demand.parameters_of(id));
  const ir::Function& body = out.function;
  for (ir::ValueId value = body.blocks.back().end; value < std::ssize(body.values); ++value) {
    if (body.values[value].op == ir::Op::Global && out.wants(out.node(value))) {
      out.set_origin({id, value});
      write_memory(out, {id, value});
    }
  }
  std::vector<Writer::Label> labels(body.blocks.size());
  std::ranges::generate(labels, [&] { return out.label(); });
  for (const BlockId block : out.flow.graph().order()) {
    out.place(labels[block]);
    write_block(out, block, labels);
  }
  checker::Procedure procedure = out.finish(body.name);
  if (!out.demand.is_active(id)) {
    procedure.steps.clear();
  }
  return procedure;
}

// Counts up to this are followed one by one. Larger ones overflow, and the loops that they bound end by a free choice.
constexpr std::int32_t largest_exact_count = 256;

void write_entry(Pass& pass) {
  Emitter out(pass, 0);
  out.set_origin({0, ir::none});
  std::int32_t shared = pass.history.slots.shared_count();
  for (const Object& object : out.scope.objects()) {
    for (const auto& [offset, cell] : object.cells) {
      if (object.kind != Object::Kind::Global || !out.wants(cell)) {
        continue;
      }
      const Value slot = out.slot_of({cell});
      shared = std::max(shared, slot.number + 1);
      if (out.sets.kind(cell) == LaneKind::Part) {
        out.add(Op::Store, {Value::shared(), slot, make_object(out, out.sets.atoms(cell).front().id)});
      }
    }
  }
  out.pass.translation.system.shared_variables = shared;
  pass.locks.write_creation(out);
  for (InstanceId root = 0; root < std::ssize(out.scope.request().roots); ++root) {
    std::vector<Value> arguments;
    for (const NodeId parameter : out.demand.parameters_of(root)) {
      out.set_origin({root, ir::none});
      out.from_outside(parameter);
      arguments.push_back(Value::local(out.local_of(parameter)));
    }
    out.set_origin({root, ir::none}, Origin::Role::Environment);
    out.add(Op::Call, std::move(arguments)).callee = root;
  }
  pass.locks.write_final_check(out);
  out.pass.translation.system.entry = out.pass.translation.system.procedures.size();
  out.pass.translation.system.procedures.push_back(out.finish("(scope)"));
}

std::vector<LoopSpot> find_open_loops(const Scope& scope, const Demand& demand) {
  std::vector<LoopSpot> open;
  const std::vector<bool> runs = demand.find_running();
  for (InstanceId id = 0; id < std::ssize(runs); ++id) {
    if (!runs[id] || !scope.catalog().is_checked(scope.instances()[id].function)) {
      continue;
    }
    const ir::Function& body = scope.tree().function(id);
    const auto is_modelled = [&](BlockId exit) {
      const NodeId condition = scope.node({id, condition_of(body, exit)});
      const auto test = as_if<ir::BinOp>(body.values[condition_of(body, exit)]);
      const bool counts =
          scope.sets().has(condition, Atom::Kind::Computed) && test && body.values[test->x].op != ir::Op::Load;
      return follows_communication(body, exit) ||
             (demand.decides(id, exit) && !counts && !scope.sets().any(condition, &Atom::is_unknown));
    };
    for (const Loop& loop : scope.flow(id).graph().loops()) {
      if (!loop.exits.empty() && std::ranges::none_of(loop.exits, is_modelled)) {
        open.push_back({id, body.blocks[loop.header].first});
      }
    }
  }
  return open;
}

}  // namespace

Translation Translator::translate(const Assumptions& assumptions) {
  Translation result;
  do {
    result = run_pass(assumptions);
  } while (history_.demand.take_change());
  result.open_loops = find_open_loops(scope_, history_.demand);
  result.gap = find_gap(scope_, history_.demand, precision_.lock);
  std::int32_t largest = longest_slice;
  for (std::int32_t count : result.large) {
    count = precision_.scaled.contains(count) ? precision_.scaled[count] : count;
    largest = count <= largest_exact_count && assumptions.parameters.empty() ? std::max(largest, count + 2) : largest;
  }
  for (const auto& [symbol, count] : assumptions.counts) {
    largest = std::max(largest, 2 * count);
  }
  result.system.integer_limit = largest;
  result.locks = locks_.size();
  return result;
}

Translation Translator::run_pass(const Assumptions& assumptions) {
  history_.slots.assign(scope_, history_.demand);
  Pass pass{scope_, precision_, assumptions, history_, locks_};
  pass.translation.system.procedures.resize(scope_.instances().size());
  // Demand mostly flows from an operation to the callers that supply its operands.
  for (auto instance = static_cast<InstanceId>(scope_.instances().size()) - 1; instance >= 0; --instance) {
    checker::Procedure procedure = write_instance(pass, instance);
    pass.translation.system.procedures[instance] = std::move(procedure);
  }
  write_entry(pass);
  return std::move(pass.translation);
}

}  // namespace chanwatch::fragments
