#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

// Futures: process terms with data, which predict what Go functions communicate. docs/reference/futures.md has the
// notation. The method is that of Oortwijn, Blom and Huisman, "Future-based Analysis of Message Passing Programs"
// (2016).
//
// A file is read into three-address form. Structs are flattened, so a value is a list of numbers and arrays of numbers.
// False, nil and the empty string are 0.
namespace chanwatch::futures {

using TypeId = std::uint32_t;
using FutureId = std::uint32_t;
using NodeId = std::uint32_t;
using SlotId = std::uint32_t;

inline constexpr SlotId no_slot = ~SlotId{0};
// In magnitude. It leaves Go's int room to count a little further than a future does.
inline constexpr std::int64_t largest_number = std::int64_t{1} << 60;

enum class Sort : std::uint8_t { Int, Bool, String, Group, Nil, Chan, Slice, Struct };

// The types of the first five sorts have the sorts' own numbers.
constexpr TypeId basic(Sort sort) { return static_cast<TypeId>(sort); }

// One number or array of a value. A slice is its length, the index of its first element, which has the sort Nil, and
// then an array for each leaf of its element.
struct Leaf {
  Sort sort = Sort::Int;
  bool is_array = false;
  std::string name;  // In a type, what follows the variable's name. In a slot the whole name, or none if a temporary.
};

inline constexpr std::size_t first_array = 2;  // Among the leaves of a slice.

struct Type {
  Sort sort = Sort::Int;
  TypeId element = 0;
  std::vector<std::pair<std::string, TypeId>> fields;
  std::string name;
  std::vector<Leaf> leaves;
  std::size_t size = 1;  // How many types it is made of, counting repeats.
};

struct Operand {
  SlotId slot = no_slot;
  std::int64_t constant = 0;  // For an array it can only be 0, which is all zeros.

  bool is_constant() const { return slot == no_slot; }
};

constexpr Operand constant(std::int64_t value) { return {no_slot, value}; }

// Each comment reads "operands -> results".
enum class Op : std::uint8_t {
  Move,  // a, b, ... -> x, y, ...    All at once. With none, a jump.
  Add,
  Subtract,
  Multiply,
  Divide,
  Remainder,
  Least,
  Greatest,
  Equal,
  Less,
  Element,  // array, index -> value
  Update,   // array, index, value -> array
  Branch,   // condition              To next[0] if it is not 0, else to next[1].
  Assert,   // condition              `text` says what it means if this fails.
  Loop,     //                        Heads a loop, whose nodes end before `target`.
  Call,     // arguments...           Of the future `target`.
  Declare,  // -> group               A new WaitGroup.

  // The code decides these. The composition tries every way.
  Either,  //                         To any of `next`.
  Any,     // [low, high] -> value    Without bounds, the composition takes those of the parameter `text`.
  //                                  It comes after a jump, which is the only way to it.

  // The code knows nothing of ghosts.
  Ghost,  //                          next[0] is what only the composition runs, and next[1] follows that.
  Read,   // -> value                 Of the ghost `target`.
  Write,  // value
  Bump,   // delta

  // Actions, each of which the code must do too.
  Make,      // capacity -> channel
  Select,    //                       Takes one of `cases`. A plain send or receive has one.
  Close,     // channel
  GroupAdd,  // group, delta
  Wait,      // group
  Go,        // arguments...          Of the future `target`.
  GroupGo,   // arguments..., group   Likewise, and the group is told when it has returned.
  Return,
};

constexpr bool is_arithmetic(Op op) { return op >= Op::Add && op <= Op::Less; }
constexpr bool is_action(Op op) { return op >= Op::Make; }

struct Case {
  enum class Kind : std::uint8_t { Send, Receive, Timeout, Default };

  Kind kind = Kind::Default;
  Operand channel;
  TypeId message = 0;
  std::vector<Operand> sent;
  std::vector<SlotId> received;
  SlotId ok = no_slot;
  NodeId next = 0;
  std::uint32_t line = 0;
  std::string subject;  // The channel, as written.
};

struct Node {
  Op op = Op::Move;
  std::vector<Operand> operands;
  std::vector<SlotId> results;
  std::vector<NodeId> next;
  std::vector<Case> cases;
  std::uint32_t target = 0;
  std::uint32_t line = 0;
  std::string text;  // Unless the op says otherwise, what it acts on, as written.
};

// An action of a future, and for a Select one of its cases.
struct ActionRef {
  FutureId future = 0;
  NodeId node = 0;
  std::optional<std::size_t> way;

  auto operator<=>(const ActionRef&) const = default;
};

struct Parameter {
  std::string name;
  TypeId type = 0;
};

struct Future {
  std::string name;
  std::uint32_t line = 0;
  std::vector<Parameter> parameters;
  std::uint32_t parameter_slots = 0;  // They come first.
  std::vector<Leaf> slots;
  std::vector<Node> nodes;  // It starts at the first.
};

struct Spec {
  std::string path;
  std::vector<Type> types;
  std::vector<std::string> strings;  // By number.
  std::vector<Leaf> ghosts;
  std::vector<Future> futures;
  FutureId main = 0;
  std::vector<std::string> ranges;  // Each `any` that has bounds, as in "v in 0..n-1".
};

// Throws an Error that shows the line, with a caret.
Spec read_spec(std::string path, std::string_view bytes);

// Of an arithmetic op, as Go does it. The divisor is not 0, and the result fits.
std::int64_t compute(Op op, std::int64_t left, std::int64_t right);

// Of an action, as findings name operations.
const char* name_of(Op op);

// " 3" or " {id: 1, ok: true}", with a space before it. Channels and arrays are left out, so it may be empty.
std::string text_of(const std::vector<Leaf>& leaves, const std::vector<std::string>& numbers,
                    const std::vector<std::string>& strings);

std::vector<Leaf> parameter_leaves(const Future& future);
std::vector<NodeId> successors(const Node& node);
bool only_returns(const Future& future, NodeId from);
bool is_recursive(const Spec& spec, FutureId future);

// Whether a round of the loop that this node heads may act. For a Call, whether its callee may.
bool may_act(const Spec& spec, const Future& future, NodeId head);

// Whether this node heads a loop that only computes, and leaves only by its end.
bool is_closed_loop(const Future& future, NodeId head);

// Whether it is such a loop, and what it computes matters only to assertions and ghosts.
bool is_only_for_assertions(const Future& future, NodeId head);

// For each slot, whether anything may read the value that it has at this node.
std::vector<bool> live_slots(const Future& future, NodeId at);

// The future as the code must follow it. Ghost statements are skipped, and each Any is put off past the actions that do
// not depend on it, towards the one that tells its value. It does the same actions, and each node keeps its number.
Future with_late_choices(Future future);

// Whether the value of this Any is, as it stands, an operand of the action that comes straight after it.
bool is_shown_at_once(const Future& future, NodeId any);

}  // namespace chanwatch::futures
