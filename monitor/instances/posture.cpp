#include "monitor/instances/posture.hpp"

#include <algorithm>

#include "monitor/instances/seeds.hpp"

namespace chanwatch::instances {
namespace {

using slice::Instruction;

constexpr std::size_t deepest_idle_wait = 3;  // In frames of the program's own, from its loop or its start.

// What the waits or the calls of a level's statement have in common.
struct Traits {
  bool heads_loop = false;
  bool asks = false;
  bool only_watches = false;
};

Traits traits_of(const slice::Slice& code, const SourceLevel& level) {
  Traits traits;
  for (const slice::FunctionId function : level.functions) {
    for (const slice::Step step : statement_at(code, function, level.line)) {
      const Instruction& at = code.instructions[step];
      if (level.is_calling ? at.op != slice::Op::Call : at.op != slice::Op::Select && at.op != slice::Op::Sync) {
        continue;
      }
      traits.heads_loop = traits.heads_loop || at.has(Instruction::HeadsLoop);
      traits.asks = traits.asks || at.has(Instruction::Asks);
      traits.only_watches = at.op == slice::Op::Select &&
                            std::ranges::all_of(std::span(code.cases).subspan(at.x, at.y), [](const slice::Case& each) {
                              return each.flags == slice::Case::Discards;
                            });
    }
  }
  return traits;
}

bool is_as_closed(Engine& engine, const slice::Closing& closing, const Reference& owner) {
  const slice::Cell& cell = engine.code.cells[closing.cell];
  const slice::Type& type = engine.code.types[cell.type];
  const ObjectGraph::Node& node = engine.graph.nodes[owner.node];
  if (type.kind == slice::Kind::Scalar) {
    return node.contents.small(owner.offset + cell.offset, type.size, false) == closing.value;
  }
  return std::ranges::any_of(node.edges, [&](const ObjectGraph::Edge& edge) {
    return edge.offset == owner.offset + cell.offset && engine.waiters.is_closed(engine.sets.of(reference_to(edge.to)));
  });
}

}  // namespace

Posture posture_of(const CodeMap& code, const Snapshot& snapshot, const Goroutine& goroutine) {
  const Model& model = *code.subject().model;
  if ((goroutine.wait != Wait::Receive && goroutine.wait != Wait::Select && goroutine.wait != Wait::Cond) ||
      std::ranges::any_of(goroutine.objects, &WaitedObject::sending)) {
    return Posture::Asking;
  }
  const std::vector<SourceLevel> levels = read_levels(code, snapshot, goroutine, nullptr).levels;
  std::size_t depth = 0;
  for (auto level = levels.rbegin(); level != levels.rend() && depth < deepest_idle_wait; ++level) {
    const Traits traits = traits_of(model.slice, *level);
    if (traits.heads_loop || traits.asks) {
      return traits.heads_loop ? Posture::Working : Posture::Asking;
    }
    depth += !level->functions.empty() && model.functions[level->functions[0]].origin == CodeOrigin::Standard ? 0 : 1;
  }
  return !levels.empty() && depth < deepest_idle_wait && traits_of(model.slice, levels.back()).only_watches
             ? Posture::Watching
             : Posture::Asking;
}

bool has_closed_owner(Engine& engine, const Levels& stack, std::span<const NodeId> nodes) {
  absl::flat_hash_set<slice::TypeId> owners;
  for (const SourceLevel& level : stack.levels) {
    for (const slice::FunctionId id : level.functions) {
      const slice::Function& function = engine.code.functions[id];
      for (const slice::Register& given :
           std::span(engine.code.registers).subspan(function.registers, function.parameters + function.captures)) {
        owners.insert(engine.code.types[given.type].element);
      }
    }
  }
  return std::ranges::any_of(engine.code.closings, [&](const slice::Closing& closing) {
    References places;
    for (const NodeId node : owners.contains(closing.owner) ? nodes : std::span<const NodeId>()) {
      engine.typing.add_places(closing.owner, {node}, true, places);
    }
    return std::ranges::any_of(
        places, [&](const Reference& place) { return place.stride == 0 && is_as_closed(engine, closing, place); });
  });
}

}  // namespace chanwatch::instances
