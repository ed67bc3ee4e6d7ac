#include <algorithm>

#include "static/extract/intrinsics.hpp"
#include "static/role/behaviour.hpp"

namespace chanwatch::role {
namespace {

using extract::Intrinsic;
using ir::Op;
using Kind = Move::Kind;

constexpr std::size_t deepest = 32;
constexpr std::size_t most_deferred = 16;
constexpr std::size_t largest_inspector = 200;  // In SSA values.

}  // namespace

bool Behaviour::acts(const Frame& frame, ir::ValueId call) const {
  const bool starts = operations_.mode_of(frame.instance, call) == ir::CallMode::Go;
  return std::ranges::any_of(operations_.at(frame.instance, call),
                             [&](const Operation* operation) { return interest_.matters(*operation); }) ||
         std::ranges::any_of(
             operations_.analysis().instances()[frame.instance].calls.at(call)->callees, [&](InstanceId callee) {
               return acting_.contains(callee) && !interest_.others.contains(callee) && !(starts && callee == root_);
             });
}

// A small function that is given a message may tell its type.
bool Behaviour::is_worth_entering(const Frame& frame, const ir::Value& call, InstanceId callee) {
  const ir::Function& function = operations_.function_of(callee);
  const auto is_message = [&](ir::ValueId operand) {
    return operand != ir::none && fact(frame, operand).kind == Fact::Kind::Typed &&
           carriers_.contains(operations_.function_of(frame.instance).values[operand].type);
  };
  return !function.blocks.empty() && !interest_.others.contains(callee) &&
         (acting_.contains(callee) ||
          (function.values.size() <= largest_inspector && std::ranges::any_of(call.operands, is_message) &&
           operations_.program().origin_of(function) != ir::Origin::Standard &&
           !operations_.program().types[function.signature].results.empty()));
}

// Runs the call `id`, which is the frame's instruction or the last that it has deferred. Nothing if it has no effect.
std::optional<Behaviour::Node> Behaviour::call(Stack& stack, ir::ValueId id) {
  Frame& frame = stack.back();
  const ir::Function& function = operations_.function_of(frame.instance);
  const ir::Value& value = function.values[id];
  const bool is_deferred = id != frame.at;
  if (value.mode() != ir::CallMode::Call && !is_deferred) {
    if (!acts(frame, id)) {
      return std::nullopt;
    }
    if (value.mode() == ir::CallMode::Go || frame.deferred.size() == most_deferred) {
      return Node{{end(stack, Kind::Unknown,
                       value.mode() == ir::CallMode::Go ? "it leaves messages to a goroutine that has no role"
                                                        : "it defers messages in a loop")}};
    }
    frame.deferred.push_back(id);
    return std::nullopt;
  }
  frame.deferred.resize(frame.deferred.size() - (is_deferred ? 1 : 0));
  Stack after = stack;
  after.back().at += is_deferred ? 0 : 1;
  for (const Operation* operation : operations_.at(frame.instance, id)) {
    if (interest_.matters(*operation)) {
      Move move =
          operation->is_reflected ? end(stack, Kind::Unknown, "it communicates by reflection") : to(after, Kind::Close);
      move.operation = operation;
      move.position = operations_.position_of(frame.instance, operation->line);
      return Node{{move}};
    }
  }
  if (value.op == Op::Call && function.values[value.operands[0]].op == Op::Function) {
    const Intrinsic intrinsic =
        extract::intrinsic_named(operations_.program().functions[function.values[value.operands[0]].numbers[0]].name);
    if (intrinsic == Intrinsic::Exit || intrinsic == Intrinsic::Fatal) {
      return Node{{end(stack, Kind::Panic)}};
    }
    if (intrinsic == Intrinsic::NewError) {
      frame.facts[{id, 0}] = {Fact::Kind::NotNil};
    }
    if (intrinsic == Intrinsic::Goexit) {
      return Node{{end(stack, Kind::Unknown, "it calls runtime.Goexit")}};
    }
  }
  if (value.op == Op::Builtin && value.texts[0] == "recover") {
    frame.facts[{id, 0}] = {Fact::Kind::Nil};
  }
  const alias::Targets& targets = *operations_.analysis().instances()[frame.instance].calls.at(id);
  const bool is_direct = value.op == Op::Call && function.values[value.operands[0]].op == Op::Function;
  const bool is_callback =
      is_direct &&
      (targets.optional ||
       operations_.program().functions[function.values[value.operands[0]].numbers[0]].name.starts_with("sync."));
  if ((targets.repeats || is_callback) && acts(frame, id)) {
    return Node{{end(stack, Kind::Unknown, "it leaves messages to a function that the standard library calls")}};
  }
  const Fact receiver = value.op == Op::Invoke ? fact(frame, value.operands[0]) : Fact{};
  const ir::FunctionId method =
      receiver.kind == Fact::Kind::Typed
          ? operations_.analysis().layout().method(static_cast<ir::TypeId>(receiver.number), value.numbers[1])
          : ir::none;
  Node node;
  bool may_pass = targets.optional;
  for (const InstanceId callee : targets.callees) {
    if (method != ir::none && operations_.analysis().instances()[callee].function != method) {
      continue;
    }
    if (is_worth_entering(frame, value, callee) && (acting_.contains(callee) || stack.size() < deepest / 4)) {
      node.moves.push_back(enter(stack, id, callee));
    } else {
      may_pass = true;
    }
  }
  if (node.moves.empty() && !is_deferred) {
    return std::nullopt;
  }
  if (may_pass || node.moves.empty()) {
    node.moves.push_back(to(std::move(after)));
  }
  for (Move& move : node.moves) {
    move.kind = move.kind == Kind::Silent && node.moves.size() > 1 ? Kind::Choice : move.kind;
  }
  return node;
}

bool Behaviour::is_tail_call(const Frame& frame) {
  Frame next = frame;
  for (++next.at; value_at(next).op == Op::Jump && next.at > frame.at;) {
    const ir::ValueId from = next.at;
    jump(next, 0);
    if (next.at <= from && value_at(next).op != Op::Return) {
      return false;
    }
  }
  const ir::Value& last = value_at(next);
  return frame.deferred.empty() && last.op == Op::Return &&
         (last.operands.empty() || (last.operands.size() == 1 && last.operands[0] == frame.at));
}

Move Behaviour::enter(Stack stack, ir::ValueId call, InstanceId callee) {
  const ir::Function& function = operations_.function_of(callee);
  Frame& caller = stack.back();
  const ir::Value& value = operations_.function_of(caller.instance).values[call];
  Frame frame{callee, function.blocks.front().first};
  // A method is given what the interface holds, of which nothing is known.
  const std::int32_t first = value.op == Op::Invoke ? 0 : 1;
  const bool is_direct = call == caller.at && function.params == std::ssize(value.operands) - first &&
                         !operations_.analysis().instances()[caller.instance].calls.at(call)->optional;
  for (std::int32_t operand = 1; is_direct && operand < std::ssize(value.operands); ++operand) {
    frame.facts[{operand - first, 0}] = fact(caller, value.operands[operand]);
  }
  const auto is_its = [&](const Frame& each) { return &operations_.function_of(each.instance) == &function; };
  if (is_direct && std::ranges::any_of(stack, is_its) && is_tail_call(caller)) {
    stack.pop_back();
  } else if (stack.size() == deepest) {
    return end(stack, Kind::Unknown, "it recurses with more to do afterwards");
  } else {
    values_of(caller.instance).forget_dead(caller.facts, caller.at + 1);
  }
  stack.push_back(std::move(frame));
  return to(std::move(stack));
}

Move Behaviour::leave(Stack stack) {
  if (stack.size() == 1) {
    return end(stack, Kind::Return);
  }
  const Frame callee = std::move(stack.back());
  stack.pop_back();
  if (Frame& caller = stack.back(); value_at(caller).op != Op::RunDefers) {
    const bool is_direct = !operations_.analysis().instances()[caller.instance].calls.at(caller.at)->optional;
    for (std::size_t index = 0; is_direct && index < value_at(callee).operands.size(); ++index) {
      caller.facts[{caller.at, index}] = fact(callee, value_at(callee).operands[index]);
    }
    ++caller.at;
  }
  return to(std::move(stack));
}

// `result` is where a receive's message goes in the instruction's tuple.
void Behaviour::add_moves(Node& node, const Stack& stack, const Operation& operation, std::size_t result) {
  const ir::Value& value = value_at(stack.back());
  const auto add = [&](Kind kind, ir::TypeId type, const Facts& learnt) {
    Stack next = stack;
    Frame& frame = next.back();
    for (const auto& [key, known] : learnt) {
      frame.facts[key] = known;
    }
    if (value.op == Op::Select) {
      frame.facts[{frame.at, 0}] = Fact::of(static_cast<std::int64_t>(operation.index));
    }
    ++frame.at;
    Move& move = node.moves.emplace_back(to(std::move(next), kind));
    move.operation = &operation;
    move.type = type;
    move.position = operations_.position_of(operation.instance, operation.line);
  };
  const ir::ValueId at = stack.back().at;
  if (!interest_.matters(operation)) {
    add(value.op == Op::Select ? Kind::Choice : Kind::Silent, ir::none, {});
    node.moves.back().note = (operation.action == Action::Send ? "sends on " : "receives from ") + operation.subject;
    return;
  }
  std::vector<ir::TypeId> types = operation.types.empty() ? std::vector{ir::none} : operation.types;
  if (operation.action == Action::Send) {
    const ir::ValueId message = value.operands[value.op == Op::Select ? 2 * operation.index + 1 : 1];
    const Fact held = fact(stack.back(), message);
    if (operation.is_dynamic && held.tells_type()) {
      types = {held.kind == Fact::Kind::Typed ? static_cast<ir::TypeId>(held.number) : ir::none};
    }
    for (const ir::TypeId type : types) {
      add(Kind::Send, type, type == ir::none ? Facts{} : Facts{{{message, 0}, Fact::typed(type)}});
    }
    if (!held.is_known() && types.front() != ir::none) {
      add(Kind::Send, ir::none, {{{message, 0}, {Fact::Kind::Nil}}});
      node.moves.back().is_guess = true;
    }
    return;
  }
  for (const ir::TypeId type : types) {
    add(Kind::Receive, type, {{{at, result}, Fact::typed(type)}, {{at, 1}, Fact::of(1)}});
  }
  const auto may_send_nil = [&](const Operation* send) {
    const ir::Function& sender = operations_.function_of(send->instance);
    const ir::Value& statement = sender.values[send->value];
    return send->is_reflected || sender.values[statement.operands[2 * send->index + 1]].op != Op::MakeInterface;
  };
  if (types.front() != ir::none &&
      std::ranges::any_of(operations_.on(operation.channels, Action::Send), may_send_nil)) {
    add(Kind::Receive, ir::none, {{{at, result}, {Fact::Kind::Nil}}, {{at, 1}, Fact::of(1)}});
    node.moves.back().is_guess = true;
  }
  if (operation.is_open || !operations_.on(operation.channels, Action::Close).empty()) {
    add(Kind::Closed, ir::none, {{{at, result}, calculator_.zero(operation.element)}, {{at, 1}, Fact::of(0)}});
  }
}

Behaviour::Node Behaviour::communicate(const Stack& stack) {
  const Frame& frame = stack.back();
  const ir::Value& value = value_at(frame);
  const std::vector<const Operation*> operations = operations_.at(frame.instance, frame.at);
  Node node{.has_default = value.op == Op::Select && value.numbers[0] == 0};
  std::size_t result = value.op == Op::Select ? 2 : 0;
  for (const Operation* operation : operations) {
    if (fact(frame, value.operands[2 * operation->index]).kind != Fact::Kind::Nil) {
      add_moves(node, stack, *operation, result);
    }
    result += operation->action == Action::Receive ? 1 : 0;
  }
  // The standard library's own operations are not listed, and may go any way.
  if (node.has_default || operations.empty()) {
    Stack next = stack;
    next.back().facts[{frame.at, 0}] = operations.empty() ? Fact{} : Fact::of(-1);
    ++next.back().at;
    if (value.op != Op::Select || value.case_count() > 0 || node.has_default) {
      Move& move = node.moves.emplace_back(to(std::move(next), Kind::Choice));
      move.position = operations_.position_of(frame.instance, node.has_default ? value.line : 0);
      move.note = "takes the default";
    }
  }
  return node;
}

}  // namespace chanwatch::role
