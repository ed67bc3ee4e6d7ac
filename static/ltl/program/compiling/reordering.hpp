#pragma once

#include "static/ltl/program/code.hpp"

// The compiler takes a goroutine to be alone with its memory until it synchronises or calls the runtime. In such a
// region it may swap or reuse reads, and drop writes. Only another goroutine that races with them can tell.
namespace chanwatch::data {

// What the compiled program does where the model does nothing.
enum class Mark : std::uint8_t { CallsRuntime = 1, LoopMayNotEnd };
inline Instruction mark(Mark what) { return {.op = Op::Move, .number = static_cast<Word>(what)}; }

// The `number` of a Load whose place another goroutine may write.
inline constexpr Word others_may_write = 1;

// An instruction of any routine, and those that may follow it, through calls and returns.
struct ControlNode {
  Instruction* instruction = nullptr;
  std::vector<std::uint32_t> next;
};

// Makes an access Unordered unless a race on it surely gives only runs that the model has.
void find_unordered_accesses(std::vector<ControlNode> nodes);

}  // namespace chanwatch::data
