#pragma once

#include <absl/container/inlined_vector.h>

#include <cstdint>
#include <span>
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

// The ops of go/ssa. static/go/instructions.hpp says what each one carries.
enum class Op : std::uint8_t {
  Param,
  Capture,
  Const,
  Global,
  Function,
  Alloc,
  BinOp,
  UnOp,
  Builtin,
  Call,
  Invoke,
  ChangeInterface,
  ChangeType,
  Convert,
  MultiConvert,
  SliceToArrayPointer,
  Extract,
  Field,
  FieldAddr,
  If,
  Index,
  IndexAddr,
  Jump,
  Load,
  Lookup,
  MakeChan,
  MakeClosure,
  MakeInterface,
  MakeMap,
  MakeSlice,
  MapUpdate,
  Next,
  Panic,
  Phi,
  Range,
  Receive,
  Return,
  RunDefers,
  Select,
  Send,
  Slice,
  Store,
  TypeAssert,
};

enum class CallMode : std::uint8_t { Call, Go, Defer };

// The values that a value uses, for code that treats them all alike. Some may be `none`.
class Operands {
 public:
  explicit Operands(std::span<const ValueId> ids) : ids_(ids) {}
  auto begin() const { return ids_.begin(); }
  auto end() const { return ids_.end(); }

 private:
  std::span<const ValueId> ids_;
};

// What an op carries, as static/frontend/function.go lays it out.
struct Encoding {
  absl::InlinedVector<ValueId, 4> operands;
  absl::InlinedVector<std::int32_t, 4> numbers;
  std::vector<std::string> texts;
  std::uint8_t code = 0;  // An Operator or a BuiltinName.
};

// Read it with as<View>() of static/go/instructions.hpp.
class Value {
 public:
  Op op = Op::Const;
  TypeId type = none;
  std::int32_t file = none;  // Only in an initializer does it differ from the function's.
  std::uint32_t line = 0;

  Operands uses() const { return Operands(encoding_.operands); }
  bool is_call() const { return op == Op::Call || op == Op::Invoke || op == Op::Builtin; }
  void encode(Encoding encoding) { encoding_ = std::move(encoding); }

 private:
  friend class Encoded;
  Encoding encoding_;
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
