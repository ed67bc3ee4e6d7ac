#pragma once

#include <cstdint>
#include <limits>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "static/model/slice.hpp"

// The behavioural types of a program: its control flow with the data erased.
namespace chanwatch {

using PointId = std::uint32_t;
using RoutineId = std::uint32_t;
using ObjectId = std::uint32_t;
using ListId = std::uint32_t;  // Into Model::lists. List 0 is empty.
inline constexpr std::uint32_t no_id = std::numeric_limits<std::uint32_t>::max();

// The values are stored in model files.
enum class Action : std::uint8_t {
  // Targets are objects. No target means that the object is unknown.
  Send,
  Receive,
  Close,
  Lock,
  Unlock,
  ReadLock,
  ReadUnlock,
  GroupAdd,
  GroupWait,
  CondWait,
  CondWake,
  Make,
  // Targets are routines, of which one runs.
  Call,
  Spawn,
  Defer,  // Registers a call. The Call points before each Return run it.
  // No targets.
  Select,  // Leads to its cases, and to what follows its default.
  Choice,
  Return,
};
inline constexpr std::size_t object_actions = static_cast<std::size_t>(Action::Make) + 1;

inline bool acts_on_objects(Action action) { return action <= Action::Make; }
inline bool takes_lock(Action action) { return action == Action::Lock || action == Action::ReadLock; }
inline bool runs_routines(Action action) { return action >= Action::Call && action <= Action::Defer; }
std::string_view name_of(Action action);

struct Point {
  Action action = Action::Choice;
  bool is_case = false;      // A Send or Receive that belongs to a Select.
  bool has_default = false;  // Select.
  bool optional = false;     // Call: it may also run code that does nothing of interest, and return.
  bool recovers = false;     // Defer: after a panic, the routine may return to its caller.
  bool indirect = false;     // Done inside reflect, so no event carries this position.
  RoutineId routine = 0;
  std::uint32_t line = 0;
  ListId targets = 0;
  ListId next = 0;
  std::uint32_t subject = 0;  // Into Model::texts: the source text of the channel or lock.
  // Unless it is 0, this ties an unlock, or the Defer of one, to the lock of the same object that always precedes it in
  // the same run of the routine.
  std::uint32_t pair = 0;
};

// One source statement. A stack frame says no more of its position than this, as line tables have no columns.
struct Site {
  std::uint32_t first_line = 0;
  std::uint32_t last_line = 0;
  ListId points = 0;  // What the statement does.
  ListId resume = 0;  // Where it goes on when one of its calls returns.
  ListId defers = 0;  // The Defer points that may have run by then.
};

// The type of one function in one calling context.
struct Routine {
  std::uint32_t function = 0;
  PointId entry = 0;
  PointId first = 0;  // Its points are [first, end).
  PointId end = 0;
  bool frameless = false;   // A wrapper, or the operation of `defer close(c)`: no stack frame maps to it.
  std::vector<Site> sites;  // By line, and disjoint.
};

enum class CodeOrigin : std::uint8_t { Main, Dependency, Standard };

// A function that the program can reach. One with no routines neither communicates nor starts a goroutine.
struct ModelFunction {
  std::string name;
  std::uint32_t file = no_id;
  std::uint32_t line = 0;
  CodeOrigin origin = CodeOrigin::Standard;
  bool built_in = false;  // What it does is accounted for at its call sites.
  // Of a generic function, for each type argument: the name of its basic type, "*" for a pointer, or else nothing.
  std::vector<std::string> shapes;
  bool always_acts = false;  // It has a routine in every context, so whatever calls it is a Call point.
};

// All the channels or locks that one place in the source makes, in one calling context.
struct Object {
  std::string name;
  std::uint32_t function = no_id;
  std::uint32_t file = no_id;
  std::uint32_t line = 0;
  std::int64_t capacity = -1;  // Of a channel, when it is a constant.
  bool channel = false;
  bool single = false;   // It stands for at most one object in any execution, whose state nothing overwrites.
  bool escaped = false;  // Reflection, unsafe or foreign code can reach it.
  bool hidden = false;   // The program may get back to it from an integer or from C, where no heap walk follows.
};

struct Model {
  std::string program;
  std::string go_version;
  std::vector<std::string> files;
  std::vector<std::string> built_in_packages;  // All code in these is as ModelFunction::built_in.
  std::vector<std::string> texts{""};
  std::vector<ModelFunction> functions;
  std::vector<Routine> routines;
  std::vector<Point> points;
  std::vector<Object> objects;
  std::vector<std::uint32_t> list_starts{0, 0};
  std::vector<std::uint32_t> list_items;

  RoutineId main = 0;        // Package initialisation, then main.main.
  RoutineId timers = 0;      // What the runtime may run when a timer fires.
  RoutineId background = 0;  // What may run at any time: finalizers, cleanups, coroutines and calls from C.
  std::string unbounded;     // Why code outside the model may run, if it may.
  std::vector<std::uint8_t> fingerprint;  // Of the compiled code. Empty for a library.
  std::string offline;  // What the offline check found, as a serialised CheckReport. Empty if it was not run.
  slice::Slice slice;   // Empty for a library, and in a model of release 0.1.

  std::span<const std::uint32_t> list(ListId id) const {
    return {list_items.data() + list_starts[id], list_items.data() + list_starts[id + 1]};
  }
  const ModelFunction& function_of(RoutineId routine) const { return functions[routines[routine].function]; }
  const Site* site_at(RoutineId routine, std::uint32_t line) const;
};

// Says which invariant a model breaks, or nothing. The rest of chanwatch indexes a checked model freely.
std::string find_model_defect(const Model& model);

}  // namespace chanwatch
