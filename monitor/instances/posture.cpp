#include "monitor/instances/posture.hpp"

#include <algorithm>

#include "monitor/instances/seeds.hpp"

namespace chanwatch::instances {
namespace {

using slice::Instruction;

constexpr std::size_t deepest_idle_wait = 3;  // In frames of the program's own, from its loop or its start.

// What the waits or the calls of a level's statement have between them.
struct Traits {
  std::uint16_t flags = 0;
  std::uint32_t cases = 0;  // The flags that every case of its select has.
  bool fetches = false;
  bool only_ticks = false;

  bool has(std::uint16_t any) const { return (flags & any) != 0; }
};

Traits traits_of(const slice::Slice& code, const SourceLevel& level) {
  Traits traits;
  for (const slice::FunctionId function : level.functions) {
    traits.fetches = code.functions[function].has(slice::Function::Fetches);
    for (const slice::Step step : statement_at(code, function, level.line)) {
      const Instruction& at = code.instructions[step];
      if (level.is_calling ? at.op != slice::Op::Call : at.op != slice::Op::Select && at.op != slice::Op::Sync) {
        continue;
      }
      traits.flags |= at.flags;
      traits.cases = at.op == slice::Op::Select ? UINT32_MAX : 0;
      for (std::uint32_t index = 0; at.op == slice::Op::Select && index < at.y; ++index) {
        const slice::Case& each = code.cases[at.x + index];
        traits.cases &= each.flags;
        traits.only_ticks = at.y == 1 && (code.types[each.element].flags & slice::Type::Time) != 0;
      }
    }
  }
  return traits;
}

bool is_standard(const Model& model, const SourceLevel& level) {
  return !level.functions.empty() && model.functions[level.functions[0]].origin == CodeOrigin::Standard;
}

// The last of these levels that is the program's own is the function that the goroutine was started for.
bool ends_at_entry(const Model& model, std::span<const SourceLevel> levels) {
  while (!levels.empty() && is_standard(model, levels.back())) {
    levels = levels.first(levels.size() - 1);
  }
  return levels.empty() || std::ranges::all_of(levels.first(levels.size() - 1), [&](const SourceLevel& level) {
           return is_standard(model, level) ||
                  model.slice.functions[level.functions.at(0)].has(slice::Function::Literal);
         });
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
  const auto own_levels = [&](std::span<const SourceLevel> some) -> std::size_t {
    return std::ranges::count_if(some, [&](const SourceLevel& level) { return !is_standard(model, level); });
  };
  bool has_started = false;
  for (std::span outer = levels;
       !outer.empty() && !has_started && own_levels(std::span(levels).subspan(outer.size())) < deepest_idle_wait;
       outer = outer.first(outer.size() - 1)) {
    const Traits traits = traits_of(model.slice, outer.back());
    // A function that fetches a value loops only until it has one.
    if (traits.has(Instruction::HeadsLoop) && (!traits.fetches || outer.size() == 1) &&
        (!traits.has(Instruction::InBareLoop | Instruction::Requests) || ends_at_entry(model, outer))) {
      return Posture::Working;
    }
    if (traits.has(Instruction::Requests)) {
      return Posture::Awaiting;
    }
    has_started = traits.has(Instruction::Starts);
  }
  const Traits wait = levels.empty() ? Traits{} : traits_of(model.slice, levels.back());
  const bool watches = (wait.cases & slice::Case::Discards) != 0 && !wait.fetches &&
                       ((wait.cases & slice::Case::Stops) != 0 ? own_levels(levels) < deepest_idle_wait
                                                               : !has_started && ends_at_entry(model, levels));
  return watches ? Posture::Watching : Posture::Asking;
}

bool has_closed_owner(Engine& engine, const Levels& stack, std::span<const NodeId> nodes) {
  // A ticker's channel falls silent only when it is stopped.
  if (!stack.levels.empty() && traits_of(engine.code, stack.levels.back()).only_ticks) {
    return true;
  }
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
