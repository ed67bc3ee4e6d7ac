#include "static/role/behaviour.hpp"

#include <algorithm>

namespace chanwatch::role {

using ir::Op;
using Kind = Move::Kind;

Behaviour::Behaviour(Operations& operations, InstanceId root, Interest interest)
    : operations_(operations),
      root_(root),
      interest_(std::move(interest)),
      calculator_(operations.program(), interest_.largest_count) {
  find_acting();
  to({{root, operations.function_of(root).blocks.at(0).first}});
}

void Behaviour::find_acting() {
  std::vector<InstanceId> users;
  for (const Operation& operation : operations_.all()) {
    if (interest_.matters(operation)) {
      users.push_back(operation.instance);
      carriers_.insert(operation.element);
    }
  }
  acting_ = operations_.leading_to(std::move(users), [&](InstanceId callee, ir::CallMode mode) {
    const bool is_new_play = callee == root_ && mode == ir::CallMode::Go;
    return !interest_.others.contains(callee) && !is_new_play;
  });
}

const Behaviour::Node& Behaviour::operator[](NodeId node) {
  const auto known = nodes_.find(node);
  return known != nodes_.end() ? known->second : nodes_.emplace(node, expand(*stacks_[node])).first->second;
}

std::vector<Position> Behaviour::callers(NodeId node) const {
  std::vector<Position> positions;
  for (auto frame = stacks_[node]->rbegin() + 1; frame != stacks_[node]->rend(); ++frame) {
    positions.push_back(operations_.position_of(frame->instance, value_at(*frame).line));
  }
  return positions;
}

Values& Behaviour::values_of(InstanceId instance) {
  const ir::FunctionId function = operations_.analysis().instances()[instance].function;
  return values_.try_emplace(function, operations_.program(), operations_.function_of(instance)).first->second;
}

const ir::Value& Behaviour::value_at(const Frame& frame) const {
  return operations_.function_of(frame.instance).values[frame.at];
}

Fact Behaviour::fact(const Frame& frame, ir::ValueId id) {
  if (const ir::Value& value = operations_.function_of(frame.instance).values[id]; value.op == Op::Const) {
    return calculator_.constant(value);
  }
  const auto known = frame.facts.find({id, 0});
  return known == frame.facts.end() ? Fact{} : known->second;
}

Move Behaviour::to(Stack stack, Kind kind) {
  values_of(stack.back().instance).forget_dead(stack.back().facts, stack.back().at);
  const auto [known, added] = ids_.try_emplace(std::move(stack), stacks_.size());
  if (added) {
    stacks_.push_back(&known->first);
  }
  return {.kind = kind, .next = known->second};
}

Move Behaviour::end(const Stack& stack, Kind kind, std::string note) const {
  const Frame& frame = stack.back();
  const ir::Value& value = value_at(frame);
  std::uint32_t line = value.line == 0 && value.op == Op::Return ? value.numbers.at(0) : value.line;
  for (ir::ValueId earlier = frame.at; line == 0 && earlier-- > 0;) {
    line = operations_.function_of(frame.instance).values[earlier].line;
  }
  return {.kind = kind, .position = operations_.position_of(frame.instance, line), .note = std::move(note)};
}

Move Behaviour::panic(const Stack& stack, std::string note) const {
  const auto recovers = [&](InstanceId callee) {
    return std::ranges::any_of(operations_.function_of(callee).values, [](const ir::Value& value) {
      return value.op == Op::Builtin && value.texts[0] == "recover";
    });
  };
  for (const Frame& frame : stack) {
    for (const auto& [call, targets] : operations_.analysis().instances()[frame.instance].calls) {
      if (operations_.mode_of(frame.instance, call) == ir::CallMode::Defer &&
          std::ranges::any_of(targets->callees, recovers)) {
        return end(stack, Kind::Unknown, "it may recover from this panic");
      }
    }
  }
  return end(stack, Kind::Panic, std::move(note));
}

Behaviour::Node Behaviour::expand(Stack stack) {
  for (;; ++stack.back().at) {
    Frame& frame = stack.back();
    std::optional<Node> node;
    switch (value_at(frame).op) {
      case Op::Jump:
        jump(frame, 0);
        return {{to(std::move(stack))}};
      case Op::If:
        return branch(stack);
      case Op::Return:
        return {{leave(std::move(stack))}};
      case Op::Panic:
        return {{panic(stack)}};
      case Op::Send:
      case Op::Receive:
      case Op::Select:
        return communicate(stack);
      case Op::TypeAssert:
        node = assert_type(stack);
        break;
      case Op::RunDefers:
        node = frame.deferred.empty() ? std::nullopt : call(stack, frame.deferred.back());
        break;
      case Op::Call:
      case Op::Invoke:
      case Op::Builtin:
        node = call(stack, frame.at);
        break;
      default:
        compute(frame);
    }
    if (node) {
      return *std::move(node);
    }
  }
}

void Behaviour::compute(Frame& frame) {
  const ir::Value& value = value_at(frame);
  const auto operand = [&](std::size_t index) { return fact(frame, value.operands[index]); };
  const Values& values = values_of(frame.instance);
  Fact result;
  if (value.op == Op::Store && values.is_variable(value.operands[0])) {
    frame.facts[{value.operands[0], 0}] = operand(1);
  } else if (value.op == Op::Alloc && values.is_variable(frame.at)) {
    result = calculator_.zero(operations_.program().types[value.type].elem);
  } else if (value.op == Op::ChangeInterface || value.op == Op::ChangeType ||
             (value.op == Op::Load && values.is_variable(value.operands[0]))) {
    result = operand(0);
  } else if (value.op == Op::MakeInterface) {
    result = Fact::typed(operations_.function_of(frame.instance).values[value.operands[0]].type);
  } else if (value.op == Op::Extract) {
    result = frame.facts[{value.operands[0], value.numbers[0]}];
  } else if (value.op == Op::BinOp) {
    result = calculator_.binary(value, operand(0), operand(1));
  } else if (value.op == Op::UnOp) {
    result = calculator_.unary(value, operand(0));
  } else if (value.op == Op::Convert) {
    result = calculator_.converted(value.type, operand(0));
  }
  frame.facts[{frame.at, 0}] = result;
}

void Behaviour::jump(Frame& frame, std::size_t way) {
  const ir::Function& function = operations_.function_of(frame.instance);
  const std::int32_t from = values_of(frame.instance).block_of(frame.at);
  Facts phis;
  for (frame.at = function.blocks[function.blocks[from].next[way]].first; value_at(frame).op == Op::Phi; ++frame.at) {
    const ir::Value& phi = value_at(frame);
    phis[{frame.at, 0}] = fact(frame, phi.operands[std::ranges::find(phi.numbers, from) - phi.numbers.begin()]);
  }
  phis.merge(frame.facts);
  frame.facts = std::move(phis);
}

// The way that a test has gone is remembered, so that a second test of the same value agrees.
Behaviour::Node Behaviour::branch(const Stack& stack) {
  const ir::ValueId condition = value_at(stack.back()).operands[0];
  const ir::Value& test = operations_.function_of(stack.back().instance).values[condition];
  const Fact known = fact(stack.back(), condition);
  Node node;
  for (const bool holds : {true, false}) {
    if (known.is_known() && (known.number != 0) != holds) {
      continue;
    }
    Stack next = stack;
    Frame& frame = next.back();
    frame.facts[{condition, 0}] = Fact::of(holds ? 1 : 0);
    // Only within one block are the test's operands sure to be those that it read.
    const Values& values = values_of(frame.instance);
    if (test.op == Op::BinOp && test.texts[0] == (holds ? "==" : "!=") && fact(frame, test.operands[1]).is_known() &&
        values.block_of(condition) == values.block_of(frame.at)) {
      frame.facts[{test.operands[0], 0}] = fact(frame, test.operands[1]);
    }
    jump(frame, holds ? 0 : 1);
    Move& move = node.moves.emplace_back(to(std::move(next), known.is_known() ? Kind::Silent : Kind::Choice));
    move.position = operations_.position_of(stack.back().instance, test.op == Op::Param ? 0 : test.line);
    move.note = holds ? "finds its condition true" : "finds its condition false";
  }
  return node;
}

std::optional<Behaviour::Node> Behaviour::assert_type(Stack& stack) {
  Frame& frame = stack.back();
  const ir::Value& value = value_at(frame);
  const ir::ValueId operand = value.operands[0];
  const Fact held = fact(frame, operand);
  const bool is_message = carriers_.contains(operations_.function_of(frame.instance).values[operand].type);
  if (!held.tells_type() && is_message) {
    const std::vector<ir::TypeId> types = operations_.types_in(frame.instance, operand);
    if (!types.empty() && types.front() != ir::none) {
      Node node;
      for (const ir::TypeId type : types) {
        frame.facts[{operand, 0}] = Fact::typed(type);
        node.moves.push_back(to(stack, Kind::Choice));
      }
      return node;
    }
  }
  const ir::TypeId asserted = value.numbers[0];
  const bool is_interface = operations_.program().types[asserted].kind == ir::TypeKind::Interface;
  const auto type = static_cast<ir::TypeId>(held.number);
  const bool succeeds = held.kind == Fact::Kind::Typed &&
                        (is_interface ? operations_.analysis().layout().implements(type, asserted) : type == asserted);
  if (held.tells_type() && !succeeds && operations_.program().types[value.type].kind != ir::TypeKind::Tuple) {
    return Node{{panic(stack, is_message ? "fails this type assertion" : "")}};
  }
  frame.facts[{frame.at, 0}] = is_interface && succeeds ? held : Fact{};
  frame.facts[{frame.at, 1}] = held.tells_type() ? Fact::of(succeeds ? 1 : 0) : Fact{};
  return std::nullopt;
}

}  // namespace chanwatch::role
