#include "collector/locks/flow.hpp"

#include <algorithm>

#include "base/components.hpp"

namespace chanwatch::locks {
namespace {

constexpr std::uint64_t longest_instruction = 15;

bool has_target(End end) { return end >= End::Jump && end <= End::Choice; }

std::vector<BlockId> reverse_postorder(const std::vector<Block>& blocks) {
  std::vector<BlockId> order;
  std::vector<bool> seen(blocks.size());
  seen[0] = true;
  for (std::vector<std::pair<BlockId, std::size_t>> path{{0, 0}}; !path.empty();) {
    auto& [id, done] = path.back();
    if (done == blocks[id].next.size()) {
      order.push_back(id);
      path.pop_back();
    } else if (const BlockId next = blocks[id].next[done++]; !seen[next]) {
      seen[next] = true;
      path.emplace_back(next, 0);
    }
  }
  std::ranges::reverse(order);
  return order;
}

}  // namespace

const Slot* slot_at(const Slots& slots, Value place) {
  const auto found = std::ranges::lower_bound(slots, place, {}, &Slot::place);
  return found != slots.end() && found->place == place ? &*found : nullptr;
}

Flow::Flow(const GoBinary& binary, const CompiledFunction& of) : function(of), operations(machine::lift(binary, of)) {
  std::vector<bool> starts(operations.size() + 1);
  for (std::size_t index = 0; index < operations.size(); ++index) {
    starts[index + 1] = starts[index + 1] || operations[index].kind >= End::Jump;
    if (has_target(operations[index].kind)) starts[operations[index].target] = true;
  }
  std::vector<BlockId> owners(operations.size());
  blocks.reserve(std::ranges::count(starts, true) + 1);
  for (std::uint32_t index = 0; index < operations.size(); ++index) {
    if (index == 0 || starts[index]) blocks.emplace_back().first = index;
    blocks.back().last = index;
    owners[index] = blocks.size() - 1;
  }
  for (BlockId id = 0; id < blocks.size(); ++id) {
    Block& block = blocks[id];
    const machine::Operation& last = operations[block.last];
    block.end = std::max(last.kind, End::Jump);
    block.reads = last.reads;
    block.last_pc = last.pc;
    block.after = last.after;
    if (last.kind == End::Call && last.first.base == machine::image_base) {
      block.callee = binary.function_at(Pc(last.first.offset));
      block.meaning = block.callee == nullptr ? CallMeaning::Helper : meaning_of(block.callee->name);
    }
    if (last.kind == End::Call && size == 0) size = binary.frame_size(function, last.pc).value_or(0);
    const bool stops = last.kind == End::Jump || last.kind == End::Return || last.kind == End::Trap ||
                       (block.meaning >= CallMeaning::GrowsStack && block.meaning <= CallMeaning::NeverReturns);
    if (has_target(last.kind)) block.next.push_back(owners[last.target]);
    if (!stops) block.next.push_back(id + 1);
    if (last.is_inverse) std::ranges::reverse(block.next);
  }
  in_order = reverse_postorder(blocks);
  for (std::uint32_t order = 0; order < in_order.size(); ++order) {
    blocks[in_order[order]].order = order;
    for (const BlockId next : blocks[in_order[order]].next) blocks[next].previous.push_back(in_order[order]);
  }
  std::vector<BlockId> returns;
  std::ranges::copy_if(in_order, std::back_inserter(returns),
                       [&](BlockId id) { return blocks[id].end == End::Return; });
  const std::vector<bool> can_return = chanwatch::reached_from(blocks, std::move(returns), &Block::previous);
  for_each_component(
      blocks.size(), [&](BlockId id) -> const auto& { return blocks[id].next; },
      [&](std::span<const BlockId> members) {
        for (const BlockId id : members) {
          blocks[id].can_return = can_return[id];
          blocks[id].is_in_loop = members.size() > 1 || std::ranges::count(blocks[id].next, id) > 0;
        }
      });
}

std::optional<Flow::Position> Flow::position_of(StackFrame at) const {
  const auto first_from = [&](Pc pc) { return std::ranges::lower_bound(blocks, pc, {}, &Block::last_pc); };
  const auto here = first_from(at.pc);
  const auto call = std::find_if(at.interrupted ? here : first_from(at.pc - longest_instruction), here,
                                 [&](const Block& block) { return block.end == End::Call && block.after == at.pc; });
  if (call == blocks.end() || !call->is_reached()) return std::nullopt;
  return Position{static_cast<BlockId>(call - blocks.begin()), call != here};
}

Slots Flow::slots_at(Position position) const {
  const Block& block = blocks[position.block];
  Slots slots = *block.kept_slots;
  std::erase_if(slots, [&](const Slot& slot) {
    const Slot* before = position.is_in_call ? &slot : slot_at(*block.entry_slots, slot.place);
    return slot.place.term != frame.term || before == nullptr || *before != slot;
  });
  return slots;
}

std::vector<bool> Flow::reached_from(BlockId start) const {
  return chanwatch::reached_from(blocks, std::vector{start}, &Block::next);
}

}  // namespace chanwatch::locks
