#pragma once

#include <cstdint>
#include <span>
#include <string>
#include <vector>

// The part of a program that moves addresses about, tests flags and communicates, as code for a register machine. The
// monitor runs it from a process's real memory. Model files hold these records as they lie here, so they have no
// padding and never change.
namespace chanwatch {
struct Model;
}

namespace chanwatch::slice {

using TypeId = std::uint32_t;      // 0 is any type that reflection makes, which may have methods if it is Boxed.
using FunctionId = std::uint32_t;  // As in Model::functions.
using CellId = std::uint32_t;
using TextId = std::uint32_t;  // Into Model::texts.
using Run = std::uint32_t;     // Into Slice::words: a count, then so many numbers. Run 0 is empty.
using Step = std::uint32_t;    // Into Slice::instructions.
inline constexpr std::uint32_t none = UINT32_MAX;

// A register of its function, a small constant, or one of the first two values. Nil and false are the constant 0.
using Operand = std::uint32_t;
inline constexpr Operand unknown = 0;
inline constexpr Operand non_zero = 1;
inline constexpr Operand first_register = 2;
inline constexpr std::int32_t least_constant = -128;
inline constexpr std::int32_t greatest_constant = 1 << 24;
inline constexpr Operand first_constant = 1U << 31;
constexpr Operand constant(std::int32_t value) { return first_constant + (value - least_constant); }
constexpr bool is_register(Operand operand) { return operand >= first_register && operand < first_constant; }
constexpr std::int32_t value_of(Operand operand) {
  return static_cast<std::int32_t>(operand - first_constant) + least_constant;
}

enum class Kind : std::uint16_t {
  Plain,   // It holds nothing that is followed.
  Scalar,  // A bool or an integer.
  // Each of these is a leaf: one register holds a value of it.
  Pointer,
  Slice,
  Map,
  Channel,
  Function,
  Interface,
  Unsafe,
  Container,  // The inside of a sync.Pool or a sync.Map: the interfaces that were put there.
  // The leaves of these are those of their parts. An array has those of one element.
  Struct,
  Array,
};
constexpr bool is_leaf(Kind kind) { return kind >= Kind::Pointer && kind <= Kind::Container; }

struct Type {
  enum Flag : std::uint16_t {
    Signed = 1,
    Boxed = 2,     // An interface may hold it.
    Revealed = 4,  // Reflection may copy a value of it.
    Cast = 8,      // Unsafe code may have put a value of it anywhere.
    Time = 16,     // A channel of these may be a timer's.
    InArray = 32,  // It is the element of some slice or array.
    Exposed = 64,  // If a value of it escapes, so do its unexported fields.
  };

  Kind kind = Kind::Plain;
  std::uint16_t flags = 0;
  std::uint32_t size = 0;
  std::uint32_t shape = 0;  // The first of the types whose pointers convert to each other.
  TextId name = 0;          // As ObjectGraph::type_names has it.
  TypeId element = 0;
  TypeId key = 0;
  TypeId pointer = 0;  // To it, if that has methods.
  Run leaves = 0;      // Cells.
  Run fields = 0;      // Three numbers for each that is not plain: its offset, its type, and whether it is open.
  Run methods = 0;     // Pairs of a selector and a function, ascending. An interface's function is `none`.
};

inline constexpr std::size_t filter_words = 8;

// A place, relative to an address.
struct Cell {
  enum Flag : std::uint32_t {
    Stable = 1,    // A scalar that only the stores of this slice can change.
    NeverNil = 2,  // Once the program has started.
    Aliased = 4,   // Pointers to it are passed about, so it has the key of its type.
    InMap = 8,     // These two lie behind the address, where Go's runtime keeps them.
    InChannel = 16,
  };

  std::uint32_t offset = 0;
  std::uint32_t stride = 0;  // Unless it is 0, the place is at any multiple of this from `offset`.
  TypeId type = 0;
  std::uint32_t key = 0;  // Places with different keys are different memory. Below Slice::keys.
  std::uint32_t flags = 0;
  TypeId whole = 0;  // The map that it is in.
  // A Bloom filter of the places in the source that may have made the object, or 0 for any. Cells whose filters share
  // no bit are different memory.
  Run makers = 0;
};

// An instruction reads its `uses` and then writes its `results`.
enum class Op : std::uint8_t {
  Move,       // Each use to its result.
  Narrow,     // An integer to another type.
  Join,       // Either of two uses.
  Global,     // The address of variable x.
  Offset,     // An address plus x, and any multiple of y.
  Load,       // From cell x at an address.
  Store,      // An address, then the value for cell x.
  Overwrite,  // The scalars in cell x at an address may change.
  New,        // An object that starts with the uses in the cells of run x.
  Closure,    // Of function x, with the uses as its captures.
  Box,        // An interface that holds a value of type x.
  Assert,     // An interface to the leaves of type x, and with `Tries` whether that worked.
  Binary,     // `code` is an Operator.
  Branch,     // To x if the use is not 0, and else to y.
  Jump,       // To x.
  Return,
  Stop,    // A panic.
  Call,    // At site x: the function or the receiver, then the arguments.
  Select,  // The y cases from x on. It uses each channel and what is sent. It gives the index, ok, and what is
           // received.
  Sync,    // `code` is an Action, on the y bytes at an address, which is one of the objects in the model's list x.
  Rearm,   // A timer, which will run its function again.
  Lose,    // Code that cannot be followed gets the uses.
  Reveal,  // Reflection gets an interface. `code` is a Reflection.
  Recall,  // An interface that reflection gives back, from what has been revealed and has not escaped.
  Mark,    // `code` is a Marker.
};

enum class Operator : std::uint8_t { Equal, NotEqual, Less, LessEqual, And };
enum class Reflection : std::uint8_t { Reads, Assigns, Swaps, CopiesError, Escapes };
enum class Marker : std::uint8_t { BuiltIn, RunDefers };

struct Instruction {
  enum Flag : std::uint16_t {
    Deferred = 1,  // It may happen at any time from now on, and nothing waits for it here.
    Spawned = 2,   // Likewise.
    Tries = 4,     // It does not wait or panic.
    Shared = 8,    // Reflection or unsafe code can reach the memory. For a Load, errors.As can.
    Recovers = 16,
    Placed = 32,       // A Sync that counts only on the objects that are followed, as its caller's site has the rest.
    HeadsLoop = 64,    // It is the first thing that an endless loop does.
    Starts = 128,      // The function has closed or started something before it.
    Requests = 256,    // It has sent something before it.
    InBareLoop = 512,  // The loop that it heads does no work of the program's own.
  };

  Op op = Op::Mark;
  std::uint8_t code = 0;
  std::uint16_t flags = 0;
  std::uint16_t use_count = 0;
  std::uint16_t result_count = 0;
  std::uint32_t operands = 0;  // Into Slice::words.
  std::uint32_t x = 0;
  std::uint32_t y = 0;
  std::uint32_t line = 0;
  TextId subject = 0;

  bool has(std::uint16_t any) const { return (flags & any) != 0; }
  bool is_postponed() const { return has(Deferred | Spawned); }
};

// What the alias analysis found for a call, in all its contexts.
struct Site {
  enum Flag : std::uint32_t {
    Optional = 1,  // It may run none of the callees.
    Opaque = 2,    // It may run code that cannot be followed.
    Open = 4,      // The callees are not known here. The site of the function's caller has them.
    Blind = 8,     // A callee need not exist as a value, unless it is a literal.
  };

  FunctionId direct = none;
  std::uint32_t selector = none;
  std::uint32_t callees = 0;  // Into Model::lists.
  Run effects = 0;            // Pairs of an Action and a list of objects.
  std::uint32_t flags = 0;
};

struct Case {
  enum Flag : std::uint32_t {
    Sends = 1,
    Discards = 2,  // What it receives is not used, or is an error.
    Stops = 4,     // Only a Close, a cancellation or a signal makes it ready.
  };

  std::uint32_t flags = 0;
  std::uint32_t objects = 0;  // Into Model::lists.
  Run cells = 0;              // Of an element's leaves.
  TypeId element = 0;
};

struct Register {
  enum Flag : std::uint32_t {
    Variable = 1,  // The address of one that the compiler may keep in the frame, with no address.
    Several = 2,   // It stands for all the elements of an array.
    Large = 4,     // It is part of a value that the compiler may keep behind a pointer.
  };

  TypeId type = 0;
  std::uint32_t flags = 0;
};

struct Function {
  enum Flag : std::uint32_t {
    Wrapper = 1,
    Unnamed = 2,  // Memory does not show whether a value of it exists.
    Boxes = 4,    // It has a captured variable as a register, which the compiler may keep behind a pointer.
    Accepts = 8,  // Its last result is nil unless its listener fails.
    EndsListening = 16,
    DeliversSignals = 32,
    Literal = 64,
    Small = 128,    // The compiler may inline it and leave no trace.
    Fetches = 256,  // It gives a value, and not just a count or how it has fared.
    CallsGoexit = 512,
  };

  Step first = 0;  // It has no code if this is `end`.
  Step end = 0;
  Step recovery = none;         // Where it goes on after a recovered panic.
  std::uint32_t registers = 0;  // Into Slice::registers. The parameters come first, and then the captures.
  std::uint32_t register_count = 0;
  std::uint32_t parameters = 0;
  std::uint32_t captures = 0;
  TypeId receiver = 0;  // The type of its first parameter.
  TypeId signature = 0;
  Run results = 0;   // The type of each.
  Run spans = 0;     // The first and last line of each statement that has several.
  Run captured = 0;  // The functions that it may capture, and that the compiler may know with no value in memory.
  Run bodies = 0;    // Of its loops over functions, whose defers are its own.
  std::uint32_t flags = 0;

  bool has(std::uint32_t any) const { return (flags & any) != 0; }
};

struct Global {
  enum Flag : std::uint32_t {
    Aliased = 1,  // Its address is passed about.
    Foreign = 2,  // Code that cannot be followed uses it.
    Guard = 4,    // A flag or a lock.
  };

  TextId name = 0;  // As the linker has it, but with nothing escaped.
  TypeId type = 0;
  std::uint32_t flags = 0;
};

// What a method such as Close leaves in its receiver.
struct Closing {
  TypeId owner = 0;
  CellId cell = 0;  // A channel that it closes, or a scalar that it sets to `value`.
  std::int32_t value = 0;
};

struct Slice {
  std::vector<Type> types;
  std::vector<Cell> cells;
  std::vector<Instruction> instructions;
  std::vector<Site> sites;
  std::vector<Case> cases;
  std::vector<Register> registers;
  std::vector<Function> functions;
  std::vector<Global> globals;
  std::vector<Closing> closings;
  std::vector<std::uint32_t> words;
  std::uint32_t keys = 0;
  FunctionId timers = 0;  // As the model's routines of these names.
  FunctionId background = 0;
  std::uint32_t unplaced = 0;   // A list of the objects that the program can get at in ways that no pointer shows.
  std::uint32_t signalled = 0;  // A list of the channels that only a terminating signal is ever sent on.

  bool empty() const { return functions.empty(); }
  std::span<const std::uint32_t> run(Run id) const { return {words.data() + id + 1, words[id]}; }
  std::span<const Operand> uses(const Instruction& at) const { return {words.data() + at.operands, at.use_count}; }
  std::span<const Operand> results(const Instruction& at) const {
    return {words.data() + at.operands + at.use_count, at.result_count};
  }
  std::span<const Instruction> code_of(const Function& function) const {
    return {instructions.data() + function.first, instructions.data() + function.end};
  }
  const Register& register_of(const Function& function, Operand operand) const {
    return registers[function.registers + operand - first_register];
  }
};

// Calls `visit` with each step that can follow this one.
template <typename Visit>
void for_each_next(const Instruction& instruction, Step at, Visit visit) {
  if (instruction.op == Op::Branch || instruction.op == Op::Jump) {
    visit(instruction.x);
  }
  if (instruction.op == Op::Branch) {
    visit(instruction.y);
  } else if (instruction.op != Op::Jump && instruction.op != Op::Return && instruction.op != Op::Stop) {
    visit(at + 1);
  }
}

// Says which invariant the model's slice breaks, or nothing.
std::string find_defect(const Model& model);

}  // namespace chanwatch::slice
