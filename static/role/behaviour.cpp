#include "static/role/behaviour.hpp"

#include <algorithm>

#include "static/go/types.hpp"

namespace chanwatch::role {

using ir::Op;
using Kind = Move::Kind;

Behaviour::Behaviour(Operations& operations, InstanceId root, Interest interest)
    : operations_(operations),
      interest_(std::move(interest)),
      states_(operations, root),
      evaluator_(operations, states_, interest_.largest_count),
      unwinder_(operations, states_, evaluator_, root),
      channels_(operations, interest_, states_, evaluator_),
      calls_(operations, root, interest_, states_, evaluator_, unwinder_, channels_) {
  nodes_.emplace(0, start(root));
}

Node Behaviour::start(InstanceId root) {
  const ir::Function& function = operations_.function_of(root);
  const std::set<InstanceId> own = operations_.called_from(root, interest_.others);
  Node node;
  for (const Site call : flow_.callers_of(root)) {
    if (own.contains(call.instance) && operations_.mode_of(call.instance, call.value) != ir::CallMode::Go) {
      continue;
    }
    Frame frame{.instance = root, .at = function.blocks.front().first, .called_by = 0};
    for (ir::ValueId id = 0; interest_.follows_arguments && flow_.passes_operands(call) && id < function.params; ++id) {
      if (const ir::Value& given = flow_[flow_.argument(call, id)]; given.op == Op::Const) {
        frame.facts[{id, 0}] = evaluator_.calculator().constant(given);
      }
    }
    node.moves.push_back(states_.to({frame}));
  }
  if (node.moves.empty()) {
    node.moves.push_back(states_.to({{.instance = root, .at = function.blocks.front().first, .called_by = 0}}));
  }
  return node;
}

const Node& Behaviour::operator[](NodeId node) {
  const auto known = nodes_.find(node);
  return known != nodes_.end() ? known->second : nodes_.emplace(node, expand(states_[node])).first->second;
}

std::vector<Position> Behaviour::callers(NodeId node) const {
  std::vector<Position> positions;
  for (auto frame = states_[node].rbegin() + 1; frame != states_[node].rend(); ++frame) {
    positions.push_back(operations_.position_of(frame->instance, flow_[frame->site()].line));
  }
  return positions;
}

std::vector<Site> Behaviour::calls(NodeId node) const {
  const Stack& stack = states_[node];
  std::vector<Site> sites;
  for (std::size_t depth = 1; depth < stack.size(); ++depth) {
    sites.push_back({stack[depth - 1].instance, stack[depth].called_by});
  }
  return sites;
}

Node Behaviour::expand(Stack stack) {
  if (stack.back().unwinding != Unwinding::No) {
    return unwind(std::move(stack));
  }
  for (;; ++stack.back().at) {
    Frame& frame = stack.back();
    std::optional<Node> node = unwinder_.check_for_panic(stack);
    if (node) {
      return *std::move(node);
    }
    switch (flow_[frame.site()].op) {
      case Op::Jump:
        evaluator_.jump(frame, 0);
        return {{states_.to(std::move(stack))}};
      case Op::If:
        return branch(stack);
      case Op::Return:
        return {{calls_.leave(std::move(stack))}};
      case Op::Panic:
        return {{unwinder_.panic(stack)}};
      case Op::Send:
      case Op::Receive:
      case Op::Select:
        return channels_.communicate(stack);
      case Op::TypeAssert:
        node = assert_type(stack);
        break;
      case Op::RunDefers:
        node = frame.deferred.empty() ? std::nullopt : calls_.call(stack, frame.deferred.back());
        break;
      case Op::Call:
      case Op::Invoke:
      case Op::Builtin:
        node = calls_.call(stack, frame.at);
        break;
      default:
        evaluator_.compute(stack);
    }
    if (node) {
      return *std::move(node);
    }
  }
}

// The way that a test has gone is remembered, so that a later test of the same value agrees.
Node Behaviour::branch(const Stack& stack) {
  const ir::ValueId condition = flow_.as<ir::If>(stack.back().site()).condition;
  const ir::Value& test = flow_[{stack.back().instance, condition}];
  const Fact known = evaluator_.fact(stack.back(), condition);
  const Facts none;
  Node node;
  for (const bool holds : {true, false}) {
    if (known.is_known() && (known.number != 0) != holds) {
      continue;
    }
    Stack next = stack;
    if (!known.is_known()) {
      mark_tested(next, known.input);
      if (!evaluator_.narrow(next.back(), condition, holds, known.input != 0 ? stack.back().facts : none)) {
        continue;
      }
    }
    evaluator_.jump(next.back(), holds ? 0 : 1);
    Move& move = node.moves.emplace_back(states_.to(std::move(next), known.is_known() ? Kind::Silent : Kind::Choice));
    move.is_sure = known.is_known() || known.input != 0;
    move.leaves_loop =
        !move.is_sure && states_.values_of(stack.back().instance).exit_of(stack.back().at) == (holds ? 0 : 1);
    move.position = operations_.position_of(stack.back().instance, test.op == Op::Param ? 0 : test.line);
    move.note = holds ? "finds its condition true" : "finds its condition false";
  }
  return node;
}

std::optional<Node> Behaviour::assert_type(Stack& stack) {
  Frame& frame = stack.back();
  const ir::Value& value = flow_[frame.site()];
  const ir::ValueId operand = ir::as<ir::TypeAssert>(value).x;
  const Fact held = evaluator_.fact(frame, operand);
  const bool is_message = channels_.is_message_type(flow_[{frame.instance, operand}].type);
  if (!held.tells_type() && is_message) {
    const std::vector<ir::TypeId> types = operations_.types_in(frame.instance, operand);
    if (!types.empty() && types.front() != ir::none) {
      std::vector<Fact> cases;
      std::ranges::transform(types, std::back_inserter(cases), Fact::typed);
      if (held.kind != Fact::Kind::NotNil && !flow_.is_never_nil({frame.instance, operand})) {
        cases.push_back({Fact::Kind::Nil});
      }
      Node node;
      for (const Fact& each : cases) {
        frame.facts[{operand, 0}] = each;
        node.moves.push_back(states_.unsure(states_.to(stack, Kind::Choice)));
      }
      return node;
    }
  }
  const ir::TypeId asserted = ir::as<ir::TypeAssert>(value).asserted;
  const bool is_interface = operations_.program().types[asserted].kind == ir::TypeKind::Interface;
  const auto type = static_cast<ir::TypeId>(held.number);
  const bool succeeds = held.kind == Fact::Kind::Typed &&
                        (is_interface ? ir::implements(operations_.program(), type, asserted) : type == asserted);
  if (held.tells_type() && !succeeds && operations_.program().types[value.type].kind != ir::TypeKind::Tuple) {
    return Node{
        {unwinder_.panic(stack, is_message && held.kind == Fact::Kind::Typed ? "fails this type assertion" : "")}};
  }
  frame.facts[{frame.at, 0}] = !succeeds      ? Fact{}
                               : is_interface ? held
                                              : evaluator_.calculator().any(asserted, held.input);
  frame.facts[{frame.at, 1}] = held.tells_type() ? Fact::of(succeeds ? 1 : 0) : Fact{};
  return std::nullopt;
}

Node Behaviour::unwind(Stack stack) {
  if (const Frame& frame = stack.back(); !frame.deferred.empty()) {
    return calls_.call(stack, frame.deferred.back()).value();
  }
  const Unwinding why = stack.back().unwinding;
  if (stack.size() == 1) {
    return {
        {states_.end(stack, why == Unwinding::Panic && !unwinder_.is_recovered_above() ? Kind::Panic : Kind::Return)}};
  }
  if (why == Unwinding::Recovered) {
    return {{calls_.leave(std::move(stack))}};
  }
  stack.pop_back();
  Move move = unwinder_.begin_unwinding(std::move(stack), why);
  move.note.clear();
  return {{move}};
}

}  // namespace chanwatch::role
