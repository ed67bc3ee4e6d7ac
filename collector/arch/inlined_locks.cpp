#include "collector/arch/inlined_locks.hpp"

namespace chanwatch {
namespace {

constexpr int longest_straight_run = 48;  // The compiler may spill every register on the way.

// The first branch, call, return or atomic instruction from there on.
const X86Instruction* next_turn(InstructionReader& code, Pc from) {
  const X86Instruction* instruction = code.at(from);
  for (int count = 0; count < longest_straight_run && instruction != nullptr; ++count) {
    if (instruction->is(ZYDIS_MNEMONIC_JMP) && instruction->branch_target()) {
      instruction = code.at(*instruction->branch_target());
    } else if (instruction->decoded.meta.branch_type != ZYDIS_BRANCH_TYPE_NONE ||
               (instruction->decoded.attributes & ZYDIS_ATTRIB_HAS_LOCK) != 0) {
      return instruction;
    } else {
      instruction = code.next();
    }
  }
  return nullptr;
}

}  // namespace

InlinedLock inlined_lock_at(const GoBinary& binary, const CompiledFunction& function, const X86Instruction& atomic) {
  const bool swaps = atomic.is(ZYDIS_MNEMONIC_CMPXCHG);
  if ((!swaps && !atomic.is(ZYDIS_MNEMONIC_XADD)) || atomic.decoded.operand_width != 32) return {};
  InstructionReader code(binary, function);
  const X86Instruction* turn = next_turn(code, atomic.next());
  const bool branches = turn != nullptr && turn->decoded.meta.category == ZYDIS_CATEGORY_COND_BR;
  const X86Instruction branch = branches ? *turn : atomic;
  for (const Pc way : {branch.next(), branch.branch_target().value_or(Pc())}) {
    const X86Instruction* call = branches ? next_turn(code, way) : nullptr;
    const CompiledFunction* callee = call != nullptr && call->is(ZYDIS_MNEMONIC_CALL)
                                         ? binary.function_at(call->branch_target().value_or(Pc()))
                                         : nullptr;
    const CallMeaning meaning = callee == nullptr ? CallMeaning::None : meaning_of(callee->name);
    if (swaps ? meaning == CallMeaning::SlowLock : meaning > CallMeaning::SlowLock && is_lock_operation(meaning)) {
      return {meaning, call->next()};
    }
  }
  for (const X86Instruction* part : {&branch, &atomic}) {
    for (const SourceFrame& frame : swaps ? binary.frames_at(part->address) : std::vector<SourceFrame>()) {
      const CallMeaning meaning = meaning_of(frame.function);
      const bool is_of_both = meaning == CallMeaning::TryLock && frame.function.find("RW") != std::string_view::npos;
      if ((meaning == CallMeaning::TryLock || meaning == CallMeaning::TryReadLock) && !is_of_both) {
        return {meaning, part->next()};
      }
      if (meaning != CallMeaning::Helper) break;
    }
  }
  return {};
}

}  // namespace chanwatch
