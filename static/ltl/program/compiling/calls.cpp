#include "static/go/wrappers.hpp"
#include "static/ltl/program/compiling/initialisation.hpp"
#include "static/ltl/program/compiling/library.hpp"
#include "static/ltl/program/compiling/lowering.hpp"

namespace chanwatch::data {

void Lowering::call(ir::ValueId id) {
  const ir::Value& value = at(id);
  const ir::CallMode mode = value.mode();
  if (uses_->is_skipped(id)) {
    return skipped_call(id);
  }
  if (value.op == ir::Op::Builtin && mode == ir::CallMode::Call) {
    return builtin(id);
  }
  if (mode == ir::CallMode::Defer && function_.kind == ir::FunctionKind::LoopBody) {
    throw Unsupported{"a defer in a loop over a function is not modelled"};
  }
  refuse_what_is_hidden(id);
  Instruction call{mode == ir::CallMode::Call ? Op::Call
                   : mode == ir::CallMode::Go ? Op::Spawn
                                              : Op::Defer,
                   place_of(id)};
  if (value.op == ir::Op::Builtin) {
    call.target = wrap_builtin(value);
  } else if (value.op == ir::Op::Invoke) {
    call.callee = Callee::Method;
    call.target = value.numbers[1];
    compiler_.note_invoked(value.numbers[1]);
  } else if (const ir::Value& callee = at(value.operands[0]); callee.op == ir::Op::Function) {
    call.target = compiler_.routine_of(callee.numbers[0]);
  } else if (callee.op == ir::Op::MakeClosure) {
    call.target = compiler_.routine_of(at(callee.operands[0]).numbers[0]);
    call.in = operands(value, 1);
    for (const Range capture : operands(callee, 1)) {
      call.in.push_back(capture);
    }
    emit(std::move(call));
    return;
  } else {
    call.callee = Callee::Closure;
  }
  call.in = operands(value, call.callee == Callee::Static ? 1 : 0);
  emit(std::move(call));
}

void Lowering::refuse_what_is_hidden(ir::ValueId call) {
  const ir::Program& program = compiler_.program;
  if (const ir::Function* callee = static_callee(program, function_, at(call));
      callee != nullptr && formats(*callee) && !compiler_.formatting.is_harmless(function_, at(call))) {
    throw Unsupported{printing_may_matter(*callee)};
  }
  if (function_.kind != ir::FunctionKind::Initializer) {
    return;
  }
  if (const std::optional<std::int32_t> global = hidden_dependency(program, compiler_.effects, function_, call)) {
    throw Unsupported{"this call may use " + program.globals[*global].name +
                      " through an interface, and Go leaves open whether that is initialised yet"};
  }
}

// Its result is needed.
void Lowering::skipped_call(ir::ValueId id) {
  const ir::TypeId type = at(id).type;
  if (!types_.is_string(type) && types_[type].kind != ir::TypeKind::Interface) {
    throw Unsupported{"the result of printing is not modelled"};
  }
  emit({Op::Opaque, place_of(id)});
}

// `defer close(c)` needs a function to call.
std::uint32_t Lowering::wrap_builtin(const ir::Value& value) {
  if (value.texts[0] != "close") {
    throw Unsupported{"a go or a defer of " + value.texts[0] + " is not modelled"};
  }
  return compiler_.routine_of(ir::wrap_close(function_, value));
}

Range Lowering::measure(const ir::Value& value) {
  const bool is_length = value.texts[0] == "len";
  const Range subject = operand(value, 1);
  switch (const ir::Type& type = types_[type_of(value, 1)]; type.kind) {
    case ir::TypeKind::Slice:
      return is_length ? subject.part(1) : capacity_of(subject);
    case ir::TypeKind::Array:
      return constant(type.length);
    case ir::TypeKind::Pointer:
      return constant(types_[type.elem].length);
    case ir::TypeKind::Basic:
      return emit({Op::TextLength, word(), {subject}}).out;
    case ir::TypeKind::Chan:
      if (types_[type.elem].name == "time.Time") {
        throw Unsupported{timers_buffer};
      }
      return emit({.op = is_length ? Op::Length : Op::Capacity,
                   .out = word(),
                   .in = {subject},
                   .footprint = {is_length ? Footprint::of_channel(type.elem) : 0}})
          .out;
    default:
      throw Unsupported{"maps are not modelled"};
  }
}

void Lowering::builtin(ir::ValueId id) {
  const ir::Value& value = at(id);
  const std::string& name = value.texts[0];
  if (name == "len" || name == "cap") {
    move(place_of(id), {measure(value)});
  } else if (name == "append") {
    append(id);
  } else if (name == "copy" && !types_.is_string(type_of(value, 2))) {
    const Range to = operand(value, 1);
    const Range from = operand(value, 2);
    move(place_of(id), {compute(Operator::Min, to.part(1), from.part(1))});
    copy(to.part(0), from.part(0), place_of(id), types_[type_of(value, 1)].elem);
  } else if (name == "clear" && types_[type_of(value, 1)].kind == ir::TypeKind::Slice) {
    const ir::TypeId element = types_[type_of(value, 1)].elem;
    const Range cleared = operand(value, 1);
    copy(cleared.part(0), allocate(element, cleared.part(1)), cleared.part(1), element);
  } else if (name == "min" || name == "max") {
    Range best = operand(value, 1);
    for (const Range other : operands(value, 2)) {
      best = compute(name == "min" ? Operator::Min : Operator::Max, best, other, integer(value.type));
    }
    move(place_of(id), {best});
  } else if (name == "close") {
    const Range channel = operand(value, 1);
    const Range was_open = word();
    const ir::TypeId element = types_[type_of(value, 1)].elem;
    require(channel, "close of a nil channel");
    emit({.op = Op::Close,
          .out = was_open,
          .in = {channel},
          .type = element,
          .text = value.texts.size() > 1 ? value.texts[1] : "a channel",
          .footprint = {0, Footprint::of_end(element, true)}});
    require(was_open, "close of a closed channel");
  } else if (name == "recover") {
    emit({Op::Recover, place_of(id)});
  } else if (name == "ssa:wrapnilchk") {
    require_not_nil(operand(value, 1));
    move(place_of(id), {operand(value, 1)});
  } else if (name == "ssa:deferstack") {
    emit({Op::Constant, place_of(id)});
  } else {
    throw Unsupported{"this use of " + name + " is not modelled"};
  }
}

// A plain send or receive is a select with one case.
void Lowering::communicate(ir::ValueId id) {
  const ir::Value& value = at(id);
  const bool is_select = value.op == ir::Op::Select;
  Instruction select{.op = Op::Communicate, .number = is_select && value.numbers[0] == 0 ? 1 : 0};
  std::vector<Cell> result{Cell::Wide, Cell::Boolean};
  std::uint32_t words = 0;
  for (std::size_t i = 0; i < (is_select ? value.case_count() : 1); ++i) {
    const ir::TypeId element = types_[type_of(value, 2 * i)].elem;
    const Case& way = select.cases.emplace_back(
        Case{.sends = is_select ? value.case_sends(i) : value.op == ir::Op::Send,
             .is_timer = types_[element].name == "time.Time",
             .operand = words,
             .size = types_.size(element),
             .result = static_cast<std::uint32_t>(result.size()),
             .element = element,
             .line = is_select ? value.case_line(i) : line,
             .subject = i < value.texts.size() && !value.texts[i].empty() ? value.texts[i] : "a channel"});
    select.in.push_back(operand(value, 2 * i));
    if (way.sends) {
      select.in.push_back(operand(value, 2 * i + 1));
    } else {
      result.insert(result.end(), types_.cells(element).begin(), types_.cells(element).end());
    }
    words += 1 + (way.sends ? way.size : 0);
    select.footprint |=
        {select.number != 0 ? Footprint::of_channel(element) : 0, Footprint::of_end(element, way.sends)};
  }
  const Range out = select.out = registers(result);
  emit(std::move(select));
  require(compute(Operator::Less, constant(way_closed), out.part(0)), "send on a closed channel");
  if (is_select) {
    move(place_of(id), {out});
  } else if (value.op == ir::Op::Receive) {
    move(place_of(id), {out.part(2, out.size - 2), out.part(1, place_of(id).size - (out.size - 2))});
  }
}

}  // namespace chanwatch::data
