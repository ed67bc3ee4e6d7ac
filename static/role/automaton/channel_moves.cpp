#include "static/role/automaton/channel_moves.hpp"

#include <algorithm>

namespace chanwatch::role {

using ir::Op;
using Kind = Move::Kind;

ChannelMoves::ChannelMoves(Operations& operations, const Interest& interest, States& states, Evaluator& evaluator)
    : operations_(operations), interest_(interest), states_(states), evaluator_(evaluator) {
  for (const Operation& operation : operations.all()) {
    if (interest.matters(operation)) {
      message_types_.insert(operation.element);
    }
  }
}

// `result` is where a receive's message goes in the instruction's tuple.
void ChannelMoves::add_moves(Node& node, const Stack& stack, const Operation& operation, std::size_t result) {
  const ir::Value& value = flow_[stack.back().site()];
  const auto add = [&](Kind kind, ir::TypeId type, const Facts& learnt, bool is_sure = true) {
    Stack next = stack;
    Frame& frame = next.back();
    for (const auto& [key, known] : learnt) {
      frame.facts[key] = known;
    }
    if (value.op == Op::Select) {
      frame.facts[{frame.at, 0}] = Fact::of(static_cast<std::int64_t>(operation.index));
    }
    ++frame.at;
    Move& move = node.moves.emplace_back(is_sure ? states_.to(std::move(next), kind)
                                                 : states_.unsure(states_.to(std::move(next), kind)));
    move.operation = &operation;
    move.type = type;
    move.position = operations_.position_of(operation.instance, operation.line);
  };
  const ir::ValueId at = stack.back().at;
  if (!interest_.matters(operation)) {
    add(value.op == Op::Select ? Kind::Choice : Kind::Silent, ir::none, {},
        value.op != Op::Select || operations_.is_timeout(operation));
    node.moves.back().note = (operation.action == Action::Send ? "sends on " : "receives from ") + operation.subject;
    return;
  }
  std::vector<ir::TypeId> types = operation.types.empty() ? std::vector{ir::none} : operation.types;
  if (operation.action == Action::Send) {
    const ir::ValueId message = operation.message;
    const Fact held = evaluator_.fact(stack.back(), message);
    if (operation.is_dynamic && held.tells_type()) {
      types = {held.kind == Fact::Kind::Typed ? static_cast<ir::TypeId>(held.number) : ir::none};
    }
    for (const ir::TypeId type : types) {
      add(Kind::Send, type, type == ir::none ? Facts{} : Facts{{{message, 0}, Fact::typed(type)}}, types.size() == 1);
    }
    if (!held.is_known() && types.front() != ir::none && !flow_.is_never_nil({operation.instance, message})) {
      add(Kind::Send, ir::none, {{{message, 0}, {Fact::Kind::Nil}}}, false);
      node.moves.back().is_guess = true;
    }
    return;
  }
  for (const ir::TypeId type : types) {
    const std::int64_t input = evaluator_.input_at({operation.instance, at});
    const Fact payload = type != ir::none       ? Fact{Fact::Kind::Typed, type, input}
                         : operation.is_dynamic ? Fact{}
                                                : evaluator_.calculator().any(operation.element, input);
    add(Kind::Receive, type, {{{at, result}, payload}, {{at, 1}, Fact::of(1)}});
  }
  const auto may_send_nil = [&](const Operation* send) {
    return send->is_reflected || !flow_.is_never_nil({send->instance, send->message});
  };
  if (types.front() != ir::none &&
      std::ranges::any_of(operations_.on(operation.channels, Action::Send), may_send_nil)) {
    add(Kind::Receive, ir::none, {{{at, result}, {Fact::Kind::Nil}}, {{at, 1}, Fact::of(1)}});
    node.moves.back().is_guess = true;
  }
  if (operation.is_open || !operations_.on(operation.channels, Action::Close).empty()) {
    add(Kind::Closed, ir::none,
        {{{at, result}, evaluator_.calculator().zero(operation.element)}, {{at, 1}, Fact::of(0)}});
  }
}

Node ChannelMoves::communicate(const Stack& stack) {
  const Frame& frame = stack.back();
  const ir::Value& value = flow_[frame.site()];
  const std::vector<const Operation*> operations = operations_.at(frame.instance, frame.at);
  const auto select = ir::as_if<ir::Select>(value);
  Node node{.has_default = select && !select->blocks};
  std::size_t result = select ? 2 : 0;
  for (const Operation* operation : operations) {
    if (evaluator_.fact(frame, operation->channel).kind != Fact::Kind::Nil) {
      add_moves(node, stack, *operation, result);
    }
    result += operation->action == Action::Receive ? 1 : 0;
  }
  // The standard library's own operations are not listed, and may go any way.
  if (node.has_default || operations.empty()) {
    Stack next = stack;
    next.back().facts[{frame.at, 0}] = operations.empty() ? Fact{} : Fact::of(-1);
    ++next.back().at;
    if (!select || !select->cases.empty() || node.has_default) {
      // A peer may always be late, but a buffer may always have room.
      const bool is_sure = !operations.empty() && std::ranges::all_of(operations, [&](const Operation* each) {
        return interest_.matters(*each) && (each->action == Action::Receive || operations_.is_unbuffered(*each));
      });
      const Move passing = states_.to(std::move(next), operations.empty() && !select ? Kind::Silent : Kind::Choice);
      Move& move = node.moves.emplace_back(is_sure ? passing : states_.unsure(passing));
      move.position = operations_.position_of(frame.instance, node.has_default ? value.line : 0);
      move.note = "takes the default";
    }
  }
  const auto matters = [&](const Operation* each) { return interest_.matters(*each); };
  if (node.moves.empty() && std::ranges::any_of(operations, matters)) {
    node.moves.push_back(states_.end(stack, Kind::Unknown, "its channel may be nil"));
  }
  return node;
}

}  // namespace chanwatch::role
