#include "static/role/automaton/evaluator.hpp"

namespace chanwatch::role {

using ir::Op;

Fact Evaluator::fact(const Frame& frame, ir::ValueId id) {
  if (const ir::Value& value = flow_[{frame.instance, id}]; value.op == Op::Const) {
    return calculator_.constant(value);
  }
  const auto known = frame.facts.find({id, 0});
  return known == frame.facts.end() ? Fact{} : known->second;
}

std::int64_t Evaluator::input_at(Site site) {
  return inputs_.try_emplace(site, environment + 1 + std::ssize(inputs_)).first->second;
}

Fact Evaluator::from_environment(const Stack& stack, ir::TypeId type) const {
  return calculator_.any(type, stack.front().knows_environment ? 0 : environment);
}

void Evaluator::compute(Stack& stack) {
  Frame& frame = stack.back();
  const auto store = ir::as_if<ir::Store>(flow_[frame.site()]);
  if (!store) {
    frame.facts[{frame.at, 0}] = result_of(stack);
  } else if (const Fact stored = fact(frame, store->value);
             states_.values_of(frame.instance).is_variable(store->address)) {
    frame.facts[{store->address, 0}] = stored;
  } else if (stored.input != 0) {
    mark_tested(stack, stored.input);
  }
}

Fact Evaluator::result_of(Stack& stack) {
  Frame& frame = stack.back();
  const ir::Program& program = operations_.program();
  const ir::Value& value = flow_[frame.site()];
  const auto type_of = [&](ir::ValueId id) { return flow_[{frame.instance, id}].type; };
  const auto within = [&](ir::ValueId id) {
    const Fact whole = fact(frame, id);
    return calculator_.any(value.type, whole.is_fresh() ? whole.input : 0);
  };
  const Values& values = states_.values_of(frame.instance);
  switch (value.op) {
    case Op::Alloc:
      return values.is_variable(frame.at) ? calculator_.zero(program.types[value.type].elem) : Fact{};
    case Op::Load: {
      const Site address = flow_.address_of(frame.site());
      if (const auto named = ir::as_if<ir::GlobalAddress>(flow_[address])) {
        const bool is_arguments =
            stdlib::variable_of(program, program.globals[named->global]) == stdlib::Variable::Arguments;
        return is_arguments ? from_environment(stack, value.type) : Fact{};
      }
      return values.is_variable(address.value) ? fact(frame, address.value) : within(address.value);
    }
    case Op::Field:
    case Op::FieldAddr:
    case Op::Index:
    case Op::IndexAddr:
      return within(ir::as<ir::Part>(value).base);
    case Op::ChangeInterface:
    case Op::ChangeType:
      return fact(frame, ir::as<ir::Conversion>(value).x);
    case Op::MakeInterface:
      return Fact::typed(type_of(ir::as<ir::Conversion>(value).x));
    case Op::Convert: {
      const ir::ValueId given = ir::as<ir::Conversion>(value).x;
      return calculator_.converted(type_of(given), value.type, fact(frame, given));
    }
    case Op::Extract:
      return frame.facts[{ir::as<ir::Extract>(value).tuple, ir::as<ir::Extract>(value).index}];
    case Op::BinOp: {
      const auto binary = ir::as<ir::BinOp>(value);
      return calculator_.binary(value, type_of(binary.x), fact(frame, binary.x), fact(frame, binary.y));
    }
    case Op::UnOp:
      return calculator_.unary(value, fact(frame, ir::as<ir::UnOp>(value).x));
    default:
      return {};
  }
}

void Evaluator::take_results(Stack& stack, ir::ValueId call) {
  Frame& frame = stack.back();
  const ir::Program& program = operations_.program();
  const Site site{frame.instance, call};
  const ir::Value& value = flow_[site];
  const ir::Function* callee = flow_.named_callee(site);
  if (value.op == ir::Op::Builtin) {
    frame.facts[{call, 0}] = ir::is_builtin(value, ir::BuiltinName::Len)
                                 ? Calculator::length_of(fact(frame, arguments_of(value)[0]))
                                 : Fact{};
    return;
  }
  const bool is_standard =
      callee != nullptr && callee->package != ir::none && program.origin_of(*callee) == ir::Origin::Standard;
  std::int64_t given = 0;
  std::size_t open_operands = 0;  // With another beside the input, a test may be true of every input.
  for (const ir::ValueId operand : value.uses()) {
    const Fact argument = fact(frame, operand);
    given = argument.is_fresh() ? argument.input : given;
    const ir::Value& source = flow_[{site.instance, operand}];
    const bool is_fixed =
        source.op == ir::Op::Function || (argument.is_known() && argument != calculator_.zero(source.type));
    open_operands += is_fixed ? 0 : 1;
    if (argument.input != 0 && !is_standard && program.types[source.type].kind != ir::TypeKind::Basic) {
      mark_tested(stack, argument.input);  // It may be changed there.
    }
  }
  if (!is_standard) {
    return;
  }
  const stdlib::Function library = stdlib::lookup(program, *callee);
  const std::int64_t input = library.has(stdlib::DoesIo) ? input_at(site) : library.has(stdlib::Parses) ? given : 0;
  for (std::size_t index = 0; const ir::TypeId type : program.types[callee->signature].results) {
    const std::string& name = program.types[type].name;
    Fact& result = frame.facts[{call, index++}];
    if (library.is(stdlib::Operation::Getenv)) {
      result = from_environment(stack, type);
    } else if (library.is(stdlib::Operation::NewError)) {
      result = {Fact::Kind::NotNil};
    } else if (library.is(stdlib::Operation::RandomBelow) && library.receiver == stdlib::Type::None) {
      if (const Fact limit = fact(frame, arguments_of(value)[0]);
          limit.kind == Fact::Kind::Number && limit.number > 1) {
        result = {.kind = Fact::Kind::Bounded, .input = input_at(site), .low = 0, .high = limit.number - 1};
      }
    } else if (name == "error" || (name == "bool" && input == given && open_operands == 1)) {
      result = calculator_.any(type, input);
    }
  }
}

void Evaluator::jump(Frame& frame, std::size_t way) {
  const ir::Function& function = operations_.function_of(frame.instance);
  const std::int32_t from = ir::block_of(function, frame.at);
  Facts phis;
  for (frame.at = function.blocks[function.blocks[from].next[way]].first; flow_[frame.site()].op == Op::Phi;
       ++frame.at) {
    phis[{frame.at, 0}] = fact(frame, flow_.as<ir::Phi>(frame.site()).from(from));
  }
  phis.merge(frame.facts);
  frame.facts = std::move(phis);
}

bool Evaluator::narrow(Frame& frame, ir::ValueId condition, bool holds, const Facts& before) {
  const ir::Value& test = flow_[{frame.instance, condition}];
  frame.facts[{condition, 0}] = Fact::of(holds ? 1 : 0);
  if (const auto unary = ir::as_if<ir::UnOp>(test); unary && unary->op == ir::Operator::Not) {
    return narrow(frame, unary->x, !holds, before);
  }
  const auto binary = ir::as_if<ir::BinOp>(test);
  for (std::size_t side = 0; binary && side < 2; ++side) {
    const Site compared{frame.instance, side == 0 ? binary->x : binary->y};
    const Fact other = fact(frame, side == 0 ? binary->y : binary->x);
    if (!other.is_known() || fact(frame, compared.value).is_known() || flow_[compared].op == Op::Const) {
      continue;
    }
    // It is still an input if it is the one that was tested.
    const auto earlier = before.find({compared.value, 0});
    const std::optional<Fact> left = calculator_.narrowed(
        flow_[compared].type, earlier != before.end() ? earlier->second : fact(frame, compared.value),
        side == 0 ? binary->op : ir::mirrored(binary->op), other, holds);
    frame.facts[{compared.value, 0}] = left.value_or(Fact{});
    return left.has_value();
  }
  return true;
}

}  // namespace chanwatch::role
