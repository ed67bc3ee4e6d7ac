#pragma once

#include <cstdint>
#include <iosfwd>
#include <string>
#include <vector>

// The model checker's input: a small concurrent program in three-address form. Every primitive, and defer, is built in.
//
// A value is an integer, a reference to an object, or `unknown`. Nil, false and zero are all the integer 0, which is
// what every local and field holds at first. Variables have no types, but one should not hold objects of two kinds.
//
// `unknown` is any value, and as a reference it is an object of the outside world. A branch on it goes either way, an
// operation on it may succeed at any time and never fails, and what is read from it is unknown. It is the builder's
// duty that it never stands for an object that the system also holds by a real reference.
//
// Locals cost nothing while they are dead, nor do steps that touch only locals, so temporaries are free.
namespace chanwatch::checker {

using ProcedureId = std::uint32_t;
using StepId = std::uint32_t;  // An index into Procedure::steps.
using Local = std::uint32_t;   // A procedure's variables are numbered from 0, parameters first.
using LoopId = std::uint32_t;  // The builder's own number for a loop.

inline constexpr Local discard = ~Local{0};  // In place of a result that is not wanted.
inline constexpr LoopId no_loop = ~LoopId{0};
inline constexpr std::int32_t largest_constant = (1 << 28) - 1;  // In magnitude. A larger one is unknown.

struct Position {
  std::uint32_t file = 0;  // An index into System::files.
  std::uint32_t line = 0;
  std::uint32_t column = 0;
  std::uint32_t tag = 0;  // For the builder's own use.
};

struct Operand {
  enum class Kind : std::uint8_t { Constant, Variable, Unknown, Shared };

  Kind kind = Kind::Constant;
  std::int32_t number = 0;

  static constexpr Operand constant(std::int64_t value) {
    return value < -largest_constant || value > largest_constant
               ? unknown()
               : Operand{Kind::Constant, static_cast<std::int32_t>(value)};
  }
  static constexpr Operand nil() { return {}; }
  static constexpr Operand local(Local variable) { return {Kind::Variable, static_cast<std::int32_t>(variable)}; }
  static constexpr Operand unknown() { return {Kind::Unknown}; }
  // A reference to the one record, of System::shared_variables fields, that every procedure can see.
  static constexpr Operand shared() { return {Kind::Shared}; }

  bool operator==(const Operand&) const = default;
};

// Each comment reads "operands -> results". Results may be left off from the end, and so may operands in brackets.
// Using nil as a record or as a sync object ends the process, as Exit does. A record has at most 1024 fields.
enum class Op : std::uint8_t {
  // Data. An unknown operand gives an unknown result, and so does arithmetic past System::integer_limit.
  Move,       // a, b, ... -> x, y, ...   All at once, as phi nodes need. With no operands, a jump or a silent step.
  Add,        // a, b -> a + b
  Subtract,   // a, b -> a - b
  Multiply,   // a, b -> a * b
  Divide,     // a, b -> a / b            Unknown if b is 0.
  Remainder,  // a, b -> a % b            Likewise.
  Equal,      // a, b -> flag             Also for references. Equal(a, 0) is "not a" and "a == nil".
  NotEqual,   // a, b -> flag
  Less,       // a, b -> flag
  LessEqual,  // a, b -> flag

  // Records stand for structs, small arrays, captured variables and closures. Each access is atomic.
  NewRecord,       // size, [first fields...] -> record
  Load,            // record, index -> value          An index out of range ends the process.
  Store,           // record, index, value            An unknown index gives up.
  FetchAdd,        // record, index, delta -> new value
  Swap,            // record, index, value -> old value
  CompareAndSwap,  // record, index, old, new -> flag

  // Control. A call through a function value or an interface is a Branch or Choose among Calls.
  Branch,     // condition     To next[0] if it is not 0, else to next[1].
  Choose,     //               To any of `next`: a free choice.
  Call,       // arguments... -> results...     Of `callee`. One that only a Return follows uses no stack.
  Spawn,      // arguments...                   Of `callee`.
  Defer,      // arguments...                   Of `callee`. To defer a close or an Unlock, wrap it in a procedure.
  RunDefers,  //               Runs this frame's deferred calls, last first. Return does too, after reading its values.
  Return,     // values...     Running off the end of a procedure returns nothing. Missing results are unknown.
  Goexit,     //               Runs all of the goroutine's deferred calls, then ends it.
  Exit,       //               Ends the process, and with it every wait: os.Exit, or a panic that nothing recovers.
  GiveUp,     //               What follows is not modelled. If it is reached, nothing holds, and `note` says why.

  // Channels. Nil blocks for ever. A message is one value; send a record for more.
  NewChannel,  // capacity -> channel      An unknown capacity gives up.
  Send,        // channel, [message]
  Receive,     // channel -> message, ok
  Close,       // channel
  Length,      // channel -> length
  Capacity,    // channel -> capacity
  Select,      //             Takes one of `cases`. With none it blocks for ever.

  // A context is its own Done channel: Receive from it. Background is nil, and WithValue is a Move.
  NewContext,  // parent, [has deadline] -> context     With a deadline or an unknown parent it may end at any time.
  Cancel,      // context                               And all below it. Nothing happens to nil.
  Cancelled,   // context -> flag                       Err() != nil.

  // A timer is its own channel: Receive from it. While armed it may fire at any time. Stop and Reset are Go 1.23's.
  // AfterFunc is a Spawn of a loop that receives (with `may_rest`) and calls the function.
  NewTimer,    // [periodic] -> timer      Armed.
  StopTimer,   // timer -> was armed
  ResetTimer,  // timer -> was armed

  // One kind of object is both Mutex and RWMutex. A writer that waits for readers keeps new readers out.
  NewMutex,  // -> mutex
  Lock,      // mutex
  Unlock,    // mutex
  RLock,     // mutex
  RUnlock,   // mutex
  TryLock,   // mutex -> flag
  TryRLock,  // mutex -> flag

  NewWaitGroup,   // -> group
  WaitGroupAdd,   // group, delta      Done adds -1. An unknown delta gives up.
  WaitGroupWait,  // group

  NewCond,    // -> cond
  CondWait,   // cond, mutex      Joins the queue, unlocks, sleeps and locks. Pass unknown for a lock that is left out.
  Signal,     // cond             Wakes the longest sleeper.
  Broadcast,  // cond

  // once.Do(f) is: first = OnceBegin(once); if first { f(); OnceEnd(once) }.
  NewOnce,    // -> once
  OnceBegin,  // once -> first      Blocks while another goroutine is between the two.
  OnceEnd,    // once
};

struct Case {
  enum class Kind : std::uint8_t {
    Send,
    Receive,
    Outside,  // Always possible: a timeout, a channel that is left out, MiGo's tau.
    Default,  // Possible unless a buffer, a close or a cancellation makes another case ready.
  };

  Kind kind = Kind::Outside;
  Operand channel;
  Operand message;           // What a Send sends.
  Local received = discard;  // What a Receive gets,
  Local ok = discard;        // and whether it was sent.
  StepId next = 0;
  Position position;
};

struct Step {
  Op op = Op::Move;
  std::vector<Operand> operands;
  std::vector<Local> results;
  std::vector<StepId> next;  // Where to go on; if empty, to the step below. steps.size() is the procedure's end.
  ProcedureId callee = 0;
  std::vector<Case> cases;
  Position position;
  bool may_rest = false;  // To wait here for ever is no failure, as for main in `select {}`.
  // On a Branch or Choose that can leave a loop: the loop, and in bit i whether next[i] leaves it. See Result::loops.
  LoopId loop = no_loop;
  std::uint32_t exits = 0;
  std::string note;  // Why a GiveUp gives up, or the name of what a New step makes.
};

struct Procedure {
  std::string name;
  std::uint32_t parameters = 0;
  std::uint32_t locals = 0;  // Counting the parameters.
  std::vector<Step> steps;   // It starts at the first.
};

struct System {
  std::vector<Procedure> procedures;
  ProcedureId entry = 0;  // What the main goroutine runs. It takes no parameters. The others go on after it returns.
  std::uint32_t shared_variables = 0;
  std::int32_t integer_limit = 32;  // Arithmetic whose result is larger than this in magnitude gives unknown.
  std::vector<std::string> files;
};

// Names one step of a system.
struct StepRef {
  ProcedureId procedure = 0;
  StepId step = 0;

  auto operator<=>(const StepRef&) const = default;
};

inline const Step& step_at(const System& system, StepRef ref) {
  return system.procedures[ref.procedure].steps[ref.step];
}

const char* name_of(Op op);

// Throws an Error that names the first step with a wrong number of operands, or an index out of range.
void validate(const System& system);

// A listing for people, one step a line.
void dump(std::ostream& out, const System& system);

}  // namespace chanwatch::checker
