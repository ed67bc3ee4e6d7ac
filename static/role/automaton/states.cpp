#include "static/role/automaton/states.hpp"

namespace chanwatch::role {

using ir::Op;
using Kind = Move::Kind;

void mark_tested(Stack& stack, std::int64_t input) {
  stack.front().knows_environment = stack.front().knows_environment || input == 0 || input == environment;
  for (Frame& frame : stack) {
    for (auto& [key, known] : frame.facts) {
      known.input = input == 0 || known.input == input ? 0 : known.input;
    }
    std::erase_if(frame.facts, [](const auto& each) {
      return each.second.kind == Fact::Kind::Bounded && each.second.input == 0 && !each.second.is_tested;
    });
  }
}

Values& States::values_of(InstanceId instance) {
  const ir::FunctionId function = operations_.analysis().instances()[instance].function;
  return values_.try_emplace(function, operations_.program(), operations_.function_of(instance)).first->second;
}

Move States::to(Stack stack, Kind kind) {
  values_of(stack.back().instance).forget_dead(stack.back().facts, stack.back().at);
  return {.kind = kind, .next = stacks_.number_of(std::move(stack))};
}

Move States::end(const Stack& stack, Kind kind, std::string note) const {
  const Frame& frame = stack.back();
  const ir::Value& value = flow_[frame.site()];
  std::uint32_t line = value.line == 0 && value.op == Op::Return ? ir::as<ir::Return>(value).last_line : value.line;
  for (ir::ValueId earlier = frame.at; line == 0 && earlier-- > 0;) {
    line = flow_[{frame.instance, earlier}].line;
  }
  return {.kind = kind, .position = operations_.position_of(frame.instance, line), .note = std::move(note)};
}

Move States::unsure(Move move) {
  move.is_sure = false;
  if (move.kind != Move::Kind::Return && move.kind != Move::Kind::Panic && move.kind != Move::Kind::Unknown) {
    Stack next = stacks_[move.next];
    mark_tested(next, 0);
    move.next = to(std::move(next)).next;
  }
  return move;
}

}  // namespace chanwatch::role
