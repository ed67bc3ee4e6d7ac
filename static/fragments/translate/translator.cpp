#include "static/fragments/translate/translator.hpp"

#include "static/fragments/translate/blocks.hpp"
#include "static/fragments/translate/gaps.hpp"
#include "static/fragments/translate/memory.hpp"
#include "static/fragments/translate/slices.hpp"

namespace chanwatch::fragments {
namespace {

using checker::Op;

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
