#pragma once

#include "static/role/panics.hpp"
#include "static/role/values.hpp"

namespace chanwatch::role {

using NodeId = std::uint32_t;

struct Move {
  enum class Kind : std::uint8_t {
    Silent,
    Choice,  // Made by data that is not followed, or by a channel that does not matter.
    Send,
    Receive,
    Close,
    Closed,  // A receive finds its channel closed.
    Return,
    Panic,    // `note` is not empty if a message has failed a type assertion.
    Unknown,  // What follows cannot be told, and `note` says why.
  };

  Kind kind = Kind::Silent;
  const Operation* operation = nullptr;
  ir::TypeId type = ir::none;  // That an interface message holds.
  bool is_guess = false;       // It is nil, which alias analysis cannot rule out, nor confirm.
  bool is_sure = true;         // Otherwise data that is not followed may rule it out.
  bool leaves_loop = false;    // One that does not go on for ever.
  NodeId next = 0;
  Position position;
  std::string note;
};

inline bool receives(const Move& move) { return move.kind == Move::Kind::Receive || move.kind == Move::Kind::Closed; }

// The automaton of one call of a function, with the calls below it, worked out as far as it is asked for. Node 0 is its
// start. It has every run that the function has, up to a panic that nothing can recover.
class Behaviour {
 public:
  struct Interest {
    std::function<bool(const Operation&)> matters;
    std::set<InstanceId> others;     // Where other roles begin.
    std::int64_t largest_count = 0;  // With 0, it enters fewer helpers too.
    bool follows_arguments = false;  // The constants that the root's callers give it.
  };
  struct Node {
    std::vector<Move> moves;  // None if the process ends here, or it waits on nothing.
    bool has_default = false;
  };

  Behaviour(Operations& operations, InstanceId root, Interest interest);

  const Node& operator[](NodeId node);
  std::vector<Position> callers(NodeId node) const;  // Innermost first.
  std::vector<Site> calls(NodeId node) const;        // Outermost first.
  std::uint32_t function_line(NodeId node) const {
    return operations_.function_of(stacks_[node]->back().instance).line;
  }
  std::size_t size() const { return stacks_.size(); }

 private:
  enum class Unwinding : std::uint8_t { No, Panic, Recovered, Exit };
  struct Frame {
    InstanceId instance = 0;
    ir::ValueId at = 0;
    Facts facts;
    std::vector<ir::ValueId> deferred;
    ir::ValueId called_by = ir::none;  // The call or defer statement, in the frame before.
    Unwinding unwinding = Unwinding::No;
    bool is_checked = false;         // This instruction does not panic.
    bool knows_environment = false;  // In the first frame: a test may have depended on arguments or variables.

    auto operator<=>(const Frame&) const = default;
  };
  using Stack = std::vector<Frame>;

  // behaviour.cpp: control and data.
  void find_acting();
  Values& values_of(InstanceId instance);
  const ir::Value& value_at(const Frame& frame) const;
  Fact fact(const Frame& frame, ir::ValueId id);
  Move to(Stack stack, Move::Kind kind = Move::Kind::Silent);
  Move end(const Stack& stack, Move::Kind kind, std::string note = {}) const;
  Node start();
  Node expand(Stack stack);
  void compute(Stack& stack);
  void jump(Frame& frame, std::size_t way);
  bool narrow(Frame& frame, ir::ValueId condition, bool holds, const Facts& before);
  Node branch(const Stack& stack);
  std::optional<Node> assert_type(Stack& stack);

  // behaviour_inputs.cpp: which tests can go either way.
  std::int64_t input_at(Site site);
  Fact from_environment(const Stack& stack, ir::TypeId type) const;
  void take_results(Stack& stack, ir::ValueId call);
  static void spend(Stack& stack, std::int64_t input);
  Move unsure(Move move);

  // behaviour_panics.cpp: panics, recovery and runtime.Goexit.
  bool is_guarded(const Stack& stack) const;
  Move panic(Stack stack, std::string note = {});
  Move begin_unwinding(Stack stack, Unwinding why);
  std::optional<Node> check_for_panic(Stack& stack);
  bool may_cut_short(const Stack& stack, ir::ValueId call, std::span<const InstanceId> skipped, Unwinding how);
  Frame* recoverable(Stack& stack) const;
  Node unwind(Stack stack);

  // behaviour_calls.cpp: calls and communication.
  bool acts(const Frame& frame, ir::ValueId call) const;
  std::optional<Node> call(Stack& stack, ir::ValueId id);
  std::optional<Node> postpone(Stack& stack, ir::ValueId id);
  std::optional<Node> call_known(Stack& stack, ir::ValueId id);
  bool is_worth_entering(Stack& stack, ir::ValueId call, InstanceId callee);
  Move enter(Stack stack, ir::ValueId call, InstanceId callee);
  bool is_tail_call(const Frame& frame);
  Move leave(Stack stack);
  Node communicate(const Stack& stack);
  void add_moves(Node& node, const Stack& stack, const Operation& operation, std::size_t result);

  Operations& operations_;
  InstanceId root_;
  Interest interest_;
  Calculator calculator_;
  Flow& flow_;
  Panics panics_;
  bool is_recovered_above_;
  std::map<Site, std::int64_t> inputs_;
  std::set<InstanceId> acting_;    // It, or what it calls or starts, has an operation that matters.
  std::set<ir::TypeId> carriers_;  // The interfaces that such operations send.
  std::map<ir::FunctionId, Values> values_;
  std::map<Stack, NodeId> ids_;
  std::vector<const Stack*> stacks_;
  std::map<NodeId, Node> nodes_;
};

}  // namespace chanwatch::role
