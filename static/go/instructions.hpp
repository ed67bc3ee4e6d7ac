#pragma once

#include <cassert>
#include <optional>
#include <span>
#include <string_view>

#include "static/go/ir.hpp"

// What each op carries, by name: `as<FieldAccess>(value).field`. A view lasts as long as its program.
namespace chanwatch::ir {

// clang-format off
enum class Operator : std::uint8_t {
  Add, Subtract, Multiply, Divide, Remainder, And, Or, Xor, AndNot, ShiftLeft, ShiftRight,
  Equal, NotEqual, Less, LessEqual, Greater, GreaterEqual,
  Negate, Not, Complement
};

enum class BuiltinName : std::uint8_t {
  Append, Cap, Clear, Close, Complex, Copy, Delete, Imag, Len, Max, Min, Panic, Print, Println, Real, Recover,
  UnsafeAdd, UnsafeSlice, UnsafeSliceData, UnsafeString, UnsafeStringData,
  CheckReceiver,  // Gives its first argument, or panics if that is nil.
  DeferStack,     // Where the body of a loop over a function defers to.
  Other
};
// clang-format on

std::string_view spelling(Op op);
std::string_view spelling(Operator op);
Operator operator_spelled(std::string_view text, bool unary);
BuiltinName builtin_named(std::string_view text);

inline bool is_comparison(Operator op) { return op >= Operator::Equal && op <= Operator::GreaterEqual; }
Operator negated(Operator comparison);   // Of integers: `!(x < y)` is `x >= y`.
Operator mirrored(Operator comparison);  // `x < y` is `y > x`.

// The encoding of a value, which only the views know.
class Encoded {
 public:
  explicit Encoded(const Value& value) : op_(value.op), raw_(value.encoding_) {}

  ValueId operand(std::size_t index) const { return raw_.operands[index]; }
  std::span<const ValueId> operands(std::size_t from = 0) const { return std::span(raw_.operands).subspan(from); }
  std::span<const std::int32_t> numbers() const { return raw_.numbers; }
  std::int32_t number(std::size_t index) const { return index < raw_.numbers.size() ? raw_.numbers[index] : 0; }
  std::size_t text_count() const { return raw_.texts.size(); }
  std::string_view text(std::size_t index) const {
    return index < raw_.texts.size() ? std::string_view(raw_.texts[index]) : std::string_view();
  }
  std::uint8_t code() const { return raw_.code; }
  Op op() const { return op_; }

 private:
  Op op_;
  const Encoding& raw_;
};

template <Op... Ops>
struct ViewOf {
  static constexpr bool views(Op op) { return ((op == Ops) || ...); }
};

template <typename View>
View as(const Value& value) {
  assert(View::views(value.op));
  return View(Encoded(value));
}

template <typename View>
std::optional<View> as_if(const Value& value) {
  return View::views(value.op) ? std::optional(as<View>(value)) : std::nullopt;
}

// The variable that a value stands for, where the source names one. An Alloc or a Phi may have go/ssa's word for a
// temporary instead, such as "complit" or "rangeindex".
struct Named : ViewOf<Op::Param, Op::Capture, Op::Alloc, Op::Phi> {
  explicit Named(Encoded raw) : name(raw.text(0)) {}
  std::string_view name;
};

struct Const : ViewOf<Op::Const> {
  explicit Const(Encoded raw) : is_nil(raw.text_count() == 0), text(raw.text(0)), name(raw.text(1)) {}
  std::optional<std::int64_t> integer() const;  // Nothing unless the text is an integer that fits.
  std::optional<bool> boolean() const;

  bool is_nil;            // Or a zero struct or array. It has no text.
  std::string_view text;  // As go/constant spells it exactly. In a program with data, a string is hexadecimal.
  std::string_view name;  // In a program with data, of a constant that a package declares.
};

struct GlobalAddress : ViewOf<Op::Global> {
  explicit GlobalAddress(Encoded raw) : global(raw.number(0)) {}
  std::int32_t global;
};

struct FunctionValue : ViewOf<Op::Function> {
  explicit FunctionValue(Encoded raw) : function(raw.number(0)) {}
  FunctionId function;
};

// Only a program with data tells these apart.
enum class Declaration : std::uint8_t { Temporary, WithValue, Zero };

struct Alloc : ViewOf<Op::Alloc> {
  explicit Alloc(Encoded raw)
      : name(raw.text(0)), declared(static_cast<Declaration>(raw.number(0) & 3)), before_others(raw.number(0) >= 4) {}
  std::string_view name;
  Declaration declared;
  bool before_others;  // As a in `var a, b = x, y`, which the SSA assigns before it evaluates y.
};

struct BinOp : ViewOf<Op::BinOp> {
  explicit BinOp(Encoded raw) : op(static_cast<Operator>(raw.code())), x(raw.operand(0)), y(raw.operand(1)) {}
  Operator op;
  ValueId x, y;
};

struct UnOp : ViewOf<Op::UnOp> {
  explicit UnOp(Encoded raw) : op(static_cast<Operator>(raw.code())), x(raw.operand(0)) {}
  Operator op;
  ValueId x;
};

// Here and below, a subject is the source's text for the channel or the receiver. It may be empty.
struct AnyCall : ViewOf<Op::Call, Op::Invoke, Op::Builtin> {
  explicit AnyCall(Encoded raw)
      : mode(static_cast<CallMode>(raw.number(0))),
        callee(raw.operand(0)),
        arguments(raw.operands(1)),
        subject(raw.text(raw.op() == Op::Builtin ? 1 : 0)) {}
  CallMode mode;
  ValueId callee;                      // The function, an Invoke's interface, or none for a Builtin.
  std::span<const ValueId> arguments;  // A Call's start with any receiver.
  std::string_view subject;
};

struct Call : AnyCall {
  using AnyCall::AnyCall;
  static constexpr bool views(Op op) { return op == Op::Call; }
};

struct Invoke : AnyCall {
  explicit Invoke(Encoded raw) : AnyCall(raw), selector(raw.number(1)), receiver_and_arguments(raw.operands()) {}
  static constexpr bool views(Op op) { return op == Op::Invoke; }
  SelectorId selector;
  std::span<const ValueId> receiver_and_arguments;
};

struct Builtin : AnyCall {
  explicit Builtin(Encoded raw) : AnyCall(raw), name(static_cast<BuiltinName>(raw.code())), spelled(raw.text(0)) {}
  static constexpr bool views(Op op) { return op == Op::Builtin; }
  BuiltinName name;
  std::string_view spelled;
};

// `x` as a value of another type.
struct Conversion : ViewOf<Op::ChangeInterface, Op::ChangeType, Op::Convert, Op::MultiConvert, Op::SliceToArrayPointer,
                           Op::MakeInterface> {
  explicit Conversion(Encoded raw) : x(raw.operand(0)) {}
  ValueId x;
};

struct Extract : ViewOf<Op::Extract> {
  explicit Extract(Encoded raw) : tuple(raw.operand(0)), index(raw.number(0)) {}
  ValueId tuple;
  std::int32_t index;
};

// The base is a struct for a Field, and a pointer to one for a FieldAddr.
struct FieldAccess : ViewOf<Op::Field, Op::FieldAddr> {
  explicit FieldAccess(Encoded raw) : base(raw.operand(0)), field(raw.number(0)) {}
  ValueId base;
  std::int32_t field;
};

struct IndexAccess : ViewOf<Op::Index, Op::IndexAddr, Op::Lookup> {
  explicit IndexAccess(Encoded raw) : base(raw.operand(0)), index(raw.operand(1)) {}
  ValueId base, index;
};

// A part or a new slice of what `base` holds or points at.
struct Part : ViewOf<Op::Field, Op::FieldAddr, Op::Index, Op::IndexAddr, Op::Lookup, Op::Slice> {
  explicit Part(Encoded raw) : base(raw.operand(0)) {}
  ValueId base;
};

struct If : ViewOf<Op::If> {
  explicit If(Encoded raw) : condition(raw.operand(0)) {}
  ValueId condition;
};

struct Load : ViewOf<Op::Load> {
  explicit Load(Encoded raw) : address(raw.operand(0)) {}
  ValueId address;
};

struct Store : ViewOf<Op::Store> {
  explicit Store(Encoded raw) : address(raw.operand(0)), value(raw.operand(1)) {}
  ValueId address, value;
};

struct MakeChan : ViewOf<Op::MakeChan> {
  explicit MakeChan(Encoded raw) : capacity(raw.operand(0)), name(raw.text(0)) {}
  ValueId capacity;
  std::string_view name;  // What it is assigned to, if anything.
};

struct MakeClosure : ViewOf<Op::MakeClosure> {
  explicit MakeClosure(Encoded raw) : function(raw.operand(0)), bindings(raw.operands(1)) {}
  ValueId function;
  std::span<const ValueId> bindings;
};

struct MakeSlice : ViewOf<Op::MakeSlice> {
  explicit MakeSlice(Encoded raw) : length(raw.operand(0)), capacity(raw.operand(1)) {}
  ValueId length, capacity;
};

struct MapUpdate : ViewOf<Op::MapUpdate> {
  explicit MapUpdate(Encoded raw) : map(raw.operand(0)), key(raw.operand(1)), value(raw.operand(2)) {}
  ValueId map, key, value;
};

struct Range : ViewOf<Op::Range> {
  explicit Range(Encoded raw) : collection(raw.operand(0)) {}
  ValueId collection;  // A map or a string.
};

struct Next : ViewOf<Op::Next> {
  explicit Next(Encoded raw) : range(raw.operand(0)) {}
  ValueId range;
};

struct Panic : ViewOf<Op::Panic> {
  explicit Panic(Encoded raw) : value(raw.operand(0)) {}
  ValueId value;
};

struct Phi : ViewOf<Op::Phi> {
  explicit Phi(Encoded raw) : edges(raw.operands()), blocks(raw.numbers().first(edges.size())), name(raw.text(0)) {}
  ValueId from(std::int32_t block) const;  // None unless that block leads here.

  std::span<const ValueId> edges;
  std::span<const std::int32_t> blocks;  // Where each edge comes from.
  std::string_view name;
};

struct Receive : ViewOf<Op::Receive> {
  explicit Receive(Encoded raw) : channel(raw.operand(0)), subject(raw.text(0)) {}
  ValueId channel;
  std::string_view subject;
};

struct Send : ViewOf<Op::Send> {
  explicit Send(Encoded raw) : channel(raw.operand(0)), value(raw.operand(1)), subject(raw.text(0)) {}
  ValueId channel, value;
  std::string_view subject;
};

struct Return : ViewOf<Op::Return> {
  explicit Return(Encoded raw) : results(raw.operands()), last_line(raw.number(0)) {}
  std::span<const ValueId> results;
  std::uint32_t last_line;  // Of the function.
};

struct SelectCase {
  bool sends;
  ValueId channel;
  ValueId value;  // None unless it sends.
  std::uint32_t line;
  std::string_view subject;
};

// Its result is a tuple: the case taken or -1, whether a receive got a value, then what each receive gave.
struct Select : ViewOf<Op::Select> {
  explicit Select(Encoded raw);
  bool blocks;
  absl::InlinedVector<SelectCase, 4> cases;
};

struct Slice : ViewOf<Op::Slice> {
  explicit Slice(Encoded raw) : base(raw.operand(0)), low(raw.operand(1)), high(raw.operand(2)), max(raw.operand(3)) {}
  ValueId base;
  ValueId low, high, max;  // Each may be none.
};

struct TypeAssert : ViewOf<Op::TypeAssert> {
  explicit TypeAssert(Encoded raw) : x(raw.operand(0)), asserted(raw.number(0)) {}
  ValueId x;
  TypeId asserted;
};

// Whether the value is a call of this built-in function, in any mode.
inline bool is_builtin(const Value& value, BuiltinName name) {
  return value.op == Op::Builtin && as<Builtin>(value).name == name;
}

inline bool is_call(const Value& value, CallMode mode) { return value.is_call() && as<AnyCall>(value).mode == mode; }

// The function that a value is, or makes a closure of. None for any other value.
FunctionId function_of(const Function& function, ValueId value);

// What a Call calls, if its instruction says. None for any other value.
FunctionId static_callee(const Function& function, const Value& call);

std::optional<std::int64_t> integer_constant(const Value& value);
std::string bytes_of_string(std::string_view text);  // From a Const's text, in a program with data.
inline bool is_nil(const Value& value) { return value.op == Op::Const && as<Const>(value).is_nil; }

// The source's text for the channel or receiver of a send, a receive or a call. Empty for any other value.
std::string_view subject_of(const Value& value);

}  // namespace chanwatch::ir
