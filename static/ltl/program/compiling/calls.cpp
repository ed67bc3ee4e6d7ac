#include "static/ltl/program/compiling/initialisation.hpp"
#include "static/ltl/program/compiling/library.hpp"
#include "static/ltl/program/compiling/lowering.hpp"
#include "static/ltl/program/compiling/slices.hpp"
#include "static/ltl/program/compiling/tearing.hpp"

namespace chanwatch::data {
namespace {

std::string channel_named(std::string_view subject) { return std::string(subject.empty() ? "a channel" : subject); }

void close_channel(Assembler& out, Range channel, ir::TypeId element, std::string_view subject) {
  const Range was_open = out.word();
  out.require(channel, "close of a nil channel");
  out.emit({.op = Op::Close,
            .out = was_open,
            .in = {channel},
            .type = element,
            .text = channel_named(subject),
            .footprint = {0, Footprint::of_end(element, true)}});
  out.require(was_open, "close of a closed channel");
}

// `defer close(c)` needs a routine to call.
std::uint32_t wrap_builtin(Builder& b, const ir::Builtin& call) {
  if (call.name != ir::BuiltinName::Close) {
    throw Unsupported{"a go or a defer of " + std::string(call.spelled) + " is not modelled"};
  }
  Routine made{.name = b.function.name,
               .line = b.line,
               .is_users = b.compiler.program.origin_of(b.function) != ir::Origin::Standard,
               .parameters = 1};
  Assembler out(made, b.file, b.line);
  close_channel(out, out.word(Cell::Channel), b.type_of(call.arguments[0]).elem, call.subject);
  out.emit({Op::Return});
  return b.compiler.add_routine(std::move(made));
}

void refuse_hidden_effects(Builder& b, ir::ValueId call) {
  const ir::Program& program = b.compiler.program;
  if (const ir::FunctionId callee = ir::static_callee(b.function, b.at(call));
      callee != ir::none && effects::formats(program, program.functions[callee]) &&
      !b.compiler.formatting.is_harmless(b.function, b.at(call))) {
    throw Unsupported{printing_may_matter(program.functions[callee])};
  }
  if (b.function.kind != ir::FunctionKind::Initializer) {
    return;
  }
  if (const std::optional<std::int32_t> global = hidden_dependency(program, b.compiler.effects, b.function, call)) {
    throw Unsupported{"this call may use " + program.globals[*global].name +
                      " through an interface, and Go leaves open whether that is initialised yet"};
  }
}

Range length_or_capacity(Builder& b, ir::ValueId measured, bool is_length) {
  const Range subject = b.operand(measured);
  switch (const ir::Type& type = b.type_of(measured); type.kind) {
    case ir::TypeKind::Slice:
      return is_length ? subject.part(1) : capacity_of(b, subject);
    case ir::TypeKind::Array:
      return b.constant(type.length);
    case ir::TypeKind::Pointer:
      return b.constant(b.types[type.elem].length);
    case ir::TypeKind::Basic:
      return b.emit({Op::TextLength, b.word(), {subject}}).out;
    case ir::TypeKind::Chan: {
      if (b.types.is_time(type.elem)) {
        throw Unsupported{timers_buffer};
      }
      const Footprint reads{is_length ? Footprint::of_channel(type.elem) : 0};
      return b.emit({.op = is_length ? Op::Length : Op::Capacity, .out = b.word(), .in = {subject}, .footprint = reads})
          .out;
    }
    default:
      throw Unsupported{"maps are not modelled"};
  }
}

void lower_builtin(Builder& b, ir::ValueId id) {
  using enum ir::BuiltinName;
  const auto call = as<ir::Builtin>(b.at(id));
  const std::span<const ir::ValueId> given = call.arguments;
  if (call.name == Len || call.name == Cap) {
    b.define(id, {length_or_capacity(b, given[0], call.name == Len)});
  } else if (call.name == Append) {
    lower_append(b, id);
  } else if (call.name == Copy && !b.types.is_string(b.at(given[1]).type)) {
    const Range to = b.operand(given[0]);
    const Range from = b.operand(given[1]);
    b.define(id, {b.compute(Operator::Min, to.part(1), from.part(1))});
    copy_elements(b, to.part(0), from.part(0), b.place_of(id), b.type_of(given[0]).elem);
  } else if (call.name == Clear && b.type_of(given[0]).kind == ir::TypeKind::Slice) {
    const ir::TypeId element = b.type_of(given[0]).elem;
    const Range cleared = b.operand(given[0]);
    copy_elements(b, cleared.part(0), b.allocate(element, cleared.part(1)), cleared.part(1), element);
  } else if (call.name == Min || call.name == Max) {
    Range best = b.operand(given[0]);
    for (const Range other : b.operands(given.subspan(1))) {
      best = b.compute(call.name == Min ? Operator::Min : Operator::Max, best, other, b.integer_of(id));
    }
    b.define(id, {best});
  } else if (call.name == Close) {
    close_channel(b, b.operand(given[0]), b.type_of(given[0]).elem, call.subject);
  } else if (call.name == Recover) {
    b.emit({Op::Recover, b.place_of(id)});
  } else if (call.name == CheckReceiver) {
    b.require_not_nil(b.operand(given[0]));
    b.define(id, {b.operand(given[0])});
  } else if (call.name == DeferStack) {
    b.emit({Op::Constant, b.place_of(id)});
  } else {
    throw Unsupported{"this use of " + std::string(call.spelled) + " is not modelled"};
  }
}

// A plain send or receive is a select with one case.
absl::InlinedVector<ir::SelectCase, 4> cases_of(const ir::Value& value, std::uint32_t line) {
  if (const auto send = as_if<ir::Send>(value)) {
    return {{true, send->channel, send->value, line, send->subject}};
  }
  if (const auto receive = as_if<ir::Receive>(value)) {
    return {{false, receive->channel, ir::none, line, receive->subject}};
  }
  return as<ir::Select>(value).cases;
}

}  // namespace

void lower_call(Builder& b, ir::ValueId id) {
  const ir::Value& value = b.at(id);
  const auto given = as<ir::AnyCall>(value);
  if (b.uses.is_skipped(id)) {  // But its result is needed.
    if (!b.types.is_string(value.type) && b.type_of(id).kind != ir::TypeKind::Interface) {
      throw Unsupported{"the result of printing is not modelled"};
    }
    b.emit({Op::Opaque, b.place_of(id)});
    return;
  }
  if (value.op == ir::Op::Builtin && given.mode == ir::CallMode::Call) {
    return lower_builtin(b, id);
  }
  if (given.mode == ir::CallMode::Defer && b.function.kind == ir::FunctionKind::LoopBody) {
    throw Unsupported{"a defer in a loop over a function is not modelled"};
  }
  refuse_hidden_effects(b, id);
  const Op op = given.mode == ir::CallMode::Call ? Op::Call : given.mode == ir::CallMode::Go ? Op::Spawn : Op::Defer;
  Instruction call{op, b.place_of(id)};
  std::vector inputs(given.arguments.begin(), given.arguments.end());
  if (const auto builtin = as_if<ir::Builtin>(value)) {
    call.target = wrap_builtin(b, *builtin);
  } else if (const ir::FunctionId callee = ir::static_callee(b.function, value); callee != ir::none) {
    call.target = b.compiler.routine_of(callee);
    if (const auto closure = as_if<ir::MakeClosure>(b.at(given.callee))) {
      inputs.insert(inputs.end(), closure->bindings.begin(), closure->bindings.end());
    }
  } else {
    inputs.insert(inputs.begin(), given.callee);
    call.callee = value.op == ir::Op::Invoke ? Callee::Method : Callee::Closure;
    if (const auto invoke = as_if<ir::Invoke>(value)) {
      call.target = invoke->selector;
      b.compiler.note_invoked(invoke->selector);
    }
  }
  call.in = b.operands(inputs);
  b.emit(std::move(call));
}

void lower_communication(Builder& b, ir::ValueId id) {
  const ir::Value& value = b.at(id);
  const bool is_select = value.op == ir::Op::Select;
  Instruction select{.op = Op::Communicate, .number = is_select && !as<ir::Select>(value).blocks ? 1 : 0};
  std::vector<Cell> result{Cell::Wide, Cell::Boolean};
  std::uint32_t words = 0;
  for (const ir::SelectCase& each : cases_of(value, b.line)) {
    const ir::TypeId element = b.type_of(each.channel).elem;
    select.cases.push_back({.sends = each.sends,
                            .is_timer = b.types.is_time(element),
                            .operand = words,
                            .size = b.types.size(element),
                            .result = static_cast<std::uint32_t>(result.size()),
                            .element = element,
                            .line = each.line,
                            .subject = channel_named(each.subject)});
    select.in.push_back(b.operand(each.channel));
    if (each.sends) {
      select.in.push_back(b.operand(each.value));
    } else {
      result.insert(result.end(), b.types.cells(element).begin(), b.types.cells(element).end());
    }
    words += 1 + (each.sends ? b.types.size(element) : 0);
    select.footprint |=
        {select.number != 0 ? Footprint::of_channel(element) : 0, Footprint::of_end(element, each.sends)};
  }
  const Range out = select.out = b.registers(result);
  b.emit(std::move(select));
  b.require(b.compute(Operator::Less, b.constant(way_closed), out.part(0)), "send on a closed channel");
  if (is_select) {
    b.define(id, {out});
  } else if (value.op == ir::Op::Receive) {
    b.define(id, {out.part(2, out.size - 2), out.part(1, b.place_of(id).size - (out.size - 2))});
  }
}

}  // namespace chanwatch::data
