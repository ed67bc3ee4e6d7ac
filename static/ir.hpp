#pragma once

#include <absl/container/inlined_vector.h>

#include <cstdint>
#include <string>
#include <utility>
#include <vector>

// A Go program as typed SSA, as the front end exports it. Every id indexes a table of Program or Function.
namespace chanwatch::ir {

using TypeId = std::int32_t;
using FunctionId = std::int32_t;
using ValueId = std::int32_t;
using SelectorId = std::int32_t;
inline constexpr std::int32_t none = -1;

// The ops of go/ssa. Operands come in go/ssa's order; the comments give what else a value carries.
enum class Op : std::uint8_t {
  Param,
  Capture,
  Const,     // texts: the value, absent for nil and zero structs.
  Global,    // numbers: the global.
  Function,  // numbers: the function.
  Alloc,
  BinOp,    // texts: the operator.
  UnOp,     // texts: the operator.
  Builtin,  // operands: none, arguments. numbers: CallMode. texts: name, subject.
  Call,     // operands: callee, arguments. numbers: CallMode. texts: subject.
  Invoke,   // operands: receiver, arguments. numbers: CallMode, selector.
  ChangeInterface,
  ChangeType,
  Convert,
  MultiConvert,
  SliceToArrayPointer,
  Extract,    // numbers: the index.
  Field,      // numbers: the index.
  FieldAddr,  // numbers: the index.
  If,
  Index,
  IndexAddr,
  Jump,
  Load,
  Lookup,
  MakeChan,  // texts: what it is assigned to. numbers: its file, in an initializer.
  MakeClosure,
  MakeInterface,
  MakeMap,
  MakeSlice,
  MapUpdate,
  Next,
  Panic,
  Phi,  // numbers: the predecessor of each operand. texts: the variable.
  Range,
  Receive,  // texts: subject.
  Return,
  RunDefers,
  Select,  // operands: channel and sent value of each case. numbers: blocking, then sends and line of each case.
  Send,    // texts: subject.
  Slice,
  Store,
  TypeAssert,  // numbers: the asserted type.
};

enum class CallMode : std::uint8_t { Call, Go, Defer };

struct Value {
  Op op = Op::Const;
  TypeId type = none;
  std::uint32_t line = 0;
  absl::InlinedVector<ValueId, 4> operands;
  absl::InlinedVector<std::int32_t, 4> numbers;
  std::vector<std::string> texts;

  bool is_call() const { return op == Op::Call || op == Op::Invoke || op == Op::Builtin; }
  CallMode mode() const { return static_cast<CallMode>(numbers[0]); }
  std::size_t case_count() const { return operands.size() / 2; }
  bool case_sends(std::size_t index) const { return numbers[1 + 2 * index] != 0; }
  std::uint32_t case_line(std::size_t index) const { return numbers[2 + 2 * index]; }
};

struct Block {
  ValueId first = 0;
  ValueId end = 0;
  std::vector<std::int32_t> next;
};

enum class FunctionKind : std::uint8_t { External, Initializer, LoopBody, Wrapper, Source };

struct Function {
  std::string name;
  FunctionKind kind = FunctionKind::External;
  std::int32_t package = none;
  FunctionId parent = none;
  FunctionId link = none;  // The body that go:linkname gives an external function.
  std::int32_t file = none;
  std::uint32_t line = 0;
  TypeId signature = none;
  std::vector<TypeId> type_arguments;
  std::int32_t params = 0;  // The first values, the receiver included. The captures follow.
  std::int32_t captures = 0;
  std::vector<std::pair<std::uint32_t, std::uint32_t>> spans;  // The lines of each statement that has several.
  std::vector<Block> blocks;
  std::vector<Value> values;
};

enum class TypeKind : std::uint8_t { Basic, Unsafe, Pointer, Slice, Array, Chan, Map, Struct, Tuple, Func, Interface };

struct Field {
  std::string name;
  TypeId type = none;
  bool open = false;  // Reflection can go through it: exported or embedded.
};

// A named type repeats the structure of its underlying type.
struct Type {
  TypeKind kind = TypeKind::Basic;
  std::string name;
  TypeId underlying = none;
  TypeId elem = none;
  TypeId key = none;
  std::int64_t length = 0;    // Of an array.
  TypeId pointer = none;      // The pointer to this type, where that has methods.
  std::vector<Field> fields;  // Of a struct or tuple; a function's parameters.
  std::vector<TypeId> results;
  std::vector<std::pair<SelectorId, FunctionId>> methods;  // Sorted. An interface's have no function.
};

enum class Origin : std::uint8_t { Main, Dependency, Standard };

struct Package {
  std::string path;
  Origin origin = Origin::Standard;
  bool opaque = false;  // Beyond Go's type system, so exported with no bodies.
  bool imports_unsafe = false;
  FunctionId init = none;
};

struct Selector {
  std::string name;
  TypeId signature = none;
  bool exported = false;
};

struct Global {
  std::string name;
  TypeId type = none;
  std::int32_t package = none;
  std::int32_t file = none;
  std::uint32_t line = 0;
};

struct Program {
  std::string name;
  std::string go_version;
  // What go.mod or a //go:debug line may bring back from older releases.
  bool stale_ticks = false;  // Before 1.23: a timer's channel has a buffer, and a tick in it survives Stop and Reset.
  bool nil_panics = false;   // Before 1.21: after panic(nil), recover gives nil.
  FunctionId main = none;    // None for a library.
  std::vector<Package> packages;
  std::vector<std::string> files;
  std::vector<Type> types;
  std::vector<Selector> selectors;
  std::vector<Global> globals;
  std::vector<Function> functions;
  std::vector<FunctionId> exported;  // What a library's users call.
  std::vector<FunctionId> foreign;   // What C and assembly can call.
  std::vector<std::int32_t> exposed_globals;
  std::vector<std::string> uninstantiated;  // A library's generics that have no instance here, and so no code.
  std::vector<std::string> unread;          // Source files of the named packages that were not loaded, such as tests.

  Origin origin_of(const Function& function) const {
    return function.package == none ? Origin::Standard : packages[function.package].origin;
  }
};

}  // namespace chanwatch::ir
