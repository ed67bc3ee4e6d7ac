#include "static/role/behaviour.hpp"

#include <algorithm>

namespace chanwatch::role {

using ir::Op;
using Kind = Move::Kind;

Behaviour::Behaviour(Operations& operations, InstanceId root, Interest interest)
    : operations_(operations),
      root_(root),
      interest_(std::move(interest)),
      calculator_(operations.program(), interest_.largest_count),
      flow_(operations.flow()),
      panics_(operations),
      is_recovered_above_(panics_.is_recovered_above(root)) {
  find_acting();
  stacks_.push_back(&ids_.emplace(Stack{{root}}, 0).first->first);
  nodes_.emplace(0, start());
}

Behaviour::Node Behaviour::start() {
  const ir::Function& function = operations_.function_of(root_);
  const std::set<InstanceId> own = operations_.called_from(root_, interest_.others);
  Node node;
  for (const Site call : flow_.callers_of(root_)) {
    if (own.contains(call.instance) && operations_.mode_of(call.instance, call.value) != ir::CallMode::Go) {
      continue;
    }
    Frame frame{.instance = root_, .at = function.blocks.front().first, .called_by = 0};
    for (ir::ValueId id = 0; interest_.follows_arguments && flow_.passes_operands(call) && id < function.params; ++id) {
      if (const ir::Value& given = flow_[flow_.argument(call, id)]; given.op == Op::Const) {
        frame.facts[{id, 0}] = calculator_.constant(given);
      }
    }
    node.moves.push_back(to({frame}));
  }
  if (node.moves.empty()) {
    node.moves.push_back(to({{.instance = root_, .at = function.blocks.front().first, .called_by = 0}}));
  }
  return node;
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

std::vector<Site> Behaviour::calls(NodeId node) const {
  const Stack& stack = *stacks_[node];
  std::vector<Site> sites;
  for (std::size_t depth = 1; depth < stack.size(); ++depth) {
    sites.push_back({stack[depth - 1].instance, stack[depth].called_by});
  }
  return sites;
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

Behaviour::Node Behaviour::expand(Stack stack) {
  if (stack.back().unwinding != Unwinding::No) {
    return unwind(std::move(stack));
  }
  for (;; ++stack.back().at) {
    Frame& frame = stack.back();
    std::optional<Node> node = check_for_panic(stack);
    if (node) {
      return *std::move(node);
    }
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
        compute(stack);
    }
    if (node) {
      return *std::move(node);
    }
  }
}

void Behaviour::compute(Stack& stack) {
  Frame& frame = stack.back();
  const ir::Value& value = value_at(frame);
  const auto operand = [&](std::size_t index) { return fact(frame, value.operands[index]); };
  const Values& values = values_of(frame.instance);
  const auto source = [&](std::size_t index) -> const ir::Value& {
    return flow_[{frame.instance, value.operands[index]}];
  };
  Fact result;
  if (value.op == Op::Store && values.is_variable(value.operands[0])) {
    frame.facts[{value.operands[0], 0}] = operand(1);
  } else if (value.op == Op::Alloc && values.is_variable(frame.at)) {
    result = calculator_.zero(operations_.program().types[value.type].elem);
  } else if (value.op == Op::ChangeInterface || value.op == Op::ChangeType ||
             (value.op == Op::Load && values.is_variable(value.operands[0]))) {
    result = operand(0);
  } else if (value.op == Op::Store) {
    if (const std::int64_t input = operand(0).input; input != 0) {
      spend(stack, input);
    }
  } else if (value.op == Op::Load && source(0).op == Op::Global) {
    const ir::Global& global = operations_.program().globals[source(0).numbers[0]];
    const bool is_arguments = global.name == "Args" && operations_.program().packages[global.package].path == "os";
    result = is_arguments ? from_environment(stack, value.type) : Fact{};
  } else if (value.op == Op::Load || value.op == Op::Field || value.op == Op::FieldAddr || value.op == Op::Index ||
             value.op == Op::IndexAddr) {
    result = calculator_.any(value.type, operand(0).is_fresh() ? operand(0).input : 0);
  } else if (value.op == Op::MakeInterface) {
    result = Fact::typed(operations_.function_of(frame.instance).values[value.operands[0]].type);
  } else if (value.op == Op::Extract) {
    result = frame.facts[{value.operands[0], value.numbers[0]}];
  } else if (value.op == Op::BinOp) {
    result = calculator_.binary(value, source(0).type, operand(0), operand(1));
  } else if (value.op == Op::UnOp) {
    result = calculator_.unary(value, operand(0));
  } else if (value.op == Op::Convert) {
    result = calculator_.converted(source(0).type, value.type, operand(0));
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

// What the outcome says of the value that was compared. False if it cannot be the outcome.
bool Behaviour::narrow(Frame& frame, ir::ValueId condition, bool holds, const Facts& before) {
  const ir::Value& test = flow_[{frame.instance, condition}];
  frame.facts[{condition, 0}] = Fact::of(holds ? 1 : 0);
  if (test.op == Op::UnOp && test.texts[0] == "!") {
    return narrow(frame, test.operands[0], !holds, before);
  }
  for (std::size_t side = 0; test.op == Op::BinOp && side < 2; ++side) {
    const Site compared{frame.instance, test.operands[side]};
    const Fact other = fact(frame, test.operands[1 - side]);
    if (!other.is_known() || fact(frame, compared.value).is_known() || flow_[compared].op == Op::Const) {
      continue;
    }
    // It is still an input if it is the one that was tested.
    const auto earlier = before.find({compared.value, 0});
    const std::optional<Fact> left = calculator_.narrowed(
        flow_[compared].type, earlier != before.end() ? earlier->second : fact(frame, compared.value),
        side == 0 ? std::string_view(test.texts[0]) : mirrored(test.texts[0]), other, holds);
    frame.facts[{compared.value, 0}] = left.value_or(Fact{});
    return left.has_value();
  }
  return true;
}

// The way that a test has gone is remembered, so that a later test of the same value agrees.
Behaviour::Node Behaviour::branch(const Stack& stack) {
  const ir::ValueId condition = value_at(stack.back()).operands[0];
  const ir::Value& test = flow_[{stack.back().instance, condition}];
  const Fact known = fact(stack.back(), condition);
  const Facts none;
  Node node;
  for (const bool holds : {true, false}) {
    if (known.is_known() && (known.number != 0) != holds) {
      continue;
    }
    Stack next = stack;
    if (!known.is_known()) {
      spend(next, known.input);
      if (!narrow(next.back(), condition, holds, known.input != 0 ? stack.back().facts : none)) {
        continue;
      }
    }
    jump(next.back(), holds ? 0 : 1);
    Move& move = node.moves.emplace_back(to(std::move(next), known.is_known() ? Kind::Silent : Kind::Choice));
    move.is_sure = known.is_known() || known.input != 0;
    move.leaves_loop = !move.is_sure && values_of(stack.back().instance).exit_of(stack.back().at) == (holds ? 0 : 1);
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
      std::vector<Fact> cases;
      std::ranges::transform(types, std::back_inserter(cases), Fact::typed);
      if (held.kind != Fact::Kind::NotNil && !flow_.is_never_nil({frame.instance, operand})) {
        cases.push_back({Fact::Kind::Nil});
      }
      Node node;
      for (const Fact& each : cases) {
        frame.facts[{operand, 0}] = each;
        node.moves.push_back(unsure(to(stack, Kind::Choice)));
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
    return Node{{panic(stack, is_message && held.kind == Fact::Kind::Typed ? "fails this type assertion" : "")}};
  }
  frame.facts[{frame.at, 0}] = !succeeds ? Fact{} : is_interface ? held : calculator_.any(asserted, held.input);
  frame.facts[{frame.at, 1}] = held.tells_type() ? Fact::of(succeeds ? 1 : 0) : Fact{};
  return std::nullopt;
}

}  // namespace chanwatch::role
