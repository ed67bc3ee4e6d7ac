#include "static/alias/built_ins.hpp"

#include <algorithm>

namespace chanwatch::alias {

using ir::TypeKind;
using stdlib::Operation;

std::optional<Action> BuiltIns::action_of(Operation operation) {
  switch (operation) {
    case Operation::Lock:
      return Action::Lock;
    case Operation::Unlock:
      return Action::Unlock;
    case Operation::ReadLock:
      return Action::ReadLock;
    case Operation::ReadUnlock:
      return Action::ReadUnlock;
    case Operation::GroupAdd:
    case Operation::GroupDone:
      return Action::GroupAdd;
    case Operation::GroupWait:
      return Action::GroupWait;
    case Operation::CondSignal:
    case Operation::CondBroadcast:
      return Action::CondWake;
    default:
      return std::nullopt;
  }
}

BuiltIns::BuiltIns(Analysis& analysis, Analysis::Call& call, ir::FunctionId function, std::optional<Operand> receiver)
    : analysis_(analysis), id_(function), targets_(*call.targets), caller_(call.caller), result_(call.result) {
  if (receiver) {
    arguments_.push_back(*receiver);
  }
  arguments_.insert(arguments_.end(), call.arguments.begin(), call.arguments.end());
  if (function_ == nullptr) {
    return;
  }
  while (std::ssize(arguments_) < function_->params) {
    const ir::TypeId type = function_->values[arguments_.size()].type;
    arguments_.push_back({graph_.add_nodes(analysis.layout_.width(type)), type});
    escapes_.take_escaped(arguments_.back().node, type);
  }
  const std::vector<ir::TypeId>& results = program_.types[function_->signature].results;
  if (call.external && !results.empty()) {
    result_ = {graph_.add_nodes(analysis.layout_.width(results[0])), results[0]};
    escapes_.escape(result_.node, result_.type);
  }
}

bool BuiltIns::understand(const stdlib::Function& known) {
  using enum Operation;
  return known.has(stdlib::KeepsNothing | stdlib::Keeps | stdlib::CallsNow | stdlib::CallsLater | stdlib::Container) ||
         action_of(known.operation) ||
         known.is(TryLock, TryReadLock, CondWait, StartTimer, ResetTimer, Identity, OffsetPointer, SpanPointer, TypeOf,
                  Swapper, ValueOfTarget, LoadPlugin, CallC);
}

bool BuiltIns::replace(const ir::Function& function, const stdlib::Function& known) {
  if (function.kind != ir::FunctionKind::Source || function.parent != ir::none) {
    return function.kind == ir::FunctionKind::External;
  }
  // The source of a primitive's methods works on fields that the analysis does not have.
  return understand(known) || (!known.is_listed && is_primitive_type(known.receiver));
}

void BuiltIns::apply(const stdlib::Function& known) {
  if (const std::optional<Action> action = action_of(known.operation)) {
    return perform(*action, arguments_[0].node);
  }
  if (known.is(Operation::CondWait)) {
    return apply_cond_wait();
  }
  targets_.optional = true;
  if (known.has(stdlib::Container)) {
    return apply_container(known.operation);
  }
  if (known.has(stdlib::KeepsNothing) || known.is(Operation::TryReadLock)) {
    return;
  }
  switch (known.operation) {
    case Operation::Identity:
      return graph_.copy(result_.node, arguments_[0].node, analysis_.layout_.width(result_.type));
    case Operation::TryLock:
      // A failed attempt gives back the writers' lock, which it had taken.
      if (known.receiver == stdlib::Type::RWMutex) {
        perform(Action::Unlock, arguments_[0].node);
      }
      return;
    case Operation::StartTimer:
      return apply_timer_start();
    case Operation::ResetTimer:
      return apply_timer_reset();
    case Operation::TypeOf:
      return graph_.watch(arguments_[0].node, [&escapes = escapes_, &heap = analysis_.heap_](Location box) {
        escapes.reveal_type(heap.object_at(box).type);
      });
    case Operation::Swapper:
      overwrite_target();
      return return_function(Stub::Inert);
    case Operation::ValueOfTarget:
      // Package sort only takes the length.
      if (!known_caller().is(Operation::SortSlice)) {
        keep();
        overwrite_target();
      }
      return;
    case Operation::LoadPlugin:
      analysis_.unbounded_ = "the program can load plugins";
      return;
    default:
      return apply_escaping(known);
  }
}

void BuiltIns::apply(Stub stub) {
  targets_.optional = true;
  if (stub == Stub::Inert) {
    return;
  }
  targets_.opaque = true;
  keep();
  switch (stub) {
    case Stub::Calls:
      return call_arguments(false);
    case Stub::Iterates:
      call_arguments(false);
      perform(Action::Receive, escapes_.channels(), true);
      [[fallthrough]];
    case Stub::Invokes:
      return invoke_escaped();
    case Stub::Retyped:
      for (const Operand& argument : arguments_) {
        analysis_.expose(argument);
      }
      escapes_.expose(result_.type);
      return analysis_.call_retyped(targets_);
    default:
      return apply_unknown(false);
  }
}

void BuiltIns::invoke_escaped() {
  analysis_.allow_reflective_calls(false);
  targets_.callees.push_back(Analysis::Reflection);
}

stdlib::Function BuiltIns::known_caller() const {
  return caller() == nullptr ? stdlib::Function{} : analysis_.library_[analysis_.instances_[caller_].function];
}

const ir::Function* BuiltIns::caller() const {
  const ir::FunctionId id = analysis_.instances_[caller_].function;
  return id == ir::none ? nullptr : &program_.functions[id];
}

void BuiltIns::perform(Action action, NodeId objects, bool indirect) {
  const Effect effect{action, objects, indirect};
  if (std::ranges::find(targets_.effects, effect) == targets_.effects.end()) {
    targets_.effects.push_back(effect);
  }
}

Analysis::Call& BuiltIns::nested_call(Targets* targets, std::vector<Operand> arguments, Operand result) {
  targets->optional = targets->repeats = true;
  return analysis_.add_call(
      {.targets = targets, .caller = caller_, .at = 0, .arguments = std::move(arguments), .result = result});
}

BuiltIns::Operand BuiltIns::load_field(Operand pointer, std::string_view name) {
  const ir::TypeId whole = program_.types[pointer.type].elem;
  const std::size_t index = ir::field_named(program_.types[whole], name);
  const Operand field{graph_.add_nodes(1), program_.types[whole].fields.at(index).type};
  graph_.load(field.node, pointer.node, analysis_.layout_.field_offset(whole, index), 1);
  return field;
}

void BuiltIns::apply_cond_wait() {
  perform(Action::CondWait, arguments_[0].node);
  const Operand locker = load_field(arguments_[0], "L");
  for (const auto& [selector, none] : program_.types[locker.type].methods) {
    analysis_.call_method(nested_call(&targets_, {}), locker.node, selector);
  }
}

// What goes into one of these is kept in its first cell, and may come out of any of its methods.
void BuiltIns::apply_container(Operation operation) {
  const NodeId container = arguments_[0].node;
  graph_.load(result_.node, container, 0, 1);
  if (operation == Operation::MapRange) {
    const Operand entry{graph_.add_nodes(1), program_.types[arguments_[1].type].fields[0].type};
    graph_.load(entry.node, container, 0, 1);
    analysis_.call_value(nested_call(&targets_, {entry, entry}), arguments_[1].node);
  } else if (operation == Operation::PoolGet) {
    analysis_.call_value(nested_call(&targets_, {}, result_), load_field(arguments_[0], "New").node);
  } else {
    for (std::size_t index = 1; index < arguments_.size(); ++index) {
      graph_.store(container, 0, arguments_[index].node, 1);
    }
  }
}

// A goroutine that waits on an armed timer's channel is not blocked, and nobody can wait on one that is still being
// made. So the only send that a timer can yet owe is the one that a Reset arranges.
void BuiltIns::apply_timer_reset() {
  const NodeId channels = load_field(arguments_[0], "C").node;
  graph_.copy(channels, arguments_[0].node);  // AfterFunc's timer has no channel, and no target means unknown.
  perform(Action::Send, channels, true);
  analysis_.arming_.insert(caller_);
}

void BuiltIns::apply_timer_start() {
  const bool sends = known_caller().is(Operation::NewTimer, Operation::NewTicker);
  if (result_.node != no_node) {
    // NewTicker converts the result, which would otherwise escape.
    const ir::TypeId made = sends ? program_.types[caller()->signature].results[0] : result_.type;
    graph_.insert(result_.node, analysis_.heap_.add({.type = program_.types[made].elem}));
  }
  if (sends) {
    return;
  }
  // The runtime gets a function and its argument: in a struct before Go 1.23, as parameters since.
  const auto argument_of = [&](TypeKind kind, std::string_view field) {
    const auto found =
        std::ranges::find(arguments_, kind, [&](Operand argument) { return program_.types[argument.type].kind; });
    return found != arguments_.end() ? *found : load_field(arguments_[0], field);
  };
  analysis_.call_value(
      nested_call(analysis_.root_call(Analysis::Timers).targets, {argument_of(TypeKind::Interface, "arg")}),
      argument_of(TypeKind::Func, "f").node);
  analysis_.arming_.insert(caller_);
}

void BuiltIns::keep() {
  for (const Operand& argument : arguments_) {
    escapes_.escape(argument.node, argument.type);
  }
  escapes_.take_escaped(result_.node, result_.type);
  return_function(Stub::Calls);
  if (function_ != nullptr) {
    for (const ir::TypeId type : function_->type_arguments) {
      escapes_.reveal_type(type);
    }
  }
}

// A function that comes back may be the callee's own, such as an iterator.
void BuiltIns::return_function(Stub stub) {
  if (result_.node != no_node && program_.types[result_.type].kind == TypeKind::Func) {
    graph_.insert(result_.node, analysis_.heap_.stub(stub));
  }
}

// Of the pointer or slice in the first argument, which is an interface.
void BuiltIns::overwrite_target() {
  graph_.watch(arguments_[0].node, [&analysis = analysis_](Location location) {
    const ir::TypeId held = analysis.heap_.object_at(location).type;
    if (held == ir::none) {
      return;
    }
    if (const ir::Type& type = analysis.program_.types[held];
        type.kind == TypeKind::Pointer || type.kind == TypeKind::Slice) {
      analysis.escapes_.overwrite(analysis.graph_.content(location), type.elem);
    }
  });
}

// Package json also zeroes the rest of an array, whatever it holds. Its second version, in another package, does more.
void BuiltIns::overwrite_escaped() {
  if (known_caller().package == stdlib::Package::Json) {
    escapes_.overwrite_arrays();
  } else if (!known_caller().has(stdlib::AssignsPlainly)) {
    escapes_.overwrite_everything();
  }
}

void BuiltIns::call_arguments(bool later) {
  const auto call = [&analysis = analysis_, targets = &targets_, caller = caller_, later](NodeId functions) {
    targets->repeats = true;
    analysis.call_value(analysis.external_call(targets, caller), functions);
    if (later) {
      analysis.call_value(analysis.root_call(Analysis::Background), functions);
    }
  };
  for (const Operand& argument : arguments_) {
    const TypeKind kind = program_.types[argument.type].kind;
    if (kind == TypeKind::Func) {
      call(argument.node);
    } else if (kind == TypeKind::Interface && later) {
      // As a finalizer comes. The object before it is a pointer, so an unknown value can only be the function.
      const bool is_last = &argument == &arguments_.back();
      graph_.watch(argument.node, [&analysis = analysis_, is_last](Location location) {
        Analysis::Call& background = analysis.root_call(Analysis::Background);
        if (location != Heap::opaque) {
          if (analysis.program_.types[analysis.heap_.object_at(location).type].kind == TypeKind::Func) {
            analysis.call_value(background, analysis.graph_.content(location));
          }
        } else if (is_last) {
          analysis.allow_reflective_calls(false);
          background.targets->callees.push_back(Analysis::Reflection);
        }
      });
    }
  }
}

// Reflection may call every method of reflect.Value, but has no way to turn what they give into a cast.
bool BuiltIns::is_called_by_program() {
  if (caller() == nullptr) {
    return function_ != nullptr && analysis_.library_[id_].receiver != stdlib::Type::ReflectValue;
  }
  return analysis_.may_expose_anything(caller_);
}

void BuiltIns::apply_escaping(const stdlib::Function& known) {
  keep();
  switch (known.operation) {
    case Operation::Assign:
      return overwrite_escaped();
    case Operation::MakeValue:
      // Of the standard library, only testing/quick makes values for unexported fields.
      if (is_called_by_program() || known_caller().package == stdlib::Package::Quick) {
        escapes_.reveal_every_part();
      }
      return;
    case Operation::MakeStruct:
      return graph_.copy(analysis_.embedded_boxes_, escapes_.revealed());
    case Operation::Select:
      perform(Action::Receive, escapes_.channels(), true);
      [[fallthrough]];
    case Operation::Send:
      return perform(Action::Send, escapes_.channels(), true);
    case Operation::Receive:
      return perform(Action::Receive, escapes_.channels(), true);
    case Operation::Close:
      return perform(Action::Close, escapes_.channels(), true);
    case Operation::CallValue:
      return invoke_escaped();
    case Operation::MakeIterator:
      return_function(Stub::Iterates);
      [[fallthrough]];
    case Operation::MakeFunc:
    case Operation::FindMethod:
      analysis_.allow_reflective_calls(known.is(Operation::FindMethod));
      return escapes_.allow_made_functions();
    case Operation::GiveAddress:
      if (caller() != nullptr && is_called_by_program()) {
        escapes_.give_addresses();
        // Elsewhere, the cast that takes the address back will tell.
        if (program_.packages[caller()->package].imports_unsafe) {
          escapes_.expose_everything();
        }
      }
      return;
    case Operation::ViewAddress:
      if (is_called_by_program()) {
        analysis_.expose(arguments_[1]);
        escapes_.retype_everything();
        analysis_.allow_reflective_calls(false);
        graph_.watch(arguments_[1].node, [&escapes = escapes_](Location location) {
          if (location == Heap::forged) {
            escapes.hide_everything();
          }
        });
      }
      return;
    default:
      if (known.has(stdlib::CallsNow | stdlib::CallsLater)) {
        call_arguments(known.has(stdlib::CallsLater));
      } else if (!known.has(stdlib::Keeps)) {
        apply_unknown(known.is(Operation::CallC));
      }
  }
}

void BuiltIns::apply_foreign_operations(NodeId channels, NodeId primitives) {
  targets_.repeats = true;
  for (const Action action : {Action::Send, Action::Receive, Action::Close}) {
    perform(action, channels, true);
  }
  for (const Action action : {Action::Unlock, Action::ReadUnlock, Action::GroupAdd, Action::CondWake}) {
    perform(action, primitives, true);
  }
}

// Assembly, C, a name linked to the runtime's insides, or a function that is newer than the table.
void BuiltIns::apply_unknown(bool is_c) {
  const bool is_standard = function_ == nullptr || program_.origin_of(*function_) == ir::Origin::Standard;
  const bool is_linked = function_ != nullptr && function_->link != ir::none;
  if (is_linked) {
    Analysis::Call& linked = analysis_.external_call(&targets_, caller_);
    linked.exposes = !is_standard;
    analysis_.call_function(linked, function_->link, 0);
  }
  // The standard library's C is given plain data, and its linked functions have the types that they declare.
  if (is_standard && (is_c || is_linked)) {
    return;
  }
  call_arguments(true);
  if (!is_standard) {
    targets_.repeats = true;
    targets_.callees.push_back(Analysis::Foreign);
    escapes_.expose(result_.type);
  }
  if (is_c) {
    escapes_.forge_pointers();
  }

  bool given_cells = false;
  bool given_reflection = function_ == nullptr;
  bool given_integers = false;
  bool given_addresses = false;
  for (const Operand& argument : arguments_) {
    const ir::Type& type = program_.types[argument.type];
    given_cells = given_cells || argument.node != no_node;
    given_reflection = given_reflection || analysis_.layout_.is_reflection(argument.type);
    given_addresses = given_addresses || program_.types[type.underlying].name == "uintptr";
    given_integers = given_integers || given_addresses ||
                     (type.kind == TypeKind::Pointer && program_.types[type.elem].kind == TypeKind::Basic);
    analysis_.expose(argument);
    if (!is_c) {
      analysis_.call_all_within(targets_, argument);
    }
  }
  if (given_reflection) {
    escapes_.retype_everything();
    analysis_.allow_reflective_calls(true);
    targets_.callees.push_back(Analysis::Reflection);
    analysis_.root_call(Analysis::Background).targets->callees.push_back(Analysis::Reflection);
  }
  if (given_cells || given_reflection || (!is_standard && analysis_.has_foreign_globals_)) {
    apply_foreign_operations(escapes_.channels(), escapes_.primitives());
  } else if (given_integers && !is_standard) {
    // A cast can have made an integer of a channel, or found the word in a lock.
    apply_foreign_operations(escapes_.retyped_channels(), escapes_.retyped_primitives());
  }
  // Reflection can too. C has no way to operate on them.
  if (given_addresses && !is_standard && !is_c) {
    apply_foreign_operations(escapes_.addressed_channels(), escapes_.addressed_primitives());
    escapes_.hide_objects(escapes_.addressed_channels());
    escapes_.hide_objects(escapes_.addressed_primitives());
  }
}

}  // namespace chanwatch::alias
