#pragma once

#include <cstdint>
#include <vector>

#include "collector/binary/go_binary.hpp"

// Compiled Go as a few operations that are the same on any processor. What they cannot express is forgotten.
namespace chanwatch::machine {

// The first ones carry arguments and results, in the order of Go's calling convention.
using Register = std::uint8_t;
inline constexpr Register closure_register = 9;
inline constexpr Register lock_register = 14;  // Has the address of the last inlined lock, and outlasts a call.
inline constexpr Register register_count = 19;

// These stand where a register could.
inline constexpr Register no_base = 253;
inline constexpr Register frame_base = 254;  // The address of the frame's return address. Its arguments follow.
inline constexpr Register image_base = 255;  // What turns a link-time address into the target's.

struct Source {
  Register base = no_base;
  std::uint64_t offset = 0;
};

enum class Operator : std::uint8_t {
  Add,
  Subtract,
  Multiply,
  And,
  Or,
  Xor,
  ShiftLeft,
  Truncate,
  SignExtend,
  Compare,
  // These take the result of a Compare, and give 0 or 1.
  Equal,
  Less,
  LessOrEqual,
  Below,
  BelowOrEqual,
};

struct Operation {
  enum class Kind : std::uint8_t {
    Copy,
    Compute,
    Forget,
    Load,
    Store,  // `second` at `first`.
    Spoil,  // The memory at `first`.
    // The rest end a block.
    Jump,
    Branch,  // Unless `first` is 0, or with `is_inverse` if it is.
    Choice,  // Either way.
    Call,
    Return,
    Trap,
    Acquire,  // The lock in lock_register.
    Release,
  };

  Kind kind = Kind::Forget;
  Register to = 0;
  Source first;
  Source second;
  std::uint8_t size = 8;
  Operator op = Operator::Add;
  bool is_inverse = false;
  bool reads = false;        // It is a read lock.
  std::uint32_t target = 0;  // An operation's index.
  Pc pc;                     // Of its instruction.
  Pc after;                  // Of a call, its return address. Of an Acquire, one that is on the line of the Lock.
};

std::vector<Operation> lift(const GoBinary& binary, const CompiledFunction& function);

// The functions that it seems to call or make closures of. This decodes nothing, so a few may be false.
std::vector<const CompiledFunction*> functions_named_in(const GoBinary& binary, const CompiledFunction& function);

// Whether a call seems to end at `pc`. `callee` is 0 unless the call is direct.
bool follows_call(const GoBinary& binary, Pc pc, Pc& callee);

}  // namespace chanwatch::machine
