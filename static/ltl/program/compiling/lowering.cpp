#include "static/ltl/program/compiling/lowering.hpp"

#include <algorithm>
#include <ranges>

#include "static/ltl/program/compiling/library.hpp"
#include "static/ltl/program/compiling/reordering.hpp"
#include "static/termination/loops.hpp"
#include "static/termination/termination.hpp"

namespace chanwatch::data {
namespace {

const char* feature_of(ir::Op op) {
  switch (op) {
    case ir::Op::MakeMap:
    case ir::Op::MapUpdate:
    case ir::Op::Lookup:
      return "maps are";
    case ir::Op::Range:
    case ir::Op::Next:
      return "a range over a string or a map is";
    default:
      return "this conversion is";
  }
}

// Apart from its calls, which come first.
bool may_panic(const ir::Function& function, const Uses& uses, ir::ValueId id) {
  const ir::Value& value = function.values[id];
  if (id < function.blocks.front().first || id >= function.blocks.back().end || value.is_call() ||
      value.op == ir::Op::Receive || value.op == ir::Op::Alloc) {
    return is_literal(value);
  }
  return !uses.is_pure(id) || std::ranges::any_of(value.operands, [&](ir::ValueId operand) {
    return operand != ir::none && may_panic(function, uses, operand);
  });
}

// The compiler builds `return T{1, s[i]}` in the result itself, and a recovery shows how far it came.
bool may_leave_half_a_result(const ir::Program& program, const ir::Function& function, const Uses& uses,
                             const ir::Block& recovery) {
  std::set<ir::TypeId> results;
  for (ir::ValueId id = recovery.first; id < recovery.end; ++id) {
    if (const ir::Value& load = function.values[id]; load.op == ir::Op::Load) {
      results.insert(function.values[load.operands[0]].type);
    }
  }
  return std::ranges::any_of(function.values, [&](const ir::Value& store) {
    if (store.op != ir::Op::Store) {
      return false;
    }
    const ir::ValueId whole = root_of(program, function, store.operands[0]);
    return whole != store.operands[0] && function.values[whole].op == ir::Op::Alloc &&
           results.contains(function.values[whole].type) && may_panic(function, uses, store.operands[1]);
  });
}

}  // namespace

void lower(Compiler& compiler, const ir::Function& function, Routine& routine) {
  routine.name = function.name;
  routine.line = function.line;
  routine.is_wrapper = function.kind == ir::FunctionKind::Wrapper;
  routine.is_users = compiler.program.origin_of(function) != ir::Origin::Standard && !routine.is_wrapper;
  Lowering(compiler, function, routine).run();
}

Lowering::Lowering(Compiler& compiler, const ir::Function& function, Routine& target)
    : Assembler(target, function.file, function.line),
      compiler_(compiler),
      types_(compiler.types),
      function_(function),
      places_(function.values.size()) {}

void Lowering::run() try {
  std::vector<Range> parameters;
  parameters.reserve(function_.params + function_.captures);
  for (ir::ValueId id = 0; id < function_.params + function_.captures; ++id) {
    parameters.push_back(place_of(id));
    routine.parameters += id < function_.params ? parameters.back().size : 0;
  }
  if (write_built_in(compiler_, function_, parameters, *this)) {
    return;
  }
  if (function_.blocks.empty()) {
    throw Unsupported{effect_of(function_) == Effect::Formats ? printing_may_matter(function_)
                                                              : function_.name + " is not modelled"};
  }
  lower_body();
} catch (const Unsupported& lack) {
  routine.code.clear();
  routine.unwind = 0;
  emit({.op = Op::Lost, .text = lack.reason});
}

void Lowering::lower_body() {
  uses_.emplace(compiler_, function_);
  const bool defers = std::ranges::any_of(
      function_.values, [](const ir::Value& value) { return value.is_call() && value.mode() == ir::CallMode::Defer; });
  if (defers) {
    routine.defers = word(Cell::Boxed).at;
    routine.panic = word(Cell::Boxed).at;
    routine.unwind = 1;
  }
  emit({Op::Loop});
  std::vector<std::uint32_t> starts;
  starts.reserve(function_.blocks.size());
  std::vector<bool> is_entered(function_.blocks.size());
  std::vector<std::pair<std::int32_t, std::uint32_t>> positions(function_.values.size());
  for (ir::ValueId id = function_.blocks.front().first; id < function_.blocks.back().end; ++id) {
    if (const ir::Value& value = at(id); value.line != 0) {
      line = value.line;
      file = function_.kind == ir::FunctionKind::Initializer ? value.numbers.back() : file;
    }
    positions[id] = {file, line};
  }
  Order order(compiler_, function_, *uses_);
  const std::set<std::int32_t> endless = loops_that_may_not_end();
  for (const ir::Block& block : function_.blocks) {
    starts.push_back(here());
    if (endless.contains(static_cast<std::int32_t>(starts.size()) - 1)) {
      emit(mark(Mark::LoopMayNotEnd));
    }
    for (ir::ValueId id = block.first; id < block.end; ++id) {
      std::vector<Order::Step> steps = order.before.contains(id) ? order.before[id] : std::vector<Order::Step>();
      if (uses_->is_needed(id) && !order.is_moved[id]) {
        steps.push_back({Order::Action::Evaluate, id});
      }
      for (const Order::Step& step : steps) {
        std::tie(file, line) = positions[step.value];
        take(step, block);
      }
      // One whose result is needed may come before or after the reads of its statement.
      if (uses_->is_skipped(id) && !uses_->is_needed(id) && at(id).mode() == ir::CallMode::Call) {
        emit(mark(Mark::CallsRuntime));
      }
    }
    for (const std::int32_t next : block.next) {
      is_entered[next] = true;
    }
  }
  for (const std::uint32_t jump : jumps_) {
    routine.code[jump].target = starts[routine.code[jump].target];
  }
  if (defers) {
    routine.unwind = here();
    emit({Op::RunDefers});
    // Only a recovered panic leads to the one block that no other does.
    const std::size_t recovery = std::find(is_entered.begin() + 1, is_entered.end(), false) - is_entered.begin();
    const bool is_followed = recovery < starts.size() &&
                             !may_leave_half_a_result(compiler_.program, function_, *uses_, function_.blocks[recovery]);
    emit({.op = Op::Unwind,
          .in = {{routine.defers, 1}, {routine.panic, 1}},
          .target = is_followed ? starts[recovery] : here() + 1});
    emit({.op = Op::Lost,
          .text = recovery < starts.size()
                      ? "a recovered panic may leave a result of this function half assigned, which is not modelled"
                      : "this recovery is not modelled"});
  }
}

// Their headers. That matters only to a race in a loop that does not synchronise, so no other is judged.
std::set<std::int32_t> Lowering::loops_that_may_not_end() {
  const ir::Program& program = compiler_.program;
  Effects& effects = compiler_.effects;
  const bool is_concurrent =
      effects.summary_of(program.main).starts_goroutines ||
      effects.summary_of(program.packages[program.functions[program.main].package].init).starts_goroutines;
  const auto synchronises = [&](termination::BlockId index) {
    const ir::Block& block = function_.blocks[index];
    return std::ranges::any_of(std::views::iota(block.first, block.end),
                               [&](ir::ValueId id) { return effects.synchronises(function_, id); });
  };
  std::set<std::int32_t> headers;
  const termination::LoopNest nest(function_);
  for (const termination::Loop& loop : nest.loops()) {
    const auto id = static_cast<ir::FunctionId>(&function_ - program.functions.data());
    if (is_concurrent &&
        (std::ranges::any_of(loop.blocks, synchronises) ||
         termination::judge_loop(program, id, loop.header).verdict != termination::Verdict::Terminates)) {
      headers.insert(loop.header);
    }
  }
  return headers;
}

Range Lowering::place_of(ir::ValueId id) {
  if (!places_[id]) {
    places_[id] = at(id).type == ir::none ? Range{}
                  : is_in_registers(id)   ? word()
                                          : registers(types_.cells(at(id).type));
  }
  return *places_[id];
}

// A constant is loaded at each use, so that no state has to keep it.
Range Lowering::operand(ir::ValueId id) {
  const ir::Value& value = at(id);
  const Range place = place_of(id);
  if (value.op == ir::Op::Global) {
    const ObjectId global = compiler_.object_of_global(value.numbers[0]);
    if (uses_->escapes(id)) {
      compiler_.note_escape(global);
    }
    emit({Op::Constant, place, {}, pointer_to(global)});
  } else if (value.op == ir::Op::Function) {
    if (const ir::Function& named = compiler_.program.functions[value.numbers[0]];
        formats(named) && effect_of(named) == Effect::Matters && !compiler_.formatting.is_harmless_for_any_value()) {
      throw Unsupported{printing_may_matter(named)};
    }
    emit({.op = Op::Closure, .out = place, .target = compiler_.routine_as_value(value.numbers[0])});
  } else if (value.op == ir::Op::Alloc ? is_in_registers(id) : value.op == ir::Op::Const && value.texts.empty()) {
    emit({Op::Constant, place});
  } else if (value.op != ir::Op::Const) {
    return place;
  } else if (types_.is_string(value.type)) {
    emit({.op = Op::Text, .out = place, .text = parse_string_constant(value.texts[0])});
  } else if (const std::optional<Word> number = parse_constant(value.texts[0]);
             number && (*number == 0 || types_.is_boolean(value.type) || types_.integer(value.type))) {
    emit({Op::Constant, place, {}, *number});
  } else {
    throw Unsupported{types_.name(value.type) + " is not modelled"};
  }
  return place;
}

std::vector<Range> Lowering::operands(const ir::Value& value, std::size_t first) {
  std::vector<Range> ranges;
  ranges.reserve(value.operands.size());
  for (std::size_t i = first; i < value.operands.size(); ++i) {
    ranges.push_back(operand(value, i));
  }
  return ranges;
}

Integer Lowering::integer(ir::TypeId type) const {
  if (!types_.integer(type)) {
    throw Unsupported{"this operation on a " + types_.name(type) + " is not modelled"};
  }
  return *types_.integer(type);
}

void Lowering::lower_value(ir::ValueId id, const ir::Block& block) {
  const ir::Value& value = at(id);
  switch (value.op) {
    case ir::Op::Alloc:
      return declare(id);
    case ir::Op::Load:
      return load(id);
    case ir::Op::Store: {
      const Variable* input = uses_->input_of(id);
      return store(value.operands[0], input != nullptr ? choose(*input->input, input->type) : operand(value, 1));
    }
    case ir::Op::FieldAddr: {
      const Range base = operand(value, 0);
      if (!is_in_registers(id)) {
        require_not_nil(base);
      }
      return move(place_of(id),
                  {offset(base, constant(types_.offset(types_[type_of(value, 0)].elem, value.numbers[0])), 1)});
    }
    case ir::Op::IndexAddr:
      return move(place_of(id), {address_of_element(value)});
    case ir::Op::Index:
      return index(id);
    case ir::Op::Slice:
      return slice(id);
    case ir::Op::Field:
    case ir::Op::Extract:
      return move(place_of(id),
                  {operand(value, 0).part(types_.offset(type_of(value, 0), value.numbers[0]), place_of(id).size)});
    case ir::Op::BinOp:
      return move(place_of(id), {binary(value)});
    case ir::Op::UnOp:
      return move(place_of(id), {unary(value)});
    case ir::Op::ChangeType:
    case ir::Op::ChangeInterface:
      return move(place_of(id), {operand(value, 0)});
    case ir::Op::Convert:
      if (!types_.integer(value.type) || !types_.integer(type_of(value, 0))) {
        throw Unsupported{"a conversion of " + types_.name(type_of(value, 0)) + " to " + types_.name(value.type) +
                          " is not modelled"};
      }
      return move(place_of(id), {compute(Operator::Add, operand(value, 0), constant(0), integer(value.type))});
    case ir::Op::MakeSlice: {
      const Range length = operand(value, 0);
      const Range capacity = operand(value, 1);
      require_not_negative(length, "the length of a slice is negative");
      require(compute(Operator::AtMost, length, capacity), "the length of a slice is above its capacity");
      return move(place_of(id), {allocate(types_[value.type].elem, capacity), length, capacity});
    }
    case ir::Op::MakeChan:
      require_not_negative(operand(value, 0), "the capacity of a channel is negative");
      return move(place_of(id), {allocate(types_[value.type].elem, operand(value, 0), true)});
    case ir::Op::MakeClosure:
      emit({Op::Closure, place_of(id), operands(value, 1), 0,
            compiler_.routine_as_value(at(value.operands[0]).numbers[0])});
      return;
    case ir::Op::MakeInterface: {
      const ir::TypeId type = type_of(value, 0);
      compiler_.note_boxed(type);
      emit({Op::Interface, place_of(id), operands(value), types_.is_comparable(type) ? 1 : 0, 0, type}).empty_pointers =
          types_.empty_pointers(type);
      return;
    }
    case ir::Op::TypeAssert:
      return assert_type(id);
    case ir::Op::Phi:
      return move(place_of(id), {content_of(id)});
    case ir::Op::Call:
    case ir::Op::Invoke:
    case ir::Op::Builtin:
      return call(id);
    case ir::Op::Send:
    case ir::Op::Receive:
    case ir::Op::Select:
      return communicate(id);
    case ir::Op::RunDefers:
      if (routine.unwind != 0) {
        emit({Op::RunDefers});
      }
      return;
    case ir::Op::Return:
    case ir::Op::Panic:
      if (value.op == ir::Op::Panic && value.line == 0) {  // The SSA has a string for what is a runtime.Error.
        require(constant(0), "a range function does not stop when it must");
      }
      emit({value.op == ir::Op::Return ? Op::Return : Op::Panic, {}, operands(value)});
      return;
    case ir::Op::If:
    case ir::Op::Jump:
      return leave(value, block);
    default:
      throw Unsupported{std::string(feature_of(value.op)) + " not modelled"};
  }
}

void Lowering::leave(const ir::Value& value, const ir::Block& block) {
  const auto index = static_cast<std::int32_t>(&block - function_.blocks.data());
  for (const std::int32_t next : block.next) {
    for (ir::ValueId id = function_.blocks[next].first; at(id).op == ir::Op::Phi; ++id) {
      const Range incoming = operand(at(id), std::ranges::find(at(id).numbers, index) - at(id).numbers.begin());
      move(content_of(id), {incoming});
    }
  }
  if (std::ranges::min(block.next) <= index) {
    emit({Op::Loop});
  }
  if (value.op == ir::Op::If) {
    emit({.op = Op::Branch, .in = operands(value), .target = static_cast<std::uint32_t>(block.next[1])});
    jumps_.push_back(here() - 1);
  }
  jumps_.push_back(here());
  emit({.op = Op::Jump, .target = static_cast<std::uint32_t>(block.next[0])});
}

Range Lowering::binary(const ir::Value& value) {
  static const std::map<std::string_view, Operator> operators{
      {"+", Operator::Add},       {"-", Operator::Subtract},   {"*", Operator::Multiply},    {"/", Operator::Divide},
      {"%", Operator::Remainder}, {"&", Operator::And},        {"|", Operator::Or},          {"^", Operator::Xor},
      {"&^", Operator::AndNot},   {"<<", Operator::ShiftLeft}, {">>", Operator::ShiftRight}, {"<", Operator::Less},
      {">", Operator::Less},      {"<=", Operator::AtMost},    {">=", Operator::AtMost}};
  const std::string& text = value.texts[0];
  const ir::TypeId type = type_of(value, 0);
  Range left = operand(value, 0);
  Range right = operand(value, 1);
  if (text == "==" || text == "!=") {
    const std::uint32_t words = types_[type].kind == ir::TypeKind::Slice ? 1 : left.size;
    const bool may_be_open =
        !types_.empty_pointers(type).empty() || std::ranges::count(types_.cells(type), Cell::Boxed) != 0;
    const Range same = equal(left.part(0, words), right.part(0, words), types_.empty_pointers(type), may_be_open);
    return text == "==" ? same : negate(same);
  }
  if (text == ">" || text == ">=") {
    std::swap(left, right);
  }
  const Operator op = operators.at(text);
  if (types_.is_string(type)) {
    const bool joins = op == Operator::Add;
    const Range result = word(joins ? Cell::String : Cell::Wide);
    emit({joins ? Op::TextJoin : Op::TextOrder, result, {left, right}});
    return joins ? result : compute(op, result, constant(0));
  }
  const Integer kind = integer(type);
  if (op == Operator::Divide || op == Operator::Remainder) {
    require(right, "integer divide by zero");
  } else if ((op == Operator::ShiftLeft || op == Operator::ShiftRight) && integer(type_of(value, 1)).is_signed) {
    require_not_negative(right, "negative shift amount");
  }
  return compute(op, left, right, kind);
}

Range Lowering::unary(const ir::Value& value) {
  const Range given = operand(value, 0);
  return value.texts[0] == "!"   ? negate(given)
         : value.texts[0] == "-" ? compute(Operator::Subtract, constant(0), given, integer(value.type))
                                 : compute(Operator::Xor, constant(-1), given, integer(value.type));
}

void Lowering::assert_type(ir::ValueId id) {
  const ir::Value& value = at(id);
  const ir::TypeId type = value.numbers[0];
  std::vector<Cell> cells = types_.cells(type);
  cells.push_back(Cell::Boolean);
  const Range result = registers(cells);
  emit({.op = Op::Assert, .out = result, .in = operands(value), .type = type});
  if (types_[value.type].kind != ir::TypeKind::Tuple) {
    require(result.part(result.size - 1), "a type assertion failed");
  }
  move(place_of(id), {result.part(0, place_of(id).size)});
}

}  // namespace chanwatch::data
