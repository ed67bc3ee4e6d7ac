#include "static/slicing/library_calls.hpp"

#include "static/alias/built_ins.hpp"

namespace chanwatch::slicing {

using slice::Instruction;
using stdlib::Operation;

void emit_loss(const Context& context, Emitter& emitter, const LibraryCall::Argument& value, bool trusted) {
  if (std::ranges::none_of(value.operands, slice::is_register) ||
      context.types.kind(value.type) == slice::Kind::Scalar) {
    return;
  }
  const ir::Type& type = context.program.types[value.type];
  const bool points = type.kind == ir::TypeKind::Pointer || type.kind == ir::TypeKind::Slice;
  if (!trusted || !points || context.analysis.layout().width(type.elem) > 0 ||
      !context.types.leaves_at(type.elem, 0).empty()) {
    return emitter.emit({.op = slice::Op::Lose}, value.operands);
  }
  const std::uint32_t stride = type.kind == ir::TypeKind::Slice ? context.types.bytes().size(type.elem) : 0;
  const PlaceKey key = context.places.key(Places::Class::Pointee, type.elem);
  emitter.emit({.op = slice::Op::Overwrite, .x = context.types.add(context.types.cell_at(type.elem, key, 0, stride))},
               value.operands);
}

void LibraryCall::emit(std::vector<Argument> arguments, const Target& target, const Operands& results) {
  arguments_ = std::move(arguments);
  target_ = target;
  results_ = results;
  emitter_.emit({.op = slice::Op::Move}, Operands(results.size(), slice::unknown), results);
  if (const std::optional<Action> action = alias::BuiltIns::action_of(known_.operation)) {
    return emit_action(*action, false);
  }
  if (known_.is_atomic()) {
    return emit_atomic();
  }
  if (known_.has(stdlib::Container)) {
    return emit_container();
  }
  switch (known_.operation) {
    case Operation::TryLock:
      return emit_action(Action::Lock, true);
    case Operation::TryReadLock:
      return emit_action(Action::ReadLock, true);
    case Operation::CondWait:
      return emit_cond_wait();
    case Operation::Identity:
      return results.size() == 1 && arguments_[0].operands.size() == 1 ? give(arguments_[0].operands[0])
                                                                       : emit_unknown();
    case Operation::StartTimer:
      return emit_timer_start();
    case Operation::ResetTimer:
      emitter_.emit({.op = slice::Op::Rearm}, {address()});
      return emit_site();
    case Operation::MakeStruct:
      context_.model.slice.types[0].flags |= statement_.site ? slice::Type::Boxed : 0;
      return emit_unknown();
    case Operation::Goexit:
    case Operation::TypeOf:
    case Operation::StopTimer:
    case Operation::KeepAlive:
      return;
    case Operation::ValueOf:
    case Operation::ValueOfTarget:
    case Operation::Swapper:
      return emit_reflection();
    default:
      emit_unknown();
      return emit_recall();
  }
}

slice::Operand LibraryCall::address() {
  if (target_.offset == 0 && target_.stride == 0) {
    return target_.base;
  }
  return emitter_.compute({.op = slice::Op::Offset, .x = target_.offset, .y = target_.stride}, {target_.base},
                          TypeTable::id(arguments_[0].type));
}

slice::Operand LibraryCall::load_field(std::string_view name) {
  const ir::TypeId whole = context_.program.types[arguments_[0].type].elem;
  const std::size_t index = ir::field_named(context_.program.types[whole], name);
  const ir::Field& field = context_.program.types[whole].fields.at(index);
  return emitter_.load(target_.base, context_.types.cell_at(
                                         field.type, context_.places.field_key(field),
                                         target_.offset + context_.types.bytes().offset(whole, index), target_.stride));
}

void LibraryCall::give(slice::Operand value) {
  if (!results_.empty()) {
    emitter_.emit({.op = slice::Op::Move}, {value}, {results_[0]});
  }
}

void LibraryCall::emit_action(Action action, bool tries) {
  slice::Operand amount = slice::unknown;
  if (action == Action::GroupAdd) {
    amount = known_.is(Operation::GroupDone) ? slice::constant(-1) : arguments_[1].operands[0];
  }
  const ir::TypeId primitive = context_.program.types[arguments_[0].type].elem;
  emitter_.emit({.op = slice::Op::Sync,
                 .code = static_cast<std::uint8_t>(action),
                 .flags = static_cast<std::uint16_t>(statement_.flags | (tries ? Instruction::Tries : 0) |
                                                     (statement_.site ? 0 : Instruction::Placed)),
                 .x = statement_.objects,
                 .y = static_cast<std::uint32_t>(context_.types.bytes().size(primitive)),
                 .subject = statement_.subject},
                {address(), amount}, {tries && !results_.empty() ? results_[0] : slice::unknown});
}

void LibraryCall::call_nested(slice::Operand callee, Operands arguments, Operands results, std::uint32_t selector) {
  slice::Site site = statement_.site.value_or(slice::Site{.flags = slice::Site::Open | slice::Site::Optional});
  site.selector = selector;
  site.flags &= ~slice::Site::Blind;
  std::vector<std::uint32_t> callees;
  for (const slice::FunctionId id : context_.model.list(site.callees)) {
    const std::string_view name = context_.model.functions[id].name;
    // The site has the methods of both calls that Cond.Wait makes.
    if (static_cast<ir::FunctionId>(id) != callee_ &&
        (selector == slice::none || name.ends_with("." + context_.program.selectors[selector].name))) {
      callees.push_back(id);
    }
  }
  site.callees = context_.tables.shared_list(std::move(callees));
  arguments.insert(arguments.begin(), callee);
  emitter_.call({}, site, std::move(arguments), std::move(results));
}

void LibraryCall::emit_cond_wait() {
  const ir::Type& cond = context_.program.types[context_.program.types[arguments_[0].type].elem];
  const auto call = [&](std::string_view method) {
    for (const auto& [selector, none] : context_.program.types[cond.fields[ir::field_named(cond, "L")].type].methods) {
      if (context_.program.selectors[selector].name == method) {
        call_nested(load_field("L"), {}, {}, selector);
      }
    }
  };
  call("Unlock");
  emit_action(Action::CondWait, false);
  call("Lock");
}

void LibraryCall::emit_atomic() {
  TypeTable& types = context_.types;
  ir::TypeId type = context_.program.types[arguments_[0].type].elem;
  Target place = target_;
  if (const ir::Type& whole = context_.program.types[type]; whole.kind == ir::TypeKind::Struct) {
    const std::size_t index = ir::field_named(whole, "v");
    place.offset += types.bytes().offset(type, index);
    type = types.field_type(type, index);
    place.key = context_.places.field_key({"v", type});
  }
  slice::Cell cell = types.cell_at(type, place.key, place.offset, place.stride);
  cell.flags |= place.stable && types.kind(type) == slice::Kind::Scalar ? slice::Cell::Stable : 0U;
  cell.makers = place.makers;
  const std::uint16_t flags = statement_.shared ? Instruction::Shared : 0;
  const slice::Operand old = emitter_.compute(
      {.op = slice::Op::Load, .flags = flags, .x = types.add(cell), .subject = place.name}, {place.base}, cell.type);
  const auto store = [&](slice::Operand value) { emitter_.store(place.base, cell, value, flags); };
  if (known_.is(Operation::AtomicCompareAndSwap)) {
    const Emitter::Label swaps = emitter_.add_label();
    const Emitter::Label done = emitter_.add_label();
    const slice::Operand same =
        emitter_.compute({.op = slice::Op::Binary, .code = static_cast<std::uint8_t>(slice::Operator::Equal)},
                         {old, arguments_[1].operands[0]}, 0);
    give(same);
    emitter_.branch(same, swaps, done);
    emitter_.place(swaps);
    store(arguments_[2].operands[0]);
    emitter_.place(done);
    emitter_.emit({.op = slice::Op::Mark});
  } else if (known_.is(Operation::AtomicLoad, Operation::AtomicStore, Operation::AtomicSwap)) {
    give(old);
    if (!known_.is(Operation::AtomicLoad)) {
      store(arguments_[1].operands[0]);
    }
  } else {
    store(slice::unknown);
  }
}

void LibraryCall::emit_container() {
  slice::Cell cell = context_.types.leaves(context_.program.types[arguments_[0].type].elem).at(0);
  cell.offset = target_.offset;
  cell.stride = target_.stride;
  cell.makers = target_.makers;
  const slice::TypeId any = TypeTable::id(
      known_.is(Operation::MapRange) ? context_.program.types[arguments_[1].type].fields[0].type : ir::none);
  const auto load = [&] {
    return emitter_.compute({.op = slice::Op::Load, .x = context_.types.add(cell)}, {target_.base}, any);
  };
  const slice::Operand kept = load();
  if (known_.is(Operation::MapRange)) {
    const Emitter::Label call = emitter_.add_label();
    const Emitter::Label done = emitter_.add_label();
    emitter_.branch(slice::unknown, call, done);
    emitter_.place(call);
    call_nested(arguments_[1].operands[0], {kept, load()}, {slice::unknown});
    emitter_.place(done);
    return emitter_.emit({.op = slice::Op::Mark});
  }
  const std::vector<ir::TypeId>& results =
      context_.program.types[context_.program.functions[callee_].signature].results;
  if (!results.empty() && context_.types.kind(results[0]) == slice::Kind::Interface) {
    give(kept);
  }
  for (const Argument& argument : std::span(arguments_).subspan(1)) {
    emitter_.store(target_.base, cell, argument.operands[0], statement_.shared ? Instruction::Shared : 0);
  }
  if (known_.is(Operation::PoolGet)) {
    const Emitter::Label make = emitter_.add_label();
    const Emitter::Label done = emitter_.add_label();
    emitter_.branch(slice::unknown, make, done);
    emitter_.place(make);
    call_nested(load_field("New"), {}, results_);
    emitter_.place(done);
    emitter_.emit({.op = slice::Op::Mark});
  }
}

// The runtime gets a function and its argument: in a struct before Go 1.23, as parameters since.
void LibraryCall::emit_timer_start() {
  if (statement_.caller.is(Operation::NewTimer, Operation::NewTicker)) {
    return;
  }
  const auto argument_of = [&](ir::TypeKind kind, std::string_view field) {
    const auto found = std::ranges::find(arguments_, kind,
                                         [&](const Argument& each) { return context_.program.types[each.type].kind; });
    return found != arguments_.end() ? found->operands[0] : load_field(field);
  };
  for (const slice::FunctionId fire : context_.model.list(context_.sites.root(alias::Analysis::Timers).callees)) {
    if (fire < context_.program.functions.size()) {
      Operands uses(1 + context_.program.functions[fire].params, slice::unknown);
      uses.at(1) = argument_of(ir::TypeKind::Interface, "arg");
      emitter_.call({.flags = Instruction::Spawned}, {.direct = fire}, std::move(uses));
    }
  }
}

void LibraryCall::emit_reflection() {
  const stdlib::Function& caller = statement_.caller;
  const bool sorts = caller.is(Operation::SortSlice);
  if (!caller.has(stdlib::ReflectsPlainly) && !sorts) {
    emitter_.emit({.op = slice::Op::Reveal, .code = static_cast<std::uint8_t>(slice::Reflection::Escapes)},
                  arguments_[0].operands);
    return emit_site();
  }
  if (!sorts || known_.is(Operation::Swapper)) {
    const slice::Reflection how = known_.is(Operation::Swapper)               ? slice::Reflection::Swaps
                                  : caller.package == stdlib::Package::Errors ? slice::Reflection::CopiesError
                                  : caller.has(stdlib::OnlyInspects)          ? slice::Reflection::Reads
                                                                              : slice::Reflection::Assigns;
    emitter_.emit({.op = slice::Op::Reveal, .code = static_cast<std::uint8_t>(how)}, arguments_[0].operands);
  }
}

// Value.Interface and TypeAssert hand back what has been revealed. A Value or a Type holds nothing that is followed.
void LibraryCall::emit_recall() {
  const std::vector<ir::TypeId>& results =
      context_.program.types[context_.program.functions[callee_].signature].results;
  if (known_.package != stdlib::Package::Reflect || results.empty() ||
      context_.analysis.layout().is_opaque(results[0]) || context_.types.kind(results[0]) <= slice::Kind::Scalar ||
      known_.is(Operation::GiveAddress)) {
    return;
  }
  const slice::TypeId type = TypeTable::id(results[0]);
  Operands given(results_.begin(), results_.begin() + context_.types.leaves(results[0]).size());
  given.push_back(slice::unknown);
  emitter_.emit({.op = slice::Op::Assert, .flags = Instruction::Tries, .x = type},
                {statement_.caller.has(stdlib::ReflectsPlainly) ? emitter_.compute({.op = slice::Op::Recall}, {}, 0)
                                                                : slice::unknown},
                std::move(given));
}

void LibraryCall::emit_unknown() {
  const ir::Function& callee = context_.program.functions[callee_];
  const bool trusted =
      context_.program.origin_of(callee) == ir::Origin::Standard && !known_.has(stdlib::Keeps | stdlib::CallsLater);
  // These only read what they are given.
  const bool inspects = known_.has(stdlib::KeepsNothing) && known_.package == stdlib::Package::Reflect;
  for (const Argument& argument : inspects ? std::vector<Argument>() : arguments_) {
    emit_loss(context_, emitter_, argument, trusted);
  }
  emit_site();
}

// What the alias analysis found that it may do and call.
void LibraryCall::emit_site() {
  if (!statement_.site) {
    return;
  }
  slice::Site site = *statement_.site;
  std::vector<std::uint32_t> callees;
  std::ranges::remove_copy(context_.model.list(site.callees), std::back_inserter(callees), callee_);
  if (!callees.empty() || site.effects != 0) {
    site.callees = context_.tables.shared_list(std::move(callees));
    site.flags |= slice::Site::Optional | slice::Site::Blind;
    emitter_.call({.flags = Instruction::Spawned}, site, {slice::unknown});
  }
}

}  // namespace chanwatch::slicing
