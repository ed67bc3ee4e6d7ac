#pragma once

#include <array>
#include <memory>

#include "collector/locks/terms.hpp"
#include "collector/runtime/call_meaning.hpp"
#include "collector/snapshot/snapshot.hpp"

namespace chanwatch::locks {

using BlockId = std::uint32_t;
using End = machine::Operation::Kind;
using Arguments = std::array<Value, machine::closure_register + 1>;
inline constexpr std::size_t followed_results = 4;

// A word of the frame, or of an object that has just been made.
struct Slot {
  Value place;
  std::uint8_t size = 8;
  Value value;

  bool operator==(const Slot&) const = default;
};
using Slots = std::vector<Slot>;  // By place.

const Slot* slot_at(const Slots& slots, Value place);

// Operations in a row, of which only the last may branch, call, lock or unlock.
struct Block {
  struct Merge {
    TermId term;
    absl::InlinedVector<Value, 2> inputs;  // One for each of `previous`.
  };

  std::uint32_t first = 0;
  std::uint32_t last = 0;
  End end = End::Jump;
  bool reads = false;
  bool is_in_loop = false;
  bool can_return = false;
  Pc last_pc;
  Pc after;
  absl::InlinedVector<BlockId, 2> next;  // Of a Branch, first where a condition that is not 0 leads.
  absl::InlinedVector<BlockId, 2> previous;
  std::uint32_t order = UINT32_MAX;  // Only an edge that closes a loop fails to raise it. None if it is unreachable.
  const CompiledFunction* callee = nullptr;
  CallMeaning meaning = CallMeaning::None;

  // These need number_values.
  Value subject;        // The condition, the lock, or the code that is called.
  Value object;         // What a call is about: its first argument, or the lock of a slow path.
  Arguments arguments;  // Of a Return, its results.
  std::vector<Merge> merges;
  std::shared_ptr<const Slots> entry_slots;
  std::shared_ptr<const Slots> slots;       // At its end.
  std::shared_ptr<const Slots> kept_slots;  // Those that its call cannot change.

  bool is_reached() const { return order != UINT32_MAX; }
};

// One function as a graph.
struct Flow {
  Flow(const GoBinary& binary, const CompiledFunction& of);

  // Where a frame stands: in the call that ends the block, or else somewhere before its end.
  struct Position {
    BlockId block = 0;
    bool is_in_call = false;
  };
  std::optional<Position> position_of(StackFrame frame) const;
  Slots slots_at(Position position) const;
  Origin origin_of(const Block& block) const { return {function.entry, block.last}; }
  std::vector<bool> reached_from(BlockId start) const;

  const CompiledFunction& function;
  std::vector<machine::Operation> operations;  // Until its values are numbered.
  std::vector<Block> blocks;                   // By address.
  std::vector<BlockId> in_order;
  std::uint64_t size = 0;  // Of its frame, at a call.
  Value frame;
  bool has_values = false;
};

// Gives each register and slot a value that holds on all paths, by optimistic iteration in reverse postorder (Simpson,
// "Value-Driven Redundancy Elimination", 1996). It leaves has_values unset if that does not settle.
void number_values(Flow& flow, const GoBinary& binary, Terms& terms);

}  // namespace chanwatch::locks
