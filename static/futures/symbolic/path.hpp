#pragma once

#include <z3++.h>

#include <array>
#include <map>
#include <set>

#include "report/finding.hpp"
#include "static/futures/spec.hpp"
#include "static/go/ir.hpp"

// The symbolic state of a Go function and its future, side by side. Every term is an integer or an array of integers.
// A channel or a WaitGroup is the integer that identifies it, so two names may be one channel unless proved otherwise.
namespace chanwatch::futures {

using z3::expr;

// Thrown where the code does something that is not followed.
struct Unsupported {
  std::string reason;
};

inline constexpr std::int32_t no_object = -1;

// A Go value.
struct Datum {
  enum class Kind : std::uint8_t {
    Scalar,   // terms: the value. In the content of a slice, an array of them.
    Tuple,    // parts: the fields.
    Pointer,  // terms: 1 unless it is nil, and for an element its index. `type` is what it points to.
    Slice,    // terms: offset and length. `type` is the element's. A pointer to an array is one too.
    Closure,  // parts: the captured variables.
    Boxed,    // parts: the value in an interface. `type` is the dynamic one.
    Timer,    // The channel of time.After.
    Opaque,   // terms: 1 unless it is nil. Nothing else is known.
  };

  Kind kind = Kind::Opaque;
  ir::TypeId type = ir::none;
  std::vector<expr> terms;
  std::vector<Datum> parts;
  std::int32_t object = no_object;
  std::vector<std::int32_t> fields;  // From the object down to what a pointer points to.
  ir::FunctionId function = ir::none;
  bool is_harmless = false;  // An opaque value that leads to none of the program's code or variables.
};

struct Object {
  enum class State : std::uint8_t {
    Own,      // No other goroutine can reach it.
    Shared,   // Only functions that have futures can.
    Exposed,  // Any code can, so every read gives any value.
    Stale,    // A slice that was appended to, or a timer that was used.
  };

  State state = State::Own;
  std::string label;           // The variable's name, "[]" for a slice's elements, or empty if it is unknown.
  ir::TypeId type = ir::none;  // Of the variable, or of an element.
  Datum content;
};

// A call, with what it is given.
struct Invocation {
  ir::ValueId call;
  Datum callee;  // A function, an interface, or nothing for a built-in.
  std::vector<Datum> arguments;
};

struct Frame {
  ir::FunctionId function = ir::none;
  ir::ValueId result = ir::none;  // In the caller's frame.
  std::int32_t block = 0;
  ir::ValueId next = 0;
  std::uint32_t line = 0;
  std::map<ir::ValueId, Datum> values;
  std::vector<Invocation> deferred;
};

struct FutureFrame {
  FutureId future = 0;
  NodeId at = 0;
  std::vector<expr> slots;
};

// Words around a value, which is filled in once the solver has found one.
struct Phrase {
  std::string before;
  std::vector<Leaf> leaves;
  std::vector<expr> terms;
  std::string after;
};

struct Path {
  struct Step {
    Position position;
    std::string operation;
    Phrase action;
  };

  std::vector<Frame> frames;
  std::vector<Object> heap;
  std::vector<Datum> locked;  // The mutex that it holds, if any.
  bool locked_to_read = false;
  std::vector<FutureFrame> future;
  // The k-th WaitGroup that the code makes is the k-th that the future declares, and is numbered -k.
  expr last_made_group;
  expr last_declared_group;

  std::vector<expr> conditions;  // What was decided on the way.
  std::vector<expr> facts;       // What holds anyway, such as ranges.

  std::set<std::pair<ir::FunctionId, std::int32_t>> quiet_loops;  // Whose headers were passed since the last action.
  bool is_paired = false;    // The future's loop has been taken for one of the code's, and owes it a round.
  bool has_guessed = false;  // Another choice of the future might have served better.
  bool has_sampled = false;  // It has met an `any` whose values the composition only samples.
  bool is_choosing = false;  // It has made a choice that no action has borne out yet.

  // Since the last invariant.
  bool has_acted = false;
  std::vector<expr> inputs;  // What the standard library has returned.
  std::vector<Step> steps;
  Position turn;  // Of the first branch since the last action.
};

inline std::int32_t add_object(Path& path, Object object) {
  path.heap.push_back(std::move(object));
  return static_cast<std::int32_t>(path.heap.size()) - 1;
}

// Gives a value to an instruction of the last frame, unless that is none.
inline void define(Path& path, ir::ValueId id, Datum value) {
  if (id != ir::none) {
    path.frames.back().values[id] = std::move(value);
  }
}

// z3 4.8's move assignment leaks the old term.
inline void set(expr& target, const expr& value) { target = value; }

}  // namespace chanwatch::futures
