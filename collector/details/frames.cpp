#include "collector/details/frames.hpp"

#include <algorithm>

namespace chanwatch::details {
namespace {

using namespace locks;

constexpr std::size_t most_bound_frames = 256;

BoundFrame bind(const Subject& subject, const LiveStack& stack, const LiveStack::Frame& frame) {
  Routines& routines = subject.code.routines;
  const Flow* flow = routines.flow_of(*frame.function);
  const std::optional<Flow::Position> position = flow == nullptr ? std::nullopt : flow->position_of(frame.at);
  if (!position) return {};
  BoundFrame bound{flow, *position};
  bound.facts.set({image_term, true, subject.reader.target().load_bias()});
  bound.facts.set({flow->frame.term, true, frame.base.value()});
  const Slots slots = flow->slots_at(*position);
  routines.spend(4 + slots.size() / 4);
  for (const Slot& slot : slots) {
    const std::optional<std::uint64_t> word = subject.reader.read(frame.base + slot.place.offset, slot.size, &stack);
    if (!word) continue;
    bound.is_reliable = bound.is_reliable && (!slot.value.is_constant() || slot.value.offset == *word);
    routines.terms().assume(slot.value, *word, true, bound.facts);
  }
  return bound;
}

// A frame that has no more use for a value may have passed it on, or have been given it by one that has.
void share_arguments(Routines& routines, BoundFrame& caller, BoundFrame& callee, const ReadMemory& memory) {
  if (caller.flow == nullptr || callee.flow == nullptr || !caller.position.is_in_call) return;
  Terms& terms = routines.terms();
  // A wrapper that jumps to its method leaves no frame, and has changed the receiver.
  const std::optional<std::uint64_t> code = terms.evaluate(caller.block().subject, caller.facts, memory);
  if (!code || code != terms.evaluate({image_term, callee.flow->function.entry.value()}, callee.facts)) return;
  for (machine::Register name = 0; name < std::tuple_size_v<Arguments>; ++name) {
    const Value given = caller.block().arguments[name];
    if (const std::optional<std::uint64_t> known = terms.evaluate(terms.argument(name), callee.facts)) {
      terms.assume(given, *known, true, caller.facts);
    } else if (const std::optional<std::uint64_t> passed = terms.evaluate(given, caller.facts)) {
      terms.assume(terms.argument(name), *passed, true, callee.facts);
    }
  }
}

}  // namespace

bool is_lock_user(const CompiledFunction& function) {
  return meaning_of(function.name) == CallMeaning::None && !function.assembly;
}

std::span<const Path> Code::paths_to(const Flow& flow, BlockId block, Reach reach, const Targets& targets) {
  const std::tuple key(&flow, block, reach, targets);
  if (const auto known = paths_.find(key); known != paths_.end()) return known->second;
  Paths paths(routines, flow, {reach, targets});
  paths.run_from_entry({});
  const std::span<const Path> found = paths.is_complete() ? paths.at(block) : std::span<const Path>();
  return paths_[key] = {found.begin(), found.end()};
}

std::span<const Path> Code::changing_paths_to(StackFrame frame, Reach reach) {
  const CompiledFunction* function = routines.binary().function_at(frame.pc);
  const bool matters = function != nullptr && is_lock_user(*function) && routines.touches_locks(*function, reach);
  const Flow* flow = matters ? routines.flow_of(*function) : nullptr;
  const std::optional<Flow::Position> position = flow == nullptr ? std::nullopt : flow->position_of(frame);
  const std::span<const Path> paths = position ? paths_to(*flow, position->block, reach) : std::span<const Path>();
  return std::ranges::all_of(paths, [](const Path& path) { return path.changes.empty(); }) ? paths.first(0) : paths;
}

std::vector<BoundFrame> bind_frames(const Subject& subject, const LiveStack& stack,
                                    const std::function<bool(const LiveStack::Frame&)>& is_wanted) {
  std::vector<BoundFrame> frames(stack.frames.size());
  for (std::size_t index = 0; index < frames.size(); ++index) {
    // The middle of a deep recursion is left out.
    if (std::min(index, frames.size() - index) < most_bound_frames && is_wanted(stack.frames[index])) {
      frames[index] = bind(subject, stack, stack.frames[index]);
    }
  }
  const ReadMemory memory = memory_of(subject, stack);
  for (std::size_t outer = 1; outer < frames.size(); ++outer) {
    share_arguments(subject.code.routines, frames[outer], frames[outer - 1], memory);
  }
  for (std::size_t outer = frames.size(); outer-- > 1;) {
    share_arguments(subject.code.routines, frames[outer], frames[outer - 1], memory);
  }
  return frames;
}

}  // namespace chanwatch::details
