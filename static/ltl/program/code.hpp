#pragma once

#include <deque>
#include <map>
#include <set>
#include <string>
#include <vector>

#include "static/go/ir.hpp"
#include "static/ltl/program/word.hpp"

// The program as instructions on registers. Most are private to a goroutine. The rest are requests, which touch what
// goroutines share, and only there do goroutines interleave.
namespace chanwatch::data {

// Registers in a row, within a frame.
struct Range {
  std::uint32_t at = 0;
  std::uint32_t size = 0;

  Range part(std::uint32_t offset, std::uint32_t words = 1) const { return {at + offset, words}; }
};

// The comments give the inputs, then what else the instruction carries.
enum class Op : std::uint8_t {
  Constant,    // `number`, then zeros.
  Text,        // The string `text`.
  Opaque,      // A string or an error whose content is not known.
  Move,        // Any number of ranges, which are joined.
  Arithmetic,  // Left, right.
  Equal,       // Left, right. Gives `either` if Go leaves it open.
  Offset,      // Base, index. `number`: the words in an element.
  ReadLocal,   // Variable, offset.
  WriteLocal,  // Variable, offset, value.
  Grow,        // Length. `number`: the bytes in an element. Gives the largest capacity that `append` may choose.
  TextLength,
  TextByte,   // String, index.
  TextSlice,  // String, low, high.
  TextJoin,
  TextOrder,  // Gives -1, 0 or 1.
  Closure,    // The captures. `target`: the routine.
  Interface,  // The value, of `type`. `number`: whether it can be compared.
  Assert,     // The interface. Gives a value of `type`, and whether it is one.
  Jump,
  Branch,   // Goes to `target` if its input is false.
  Loop,     // Lies on every cycle, so that endless computing is noticed.
  Require,  // Panics with `text` if its input is zero. `number`: whether that is beyond recovery.
  Call,     // The function or the receiver unless it is static, then arguments. `target`: the routine or the selector.
  Defer,    // Likewise.
  Return,
  RunDefers,
  Unwind,  // Passes a panic to the caller, or goes to `target` if it was recovered.
  Panic,
  Recover,
  Goexit,

  // Requests. The first input of those from Load to Signal is an address. The first three may have a `target`,
  // where the same is done part by part.
  Load,
  Store,        // Value.
  Copy,         // Source, words.
  Update,       // Operand. Applies `arithmetic`, and gives the old value.
  Swap,         // Value.
  CompareSwap,  // Old value, new value.
  Lock,         // Waits for zero, and stores one.
  AwaitZero,
  ReadLock,   // Waits for zero, and adds one to the next word. `number`: whether it fails instead of waiting.
  AddWaiter,  // These three keep a set of goroutines.
  Sleep,
  Signal,
  Allocate,  // Count, and how many more elements it may turn out to have. `target`: the kind.
  // A slice of open capacity, the length wanted, for an append the result of Grow, and a word that is about to be
  // overwritten. Gives `has_room`, or else the capacity that a new array must allow for.
  Reserve,
  FixCapacity,  // A slice of open capacity. Gives that.
  Communicate,  // Each case's channel, and value if it sends. `number`: whether it has a default.
  Close,        // Gives whether the channel was open.
  Length,
  Capacity,
  Spawn,   // As Call.
  Choose,  // Lowest, highest. With a `text` it is a way that Go leaves open, and that is what 1 means.
  Begin,   // The packages are initialised.
  Yield,   // Does nothing, but ends a step.
  Spin,    // The goroutine computes for ever.
  Exit,
  Lost,  // `text`: what is not modelled. `number`: whether only a race leads here.
};

inline constexpr Word either = 2;
inline constexpr Word has_room = -1;

inline bool is_request(Op op) { return op >= Op::Load; }
inline bool is_on_memory(Op op) { return op >= Op::Load && op <= Op::Signal; }

enum class Callee : std::uint8_t { Static, Closure, Method };

// What a race with a request means.
enum class Access : std::uint8_t {
  Synchronised,
  GroupAdd,
  Mirror,  // It shows a local to the formula, and is no part of the program.
  Plain,
  Unordered,  // A read that the compiler may swap with another.
  Wide,       // Of a string, a slice or an interface.
};
inline bool is_plain(Access access) { return access >= Access::Plain; }

// The plain writes that other goroutines may not have seen yet.
struct BufferedWrites {
  std::map<std::int32_t, std::uint64_t> writes;  // Their classes, by Instruction::variable.
  bool has_callers = false;                      // Those from before the routine was called may be among them.

  bool operator==(const BufferedWrites&) const = default;
};

// Classes of places, a bit each. Two accesses to one place always share a class.
struct Footprint {
  std::uint64_t reads = 0;
  std::uint64_t writes = 0;

  // Behind a pointer, a word is known only by what it holds.
  static std::uint64_t of(Cell cell) { return std::uint64_t{1} << static_cast<int>(cell); }
  // The two ends of the channels with one type of element.
  static std::uint64_t of_end(ir::TypeId element, bool sends) {
    return std::uint64_t{1} << (8 + element % 11 * 2 + (sends ? 1 : 0));
  }
  static std::uint64_t of_channel(ir::TypeId element) { return of_end(element, true) | of_end(element, false); }
  // A global whose address is never taken.
  static std::uint64_t of_global(ObjectId global) { return std::uint64_t{1} << (30 + global % 34); }

  void operator|=(Footprint other) {
    reads |= other.reads;
    writes |= other.writes;
  }
  bool conflicts_with(Footprint other) const {
    return ((writes & (other.reads | other.writes)) | (reads & other.writes)) != 0;
  }
  bool operator==(const Footprint&) const = default;
};

// One way for a Communicate to go. Its result is the case's index, whether a value came, then each received value.
struct Case {
  bool sends = false;
  bool is_timer = false;      // It may be ready, or not yet, at any moment.
  std::uint32_t operand = 0;  // Where its channel is among the request's words. A sent value follows.
  std::uint32_t size = 0;     // Of an element.
  std::uint32_t result = 0;
  ir::TypeId element = ir::none;
  std::uint32_t line = 0;
  std::string subject;
};
inline constexpr std::int32_t way_default = -1;
inline constexpr std::int32_t way_closed = -2;  // A send found its channel closed.
inline constexpr std::int32_t way_park = -3;
inline constexpr std::int32_t way_tear = -4;  // Of a request on memory.

struct Instruction {
  Op op = Op::Lost;
  Range out;
  std::vector<Range> in;
  Word number = 0;
  std::uint32_t target = 0;
  ir::TypeId type = ir::none;
  std::string text;  // For a request on a primitive, how a trace tells of it.
  Operator arithmetic = Operator::Add;
  Integer integer;
  Callee callee = Callee::Static;
  std::vector<Case> cases;
  bool assigns = false;    // To a variable of the source.
  bool is_polled = false;  // A select with a default may be its partner, so it matters whether it waits already.
  ObjectId global = 0;     // What its address points into, if that is plain.
  Footprint footprint;     // That of a call is all that the callee may do.
  Access access = Access::Synchronised;
  std::int32_t variable = 0;                  // Not zero if it accesses all of a variable of one word.
  std::vector<std::uint32_t> empty_pointers;  // Which of its words point to values of no size. See Op::Equal.
  std::int32_t file = ir::none;
  std::uint32_t line = 0;

  std::vector<std::uint32_t> kept;  // The registers that matter while a goroutine stands here.
  Footprint ahead;                  // All that its routine may do afterwards.
  BufferedWrites buffered;          // When a goroutine gets here.

  bool can_tear() const { return target != 0 && is_on_memory(op); }
};

struct Routine {
  std::string name;
  std::uint32_t line = 0;
  bool is_users = false;  // Neither in the standard library nor written by the compiler.
  bool is_wrapper = false;
  bool is_of_sync = false;  // Or of sync/atomic.
  bool is_value = false;    // It may be called through a function value.
  bool is_black_box = false;
  std::uint32_t parameters = 0;  // Words. They come first, and the captures follow.
  std::vector<Cell> cells;
  std::vector<Instruction> code;

  // If it defers anything: the registers of that list and of the panic under way, and where a panic goes.
  std::uint32_t defers = 0;
  std::uint32_t panic = 0;
  std::uint32_t unwind = 0;
};

// An object is some number of elements. A channel has its length and whether it is closed before them.
struct ObjectKind {
  ir::TypeId type = ir::none;
  std::vector<Cell> cells;  // Of an element.
  std::string name;         // Of the variable, if it is one.
  bool is_channel = false;
  bool is_array = false;
  bool is_watched = false;  // The formula names it.
  bool escapes = false;     // Of a global: its address is taken.
  ObjectId mirror = 0;      // The global that shows a local's last value to the formula.
};
inline constexpr std::uint32_t channel_header = 2;

struct Code {
  std::deque<Routine> routines;  // The first initialises the packages, and calls main.
  std::deque<ObjectKind> kinds;
  std::vector<std::uint32_t> globals;    // The kind of each, by id from one.
  std::vector<std::int32_t> routine_of;  // By function.
  std::set<ir::TypeId> unprintable;      // Their Error or String method may change something, or never return.
  bool has_empty_parts = false;          // Two pointers to values of no size may differ, and yet be one word.
};

// An instruction.
struct Site {
  std::uint32_t routine = 0;
  std::uint32_t pc = 0;
};

}  // namespace chanwatch::data
