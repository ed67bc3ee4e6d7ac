#pragma once

#include "collector/arch/x86.hpp"
#include "collector/runtime/call_meaning.hpp"

namespace chanwatch {

struct InlinedLock {
  CallMeaning meaning = CallMeaning::None;  // A slow path, or one of the two tries, which have none.
  Pc after;                                 // The slow path's return address, or else one on the line of the try.
};

// Which operation of a lock an atomic instruction is the fast path of, if any. The inline tree is not
// reliable for that instruction, but only a lock's own branch leads to its slow path.
InlinedLock inlined_lock_at(const GoBinary& binary, const CompiledFunction& function, const X86Instruction& atomic);

}  // namespace chanwatch
