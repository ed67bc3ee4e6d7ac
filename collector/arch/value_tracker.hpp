#pragma once

#include <cstddef>
#include <optional>
#include <span>

#include "collector/arch/x86.hpp"
#include "probes/control.h"

namespace chanwatch {

// Where a probe finds a value.
struct Operand {
  cw_operand place = CW_NOTHING;
  std::uint32_t slot = 0;
};

struct TrackedValue {
  Pc pc;
  Operand operand;
};

// The kernel runs these in the trap handler. It single-steps all others, at ten times the cost.
bool is_emulated(const X86Instruction& instruction);

// The offset from RSP, if the operand is a word on the stack.
std::optional<std::int64_t> stack_slot(const ZydisDecodedOperand& operand);

// Follows the value that `holder` has before code[start] to the first emulated instruction from there.
// Nothing if the value is overwritten, or if another path joins on the way.
std::optional<TrackedValue> track_to_probe(std::span<const X86Instruction> code, std::size_t start,
                                           ZydisRegister holder);

}  // namespace chanwatch
