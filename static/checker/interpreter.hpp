#pragma once

#include <absl/container/inlined_vector.h>

#include <span>
#include <vector>

#include "static/checker/usage.hpp"
#include "static/checker/value.hpp"

namespace chanwatch::checker {

using Values = absl::InlinedVector<Value, 8>;

inline constexpr std::size_t deepest_stack = 64;  // Frames, and also the deferred calls of one frame.

struct DeferredCall {
  ProcedureId callee = 0;
  Values arguments;
};

struct Frame {
  StepRef at;
  bool returning = false;  // It only runs its deferred calls now, and `locals` are its results.
  Values locals;
  std::vector<DeferredCall> deferred;
};

// All that is private to a goroutine.
struct Stack {
  std::vector<Frame> frames;  // Outermost first.
  bool is_main = false;
  bool never_leaves_loop = false;  // See Tables::Settings::endless_loop.
  std::uint8_t phase = 0;          // How far it is through a Lock or a CondWait.
  Value ticket = 0;                // Its place in a Cond's queue.
};

// Why a goroutine cannot go on alone.
enum class Stop : std::uint8_t {
  Operation,  // It needs the rest of the state.
  Choice,
  Pause,  // It has run long, perhaps for ever.
  End,
  Exit,
  GiveUp,
  Overflow,
};

// Runs the steps that touch only one goroutine.
class Interpreter {
 public:
  Interpreter(const System& system, const Usage& usage) : system_(system), usage_(usage) {}

  Frame enter(ProcedureId procedure, std::span<const Value> arguments) const;
  Stop run(Stack& stack) const;

  // Completes the operation or choice on top of the stack.
  void finish(Stack& stack, std::uint32_t way, Value first = 0, Value second = 0) const;

  static Value read(const Frame& frame, Operand operand);
  static Values read(const Frame& frame, std::span<const Operand> operands);

  // A stack as numbers, without its dead values, and what may be done with each number.
  struct Image {
    std::vector<Value> words;
    std::vector<Use> uses;
    Use shared;
    bool communicates = false;
  };
  Image encode(const Stack& stack) const;
  Stack decode(std::span<const Value> words) const;

 private:
  const LiveUses& live_uses_of(const Frame& frame, bool on_top) const;
  void unwind(Stack& stack) const;
  void call(Stack& stack, const Step& step) const;

  const System& system_;
  const Usage& usage_;
};

}  // namespace chanwatch::checker
