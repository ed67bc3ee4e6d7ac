#pragma once

#include <cstdint>
#include <optional>
#include <string_view>

#include "static/go/ir.hpp"

// What the functions, types and packages of Go's standard library mean. What is not listed is unknown: it has no
// operation and no trait, and the absence of a trait says nothing.
namespace chanwatch::stdlib {

// clang-format off
enum class Package : std::uint8_t {
  None,  // Not the standard library, or none of these.
  Atomic, Context, Errgroup, Errors, Expvar, Flag, Fmt, Http, Io, Json, Log, Maps, Os, Quick, Random, Reflect, Runtime,
  Slices, Slog, Sync, Syscall, Testing, Time,
};

enum class Type : std::uint8_t {
  None,
  Mutex, RWMutex, WaitGroup, Once, Cond, Pool, Map,
  NotifyList,  // The waiters inside a Cond.
  AtomicBool, AtomicInteger, AtomicPointer, AtomicValue,
  Context, CancelFunc, Time, Timer, Ticker, ReflectValue, ReflectType,
  File, Writer, StringBuilder, Buffer, FormatState, Logger, SlogLogger, SlogHandler, Rand,
  Request, ResponseWriter, Url, FuncMap,
};

enum class Variable : std::uint8_t {
  None,
  Writer,     // os.Stdout, os.Stderr and io.Discard.
  Location,   // time.UTC and time.Local, which are not nil.
  Arguments,  // os.Args.
  Ending,     // os.Interrupt and os.Kill.
};

// Where several types have one, Function::receiver tells them apart.
enum class Operation : std::uint8_t {
  None,

  Lock, Unlock, TryLock, ReadLock, ReadUnlock, TryReadLock, ReadLocker,
  BindLock,  // The method value of a lock's method, or of Once.Do.
  OnceDo, OnceFunc,
  GroupAdd, GroupDone, GroupWait, GroupGo,
  NewCond, CondWait, CondSignal, CondBroadcast,
  NotifyAdd, NotifyWait, NotifyOne, NotifyAll, CheckCopy,  // What Cond's source comes down to.
  MapRange, PoolGet,
  AtomicLoad, AtomicStore, AtomicSwap, AtomicCompareAndSwap, AtomicAdd, AtomicAnd, AtomicOr,

  NewTimer, NewTicker, After, Tick, AfterFunc, StopTimer, ResetTimer,
  StartTimer, FireTimer, PassTimerChannel,  // Between package time and the runtime.
  Now, Sleep, Yield, KeepAlive,

  Background, WithCancel, WithDeadline, WithValue, ContextDone, ContextErr, ContextCause,

  Exit,
  Fatal,    // It logs and exits.
  Panic,    // It logs and panics.
  Goexit,
  EndTest,  // It calls Goexit.

  Print, Sprint, Fprint, Log, WriteString, NewError, ErrorsIs,
  ErrorsWalk,  // What errors.Is does once it knows whether its target can be compared.

  NewPipe, UsePipe, PullIterator, SortSlice, AddTemplateFuncs, Getenv, CountCpus,
  RandomBelow,      // From 0 up to its last argument.
  NewRandomSource,
  NewLogHandler,    // Of a writer and options.
  DefineFlag,       // Its name is the first argument.
  DefineFlagAt,     // Its name follows the variable.
  DefineFlagHook,   // Parsing calls what it is given.
  ParseFlags, ReadFlags,

  Identity,         // It gives back its argument.
  OffsetPointer, SpanPointer, CodeAddress, Protect, SystemCall, LoadPlugin, CallC,

  TypeOf, ValueOf, ValueInterface, Swapper,
  ValueOfTarget,    // What its argument points at may be assigned to.
  Assign,           // To anything that reflection has been given.
  MakeValue, MakeStruct, MakeFunc, MakeIterator, FindMethod, CallValue,
  Send, Receive, Select, Close,
  GiveAddress,
  ViewAddress,      // As any type.
};

enum Trait : std::uint64_t {
  // What becomes of its arguments. These are given only where there is no source, or the source misleads.
  KeepsNothing    = 1ULL << 0,   // It keeps, calls and operates on none of them.
  Keeps           = 1ULL << 1,   // They escape, and its results may be anything that has escaped.
  CallsNow        = 1ULL << 2,   // It may call the functions among them before it returns.
  CallsLater      = 1ULL << 3,   // And at any later time.
  Container       = 1ULL << 4,   // The first holds the others, and gives back only what it was given.

  // What code of the program's it may run.
  NoCallback      = 1ULL << 5,   // What it is given runs in another goroutine, later, or never.
  NoHooks         = 1ULL << 6,   // It registers no callback, and calls no method that its parameters do not declare.
  MovesValues     = 1ULL << 7,   // It does not use the values in its collection.
  Installs        = 1ULL << 8,   // Its package may later call its first argument after any receiver.
  Serves          = 1ULL << 9,   // It may run the HTTP handlers that have been registered.
  Formats         = 1ULL << 10,  // It formats its last, variadic argument, as fmt does.
  TakesFormat     = 1ULL << 11,  // By the format before that.

  // What else it does.
  NeverPanics     = 1ULL << 12,  // Whatever it is given.
  PanicsOnlyOnNil = 1ULL << 13,  // That is, on a nil receiver.
  SelfContained   = 1ULL << 14,  // It returns and uses no channel or lock of the program's, provided that its pointers
                                 // are not nil, its bounds() hold, and it is given and has installed nothing to call.
  OnlyComputes    = 1ULL << 15,  // It changes and calls nothing but its arguments.
  OnlyObserves    = 1ULL << 16,  // Only its result matters.
  NoEffect        = 1ULL << 17,  // It gives nothing, and changes no variable of the program's.
  Synchronises    = 1ULL << 18,  // Of sync or sync/atomic.
  Logs            = 1ULL << 19,  // Of log or log/slog, which pass their output to each other.
  AssignsPlainly  = 1ULL << 20,  // By reflection its package assigns no whole struct or array.

  // Its results.
  NeverNil        = 1ULL << 21,
  Positive        = 1ULL << 22,
  DoesIo          = 1ULL << 23,  // Whether it fails is up to the world.
  Parses          = 1ULL << 24,  // What it finds is up to what it is given.

  // Its last argument. See bounds().
  NeedsPositive   = 1ULL << 25,
  NeedsNatural    = 1ULL << 26,
  NeedsBase       = 1ULL << 27,
  NeedsFloatSize  = 1ULL << 28,

  SeeksMethods    = 1ULL << 29,  // Whatever its package says, it may call any exported method of an argument.

  // What its package does with a value that it gives to reflection.
  ReflectsPlainly = 1ULL << 30,  // It operates on no channel, keeps no reflect.Value, and copies no unexported field.
  OnlyInspects    = 1ULL << 31,  // And it assigns to nothing.
  AssignsError    = 1ULL << 32,  // To what its last argument points at.
  MakesArrays     = 1ULL << 33,  // It makes a type of slice or array that the source need not have.

  // How a service comes to its end.
  TakesSignals    = 1ULL << 34,  // Its last, variadic argument has the signals that it asks for.
  DeliversSignals = 1ULL << 35,
  Accepts         = 1ULL << 36,  // It fails only if its listener does, is closed or has a deadline.
  EndsListening   = 1ULL << 37,
};
// clang-format on

// The methods that a function looks for on an argument, beyond those that its parameter's type declares.
enum class Hooks : std::uint8_t {
  None,
  Printing,
  Logging,
  Encoding,
  Streams,
  Methods,  // Any exported one.
  All,      // And those of the value's parts.
};

struct Bounds {
  std::int64_t low = 0;
  std::int64_t high = 0;
  bool only_ends = false;
};

struct Function {
  Operation operation = Operation::None;
  Type receiver = Type::None;
  Package package = Package::None;
  bool is_listed = false;    // It has a row, and not only its package's traits.
  Hooks hooks = Hooks::All;  // On a parameter that declares no methods. See hooks_on.
  std::uint64_t traits = 0;

  bool has(std::uint64_t any) const { return (traits & any) != 0; }
  template <typename... Operations>
  bool is(Operations... any) const {
    return ((operation == any) || ...);
  }
  bool never_returns() const { return operation >= Operation::Exit && operation <= Operation::EndTest; }
  bool is_atomic() const { return operation >= Operation::AtomicLoad && operation <= Operation::AtomicOr; }
  std::optional<Bounds> bounds() const;  // It panics unless its last argument is within them.
  Hooks hooks_on(const ir::Type& parameter) const;
};

// A few hash lookups for a function of the standard library, and next to nothing for any other. A closure, a wrapper
// or a method value has only its package's traits. A package of the program's that shares a name has nothing.
Function lookup(const ir::Program& program, const ir::Function& function);
Function lookup(const ir::Program& program, ir::FunctionId function);                            // Which may be none.
Function callee(const ir::Program& program, const ir::Function& caller, const ir::Value& call);  // If it is static.
Function method(Type receiver, std::string_view name);  // For a call through an interface.
Function of_unsafe(std::string_view name);              // Which the IR has as built-in functions.

Type type_of(const ir::Program& program, ir::TypeId type);     // By its own name. The type may be none.
Type pointee_of(const ir::Program& program, ir::TypeId type);  // None unless it is a pointer.
Package package_of(const ir::Program& program, ir::TypeId type);
Package package_of(const ir::Package& package);
Variable variable_of(const ir::Program& program, const ir::Global& global);

// By the name that tracebacks give it, with no type arguments, where there is no program to say whose it is.
Function function_named(std::string_view name);
Type type_named(std::string_view name);

// The path of the package that keeps the callbacks of this function or type. That of log/slog is log.
std::string_view registry_of(std::string_view name);
bool is_hook(Hooks hooks, std::string_view method);

// Whether functions of this name never return, as a guess at a method of an interface such as testing.TB.
bool is_named_like_an_end(std::string_view method);

inline bool is_mutex(Type type) { return type == Type::Mutex || type == Type::RWMutex; }
inline bool is_atomic(Type type) { return type >= Type::AtomicBool && type <= Type::AtomicValue; }
inline bool synchronises(Package package) { return package == Package::Sync || package == Package::Atomic; }

}  // namespace chanwatch::stdlib
