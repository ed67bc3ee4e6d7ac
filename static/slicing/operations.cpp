#include "static/alias/built_ins.hpp"
#include "static/go/control_flow.hpp"
#include "static/slicing/function_slicer.hpp"

namespace chanwatch::slicing {
namespace {

// In SSA values. An integer that a larger function takes or gives is seldom a state.
constexpr std::size_t largest_accessor = 60;

}  // namespace

Operands FunctionSlicer::passed(ir::ValueId at, ir::FunctionId taker) {
  const bool is_plain_number = ir::scalar_of(program_, value(at).type).is_integer() &&
                               (taker == ir::none || program_.functions[taker].values.size() > largest_accessor);
  return is_plain_number ? Operands{slice::unknown} : operands(at);
}

void FunctionSlicer::emit_call(ir::ValueId at) {
  const auto call = ir::as<ir::AnyCall>(value(at));
  slice::Instruction head{.flags = habit_flags_[at], .subject = context_.tables.text(call.subject)};
  head.flags |= call.mode == ir::CallMode::Go ? slice::Instruction::Spawned : 0;
  head.flags |= call.mode == ir::CallMode::Defer ? slice::Instruction::Deferred : 0;
  if (value(at).op == ir::Op::Builtin) {
    return emit_builtin(at, head);
  }
  ir::FunctionId callee = ir::static_callee(function_, value(at));
  if (callee != ir::none && program_.functions[callee].link != ir::none &&
      (context_.sites.site(id_, at).flags & slice::Site::Blind) == 0) {
    callee = program_.functions[callee].link;
  }
  if (callee != ir::none && program_.functions[callee].kind == ir::FunctionKind::Initializer) {
    return;
  }
  if (callee != ir::none && context_.places.is_replaced(callee) &&
      (!head.is_postponed() || alias::BuiltIns::action_of(context_.analysis.known(callee).operation))) {
    return emit_library_call(at, callee, head);
  }
  const ir::FunctionId body = ir::loop_body_of(program_, function_, value(at));
  const bool recovers =
      body != ir::none ? may_recover(body) : call.mode == ir::CallMode::Defer && context_.sites.may_recover(id_, at);
  const auto offer_recovery = [&] {
    const Emitter::Label next = emitter_.add_label();
    emitter_.branch(slice::unknown, next, recovery_);
    emitter_.place(next);
  };
  if (body != ir::none) {
    emitter_.set_line(program_.functions[body].line);
    if (recovers) {
      offer_recovery();
    }
  }
  slice::Site site = context_.sites.site(id_, at);
  site.direct = callee;
  if (const auto invoke = ir::as_if<ir::Invoke>(value(at))) {
    site.selector = invoke->selector;
  }
  Operands uses{callee != ir::none && program_.functions[callee].captures == 0 ? slice::non_zero
                                                                               : operand(call.callee)};
  for (const ir::ValueId argument : call.arguments) {
    const Operands leaves = passed(argument, callee);
    uses.insert(uses.end(), leaves.begin(), leaves.end());
  }
  head.flags |= recovers && body == ir::none ? slice::Instruction::Recovers : 0;
  emitter_.call(head, site, std::move(uses), head.is_postponed() ? Operands() : operands(at));
  if ((site.flags & slice::Site::Opaque) != 0 && !head.is_postponed()) {
    add_copies(value(at).type, operands(at));
  }
  if (is_error_of_done_context(at)) {
    // No nil gets through an assertion.
    emitter_.emit({.op = slice::Op::Assert, .x = TypeTable::id(value(at).type)}, {operand(at)}, {operand(at)});
  }
  if (recovers && body == ir::none) {
    offer_recovery();
  }
  if (callee != ir::none && context_.analysis.known(callee).is(stdlib::Operation::Exit) && !head.is_postponed()) {
    emitter_.emit({.op = slice::Op::Stop});
  }
}

// Directly, or through those of its own types that embed one.
bool FunctionSlicer::calls_only_contexts(ir::ValueId call) {
  absl::flat_hash_set<std::uint32_t> seen;
  for (std::vector<Places::Name> open{{id_, call}}; !open.empty();) {
    const slice::Site site = context_.sites.site(open.back().first, open.back().second);
    open.pop_back();
    if ((site.flags & (slice::Site::Opaque | slice::Site::Blind)) != 0) {
      return false;
    }
    for (const std::uint32_t callee : context_.model.list(site.callees)) {
      const ir::Function& function = program_.functions[callee];
      if (function.kind != ir::FunctionKind::Wrapper) {
        if (context_.analysis.known(callee).package != stdlib::Package::Context) {
          return false;
        }
      } else if (const ir::Type& receiver = program_.types[function.values[0].type];
                 stdlib::package_of(program_,
                                    receiver.kind == ir::TypeKind::Pointer ? receiver.elem : function.values[0].type) !=
                 stdlib::Package::Context) {
        return false;
      } else if (seen.insert(callee).second) {
        for (ir::ValueId at = 0; at < std::ssize(function.values); ++at) {
          if (function.values[at].op == ir::Op::Call || function.values[at].op == ir::Op::Invoke) {
            open.emplace_back(callee, at);
          }
        }
      }
    }
  }
  return true;
}

// Package context sets Err before it closes Done.
bool FunctionSlicer::is_error_of_done_context(ir::ValueId at) {
  const auto calls = [&](ir::ValueId call, stdlib::Operation operation) {
    const auto invoke = ir::as_if<ir::Invoke>(value(call));
    return invoke && invoke->mode == ir::CallMode::Call &&
           stdlib::type_of(program_, value(invoke->callee).type) == stdlib::Type::Context &&
           stdlib::method(stdlib::Type::Context, program_.selectors[invoke->selector].name).is(operation) &&
           slice::is_register(operand(invoke->callee)) &&
           operand(invoke->callee) == operand(ir::as<ir::Invoke>(value(at)).callee) && calls_only_contexts(call);
  };
  if (!calls(at, stdlib::Operation::ContextErr)) {
    return false;
  }
  const ir::BlockId block = ir::block_of(function_, at);
  const ir::ControlFlow flow(function_);
  if (flow.previous()[block].size() != 1) {
    return false;
  }
  const ir::BlockId before = flow.previous()[block][0];
  const auto test = ir::as_if<ir::If>(ir::terminator(function_, before));
  const auto equal = test ? ir::as_if<ir::BinOp>(value(test->condition)) : std::nullopt;
  const auto chosen = equal ? ir::as_if<ir::Extract>(value(equal->x)) : std::nullopt;
  const auto select = chosen ? ir::as_if<ir::Select>(value(chosen->tuple)) : std::nullopt;
  const std::int64_t index = select ? ir::integer_constant(value(equal->y)).value_or(-1) : -1;
  return index >= 0 && index < std::ssize(select->cases) && chosen->index == 0 && equal->op == ir::Operator::Equal &&
         function_.blocks[before].next[0] == block &&
         calls(select->cases[index].channel, stdlib::Operation::ContextDone);
}

// The marks are where a frame goes on that is inside the call, as it may be yet to happen or may be over.
void FunctionSlicer::emit_library_call(ir::ValueId at, ir::FunctionId callee, slice::Instruction head) {
  const auto call = ir::as<ir::Call>(value(at));
  const stdlib::Function& known = context_.analysis.known(callee);
  LibraryCall::Statement statement{.site = context_.sites.site(id_, at),
                                   .caller = context_.analysis.known(id_),
                                   .flags = head.flags,
                                   .subject = head.subject};
  if (!head.is_postponed()) {
    emitter_.emit({.op = slice::Op::Mark, .flags = head.flags});
  }
  LibraryCall::Target target;
  if (!call.arguments.empty() && type_of(call.arguments[0]).kind == ir::TypeKind::Pointer) {
    const ir::ValueId address = call.arguments[0];
    const Access place = access(address);
    const bool is_named = value(address).op == ir::Op::FieldAddr || value(address).op == ir::Op::Global;
    target = {operand(place.root),
              place.offset,
              place.stride,
              context_.places.key_at(id_, address),
              place.stable && is_named,
              context_.tables.text(known.is_atomic() ? place.name : "")};
    target.makers = known.is_atomic() || known.has(stdlib::Container) ? context_.sites.makers(id_, address) : 0;
    statement.shared = (known.is_atomic() || known.has(stdlib::Container)) && shared(address) != 0;
    if (alias::is_primitive_type(known.receiver) && !known.has(stdlib::Container)) {
      statement.objects = context_.sites.objects(id_, address);
    }
  }
  std::vector<LibraryCall::Argument> arguments;
  for (const ir::ValueId argument : call.arguments) {
    arguments.push_back({operands(argument), value(argument).type});
  }
  LibraryCall(context_, emitter_, callee, statement)
      .emit(std::move(arguments), target, head.is_postponed() ? Operands() : operands(at));
  if (!head.is_postponed()) {
    emitter_.emit({.op = slice::Op::Mark});
  }
}

void FunctionSlicer::emit_builtin(ir::ValueId at, slice::Instruction head) {
  using enum ir::BuiltinName;
  const auto call = ir::as<ir::Builtin>(value(at));
  const Operands results = head.is_postponed() ? Operands() : operands(at);
  const auto give = [&](slice::Operand result) {
    emitter_.emit({.op = slice::Op::Move}, Operands(results.size(), result), results);
  };
  const bool on_elements = !call.arguments.empty() && types_.kind(value(call.arguments[0]).type) == slice::Kind::Slice;
  if (call.name == Close) {
    head.op = slice::Op::Sync;
    head.code = static_cast<std::uint8_t>(Action::Close);
    head.x = context_.sites.objects(id_, call.arguments[0]);
    head.y = 1;
    return emitter_.emit(head, {operand(call.arguments[0]), slice::unknown}, {slice::unknown});
  }
  const bool is_unsafe = (call.name >= UnsafeAdd && call.name <= UnsafeStringData) ||
                         (call.name == Other && !stdlib::of_unsafe(call.spelled).has(stdlib::KeepsNothing));
  if (is_unsafe || (head.is_postponed() && (on_elements || call.name == Panic))) {
    for (const ir::ValueId argument : call.arguments) {
      emitter_.emit({.op = slice::Op::Lose, .flags = head.flags}, operands(argument));
    }
    return give(slice::unknown);
  }
  if (call.name == Append && on_elements) {
    emit_append(at);
  } else if ((call.name == Copy || call.name == Clear) && on_elements) {
    copy_elements(call.arguments[0], call.name == Copy ? call.arguments[1] : ir::none);
  } else if (call.name == Recover && !results.empty()) {
    give(emitter_.load(slice::non_zero, types_.cell_at(value(at).type, 0)));
  } else {
    give(call.name == CheckReceiver ? operand(call.arguments[0]) : slice::unknown);
  }
}

void FunctionSlicer::emit_select(ir::ValueId at, std::span<const ir::SelectCase> cases, bool blocks) {
  slice::Slice& code = context_.model.slice;
  const ir::Value& each = value(at);
  const Operands given = each.op == ir::Op::Send ? Operands() : operands(at);
  const bool with_ok = each.op == ir::Op::Receive && type_of(at).kind == ir::TypeKind::Tuple;
  Operands uses;
  Operands results{each.op == ir::Op::Select ? given[0] : slice::unknown, each.op == ir::Op::Select ? given[1]
                                                                          : with_ok                 ? given.back()
                                                                                                    : slice::unknown};
  Operands numbers;  // What is received of these is not followed.
  slice::Instruction head{.op = slice::Op::Select,
                          .flags = static_cast<Flags>(habit_flags_[at] | (blocks ? 0 : slice::Instruction::Tries)),
                          .x = static_cast<std::uint32_t>(code.cases.size()),
                          .y = static_cast<std::uint32_t>(cases.size()),
                          .subject = context_.tables.text(cases.size() == 1 ? cases[0].subject : "")};
  std::size_t next = each.op == ir::Op::Select ? 2 : 0;
  for (std::int32_t part = each.op == ir::Op::Select ? 2 : 0; const ir::SelectCase& option : cases) {
    const ir::TypeId element = type_of(option.channel).elem;
    const TypeTable::Cells cells = cells_behind(option.channel, Places::Class::Message);
    head.flags |= cells.empty() ? 0 : shared(option.channel);
    uses.push_back(operand(option.channel));
    bool discards = false;
    if (option.sends) {
      Operands sent = operands(option.value);
      sent.resize(cells.size(), slice::constant(0));
      uses.insert(uses.end(), sent.begin(), sent.end());
    } else {
      for (std::size_t leaf = 0; leaf < types_.leaves(element).size(); ++leaf) {
        (cells.empty() ? numbers : results).push_back(given[next++]);
      }
      const bool is_token = types_.kind(element) == slice::Kind::Interface ||
                            ir::scalar_of(program_, element).kind == ir::Scalar::Kind::Bool;
      discards = types_.bytes().size(element) == 0 || program_.types[element].name == "error" ||
                 (is_token && std::ranges::none_of(function_.values, [&](const ir::Value& user) {
                    const auto taken = ir::as_if<ir::Extract>(user);
                    return ir::uses(user, at) && (!taken || taken->index == part);
                  }));
      ++part;
    }
    const ListId objects = context_.sites.objects(id_, option.channel);
    code.cases.push_back({.flags = (option.sends ? slice::Case::Sends : 0U) | (discards ? slice::Case::Discards : 0U) |
                                   (habits_.only_stop(objects) ? slice::Case::Stops : 0U),
                          .objects = objects,
                          .cells = types_.add(cells),
                          .element = TypeTable::id(element)});
  }
  emitter_.emit(head, std::move(uses), std::move(results));
  emitter_.emit({.op = slice::Op::Move}, Operands(numbers.size(), slice::unknown), numbers);
}

}  // namespace chanwatch::slicing
